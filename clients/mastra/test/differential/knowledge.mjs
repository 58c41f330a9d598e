import { at } from './transcript.mjs';

const provenance = { author: 'ada', sourceThreadId: 'thread' };
const ULID = /\b[0-9A-HJKMNP-TV-Z]{26}\b/g;
const reach = parts => ({ addresses: [], prefixes: [], children: [], ...parts });
const ids = records => records.map(({ id }) => id);

/** Every page of a list, by its cursor. */
export async function followed(list, name, limit) {
  const pages = [];
  for (let cursor; pages.length === 0 || cursor; ) {
    const page = await list({ cursor, limit });
    pages.push(page[name]);
    cursor = page.nextCursor;
  }
  return pages;
}

/** The ids that a store makes become placeholders, and a refusal becomes the name of its class. */
function watching(seeExactly) {
  const made = new Map();
  const named = id => made.get(id) ?? made.set(id, `made-${made.size}`).get(id);
  const plain = value => {
    if (typeof value === 'string') return value.replace(ULID, named);
    if (Array.isArray(value)) return value.map(plain);
    if (value === null || typeof value !== 'object' || value instanceof Date) return value;
    const entries = Object.entries(value).sort(([a], [b]) => a.localeCompare(b));
    return Object.fromEntries(entries.map(([key, member]) => [plain(key), plain(member)]));
  };
  const see = (step, promise, view = answer => answer) =>
    seeExactly(step, promise, answer => plain(view(answer)));
  const kindOf = ({ constructor: { name } }) => (/^(Knowledge|Range)/.test(name) ? name : 'Error');
  return [
    see,
    (step, promise) =>
      see(
        step,
        promise.then(() => Promise.reject(new Error(`${step} succeeded`)), kindOf),
      ),
  ];
}

export async function knowledge({ knowledge: store }, seeExactly) {
  const [see, refuse] = watching(seeExactly);
  await store.init();
  await see('capabilities', Promise.all([store.getCapabilities(), store.inspectSchema()]));

  const scope = (address, declaration, more) =>
    store.materializeScope({ address, declaration, name: address, provenance, ...more });
  const template = {
    description: 'The company',
    children: [{ address: 'org:acme/internal', declaration: 'org:$id/internal', name: 'Internal' }],
    pages: [
      {
        key: 'policies',
        name: 'Policies',
        pages: [{ key: 'refund', name: 'Refunds', description: 'When we pay' }],
      },
      { key: 'people', name: 'People' },
    ],
  };
  const org = (await see('a scope with templates', scope('org:acme', 'org:$id', template))).scope.id;
  await see('the scope again', scope('org:acme', 'org:$id', template));
  const red = (await see('a child scope', scope('team:acme:red', 'team:$org:$id', { parentId: org }))).scope
    .id;
  const blue = (await see('a root scope', scope('team:acmecorp:blue', 'team:$org:$id'))).scope.id;
  await see('link it later', scope('team:acmecorp:blue', 'team:$org:$id', { parentId: org }));
  await see('another parent', scope('team:acmecorp:blue', 'team:$org:$id', { parentId: red }));
  await see('no parent', scope('team:acme:red', 'team:$org:$id', { parentId: null }));
  await refuse('under its own child', scope('org:acme', 'org:$id', { parentId: red }));
  await refuse('under nothing', scope('org:none', 'org:$id', { parentId: 'none' }));
  await refuse('a bad template', scope('org:none', 'org:$id', { pages: [{ key: 'a/b', name: 'Bad' }] }));
  await see('by address', store.getScopesByAddress(['org:none', 'team:acme:red', 'org:acme']), ids);

  const page = (id, parentId, more) => store.createPage({ id, parentId, name: id, provenance, ...more });
  await see(
    'create',
    page('plan', red, { key: 'plan', name: ' Launch  Plan', body: 'Ship the Rocket', description: '' }),
  );
  await see('create a child', page('step', 'plan', { key: 'step', description: 'A rocket step' }));
  await see('create in a place', page('first', 'plan', { position: '1', name: 'launch  plan' }));
  await see('create a grandchild', page('detail', 'step', { key: 'detail', body: ' \n' }));
  await see(
    'create elsewhere',
    page('secret', blue, { key: 'plan', name: 'Rocket 100%', body: `${'x'.repeat(3000)} fuel` }),
  );
  await see('create in the org', page('rules', org, { name: 'Émile', body: 'Launch rules' }));
  await see('create with a made id', page(undefined, org, { name: 'Zoo' }));
  await refuse('a taken id', page('plan', red));
  await refuse('a taken key', page('other', red, { key: 'plan' }));
  await refuse('a bad key', page('other', red, { key: '' }));
  await refuse('a long description', page('other', red, { description: 'word '.repeat(500) }));
  await refuse('create under nothing', page('other', 'none'));

  const update = (id, expectedVersion, more) =>
    store.updatePage({ id, expectedVersion, provenance: { author: 'bob' }, ...more });
  await see('update', update('detail', 1, { name: 'Detail', description: 'Soon gone' }));
  await see('clear a description', update('detail', 2, { description: '' }));
  await refuse('a stale update', update('detail', 2));

  const note = (id, pageId, stampScopeIds, mentions = [], more = {}) =>
    store.addNote({ id, pageId, text: `Rocket ${id}`, stampScopeIds, mentions, provenance, ...more });
  await see('add a note', note('n1', 'plan', [red, org, red], ['step', 'rules'], { when: at(1) }));
  await see('a note that mentions a secret', note('n2', 'plan', [red], ['secret', 'plan']));
  await see(
    'a note with a narrow stamp',
    note('n3', 'step', [blue], ['rules'], { text: 'Launch the rocket' }),
  );
  await see('a plain note', note('n4', 'step', [red], ['detail']));
  await see('a note on a scope', note('n5', org, [org]));
  await refuse('a note without stamps', note('bad', 'plan', []));
  await refuse('a page as a stamp', note('bad', 'plan', ['step']));
  await refuse('a mention of nothing', note('bad', 'plan', [red], ['none']));
  await refuse('a long note', note('bad', 'plan', [red], [], { text: 'word '.repeat(900) }));
  await refuse('a taken note id', note('n1', 'plan', [red]));
  const restamp = expectedVersion =>
    store.restampNote({ id: 'n1', expectedVersion, stampScopeIds: [red], provenance });
  await see('restamp', restamp(1));
  await refuse('a stale restamp', restamp(1));
  const remove = id => store.removeNote({ id, deletedBy: 'bob', provenance });
  await see('remove a note', remove('n4'));
  await refuse('remove it again', remove('n4'));
  await see('restore it', store.restoreNote({ id: 'n4', provenance }));
  await refuse('restore it again', store.restoreNote({ id: 'n4', provenance }));
  await see('remove another', remove('n5'));

  const link = (pageId, ...links) =>
    store.replacePageBodyLinks({
      pageId,
      links: links.map(([ref, toPageId, count = 1]) => ({ ref, toPageId, count })),
    });
  await link(
    'plan',
    ['step', 'step', 2],
    ['the step', 'step'],
    ['secret', 'secret'],
    ['self', 'plan'],
    ['nowhere', null],
  );
  await link('rules', ['plan', 'plan'], ['elsewhere', null]);
  await link('first', ['plan', 'plan']);
  await link('first');
  await refuse('a repeated ref', link('rules', ['a', null], ['a', null]));
  for (const input of [{}, { refs: ['nowhere', 'step'] }, { refs: ['elsewhere'], toPageIds: ['secret'] }]) {
    await see(`link sources ${JSON.stringify(input)}`, store.listPageBodyLinkSources(input));
  }

  const pin = (pageId, audience, more) =>
    store.addPinAudience({ pageId, audience, createdBy: 'ada', ...more });
  const unpin = (pageId, audience, kind) =>
    store.removePinAudience({ pageId, audience, kind, removedBy: 'bob' });
  await see('pin', pin('plan', ['a', 'b', 'a']));
  await see('pin for the same', pin('plan', ['a']));
  await see('pin for more', pin('plan', ['c']));
  await see('pin a list', pin('step', ['a'], { kind: 'list' }));
  await see('deepen it', pin('step', [], { kind: 'list', depth: 3 }));
  for (const id of ['step', 'detail', 'secret', 'rules', 'first']) await see(`pin ${id}`, pin(id, [id, 'b']));
  await see('unpin some', unpin('plan', ['c', 'none']));
  await see('unpin none', Promise.all([unpin('plan', ['none']), unpin('plan', ['a'], 'list')]));
  await see('unpin all', unpin('first', ['first', 'b']));
  await refuse('pin nothing', pin('none', ['a']));

  const pageIds = ['plan', 'step', 'first', 'detail', 'secret', 'rules', 'none'];
  const READS = {
    all: 'all',
    nothing: reach(),
    red: reach({
      addresses: ['org:acme'],
      prefixes: [{ declaration: 'team:$org:$id', prefix: 'team:acme:' }],
    }),
    teams: reach({ children: [{ declaration: 'team:$org:$id', parentId: org }] }),
    // Too many rules to narrow a query by.
    wide: reach({
      addresses: ['team:acmecorp:blue'],
      prefixes: Array.from({ length: 20 }, (_, n) => ({ declaration: 'org:$id', prefix: `org:${n}:` })),
    }),
  };
  async function readAll(when, names) {
    for (const name of names) {
      const [read, parentIds] = [READS[name], [org, red, 'plan', 'plan', 'none']];
      const paged = (method, member, input, limit = 2) =>
        followed(position => store[method]({ read, ...input, ...position }), member, limit);
      const answers = {
        page: Promise.all(pageIds.map(id => store.getPage({ id, read }))),
        pages: store.getPages({ ids: pageIds, read }).then(found => ids(found).sort()),
        paths: Promise.all(
          [[org, 'policies', 'refund'], [red, 'plan', 'step'], [blue, 'step'], [red]].map(
            ([scopeId, ...path]) => store.getPageByPath({ scopeId, path, read }),
          ),
        ),
        named: store.findPagesByName({ name: 'LAUNCH  plan', read }),
        scopes: paged('listChildScopes', 'pages', { parentId: org }),
        children: paged('listChildPages', 'pages', { parentId: 'plan' }, 1),
        listed: paged('listPages', 'pages', {}, 6),
        counts: Promise.all([
          store.countChildScopes({ parentIds, read }),
          store.countChildPages({ parentIds, read }),
          store.countNotes({ pageIds, read }),
          store.countPageLinks({ pageIds, read }),
        ]),
        note: Promise.all(['n1', 'n2', 'n3', 'n4', 'n5', 'none'].map(id => store.getNote({ id, read }))),
        notes: paged('listNotes', 'notes', { pageId: 'plan' }, 1),
        mentioning: paged('listNotesMentioning', 'notes', { pageId: 'rules' }, 1),
        links: store.listPageLinks({ pageIds, read }),
        search: store.searchPages({ query: ' launch  ROCKET', read }),
        activity: paged('listPageActivity', 'events', {}, 25),
        pins: paged('listPins', 'pins', { audience: ['a', 'b'] }, 4),
      };
      await Promise.all(Object.values(answers));
      for (const [what, answer] of Object.entries(answers)) await see(`${when}, ${name}: ${what}`, answer);
    }
  }
  await readAll('at first', Object.keys(READS));

  const scopes = { org, red, blue };
  for (const [method, input] of [
    ['listChildScopes', { parentId: null, read: undefined }],
    ['findPagesByName', { name: 'launch  plan', scopeId: 'red', limit: 1 }],
    ['listPages', { namePrefix: 'LAU', scopeId: 'red' }],
    ['listPages', { namePrefix: 'é' }],
    ['getNote', { id: 'n5', includeDeleted: true }],
    ['listNotesMentioning', { pageId: 'plan' }],
    ['listPageLinks', { pageIds: ['plan'], direction: 'in' }],
    ['listPageLinks', { pageIds: ['plan'], direction: 'out', kinds: ['note'], limit: 2 }],
    ['countPageLinks', { pageIds: ['plan'], kinds: ['body'] }],
    ['searchPages', { query: 'rocket', limit: 4 }],
    ['searchPages', { query: 'FUEL 0%' }],
    ['searchPages', { query: 'rocket', scopeIds: [] }],
    ['searchPages', { query: 'ÉMILE' }],
    ['searchPages', { query: ' ' }],
    ['listPageActivity', { pageId: 'step' }],
    ['listPageActivity', { scopeId: 'blue' }],
    ['listPins', { audience: 'all', withBody: true, excludePageIds: ['plan', 'step'], count: true }],
    ['listPins', { audience: 'all', kind: 'page', pageIds: ['step', 'plan'], count: true, limit: 1 }],
    ['listPins', { audience: [], count: true }],
  ]) {
    const answer = store[method]({ read: 'all', ...input, scopeId: scopes[input.scopeId] });
    const step = `${method} ${JSON.stringify(input)}`;
    if (input.query === 'ÉMILE') await see(step, answer, hits => ids(hits.map(hit => hit.page)));
    else await see(step, answer, it => (it.nextCursor ? { ...it, nextCursor: true } : it));
  }
  await see('removed notes', store.listNotes({ pageId: org, read: 'all', includeDeleted: true }));
  await refuse('a bad cursor', store.listPages({ read: 'all', cursor: 'nonsense' }));
  await refuse('a bad limit', store.listPageLinks({ pageIds, read: 'all', limit: 0 }));

  const move = (id, expectedVersion, parentId) =>
    store.movePage({ id, expectedVersion, parentId, provenance });
  const merge = (sourceId, sourceVersion, targetId) =>
    store.mergePages({ sourceId, sourceVersion, targetId, provenance });
  const drop = (id, expectedVersion) => store.deletePage({ id, expectedVersion, deletedBy: 'bob' });
  for (let depth = 1; depth <= 10; depth++)
    await page(`deep${depth}`, depth === 1 ? org : `deep${depth - 1}`);
  await refuse('create too deep', page('deep11', 'deep10'));
  await refuse('move too deep', move('step', 1, 'deep9'));
  await refuse('merge too deep', merge('plan', 1, 'deep9'));
  await refuse('move a scope', move(red, 1, blue));
  await refuse('move into itself', move('plan', 1, 'detail'));
  await refuse('move onto a key', move('plan', 1, blue));
  await refuse('a stale move', move('plan', 2, org));
  await refuse('merge into itself', merge('plan', 1, 'plan'));
  await refuse('merge into a scope', merge('plan', 1, org));
  await refuse('delete a parent', drop('plan', 1));
  await refuse('delete a scope', drop(red, 1));
  await page('twin', 'plan', { key: 'detail' });
  await refuse('merge onto a key', merge('step', 1, 'plan'));
  await see('move deep', move('twin', 1, 'deep9'));
  await see('delete', drop('detail', 3));
  await refuse('delete again', drop('detail', 4));
  await see('move to another scope', move('step', 1, blue));
  await readAll('after a move', ['red']);
  await see('create a child to carry', page('carried', 'step', { key: 'step' }));
  await see('merge', merge('step', 2, 'plan'));
  await see('the carried child', store.getPage({ id: 'carried', read: 'all' }));
  await readAll('after a merge', ['teams']);
  await page('heir', 'carried', { key: 'step' });
  await see('merge into its parent, where a child takes its key', merge('carried', 1, 'plan'));
  await see('the heir', store.getPageByPath({ scopeId: red, path: ['plan', 'step'], read: 'all' }));

  const checked = [];
  const rename = check => store.renameScopeDeclaration({ from: 'org:$id', to: 'org:$orgId', check });
  await refuse(
    'a refused rename',
    rename(() => {
      throw new RangeError('no');
    }),
  );
  await see('declarations', store.listScopeDeclarations());
  await see(
    'rename',
    rename(found => checked.push(...found)),
  );
  await see('what was checked', checked);
  await see('renamed declarations', store.listScopeDeclarations());
  await store.dangerouslyClearAll();
  await see('after clear', store.listPageActivity({ read: 'all' }));
  await scope('org:acme', 'org:$id');
  await store.dangerouslyReset();
  await see('after reset', store.listScopeDeclarations());
}
