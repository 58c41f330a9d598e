// What the differential test cannot show of knowledge: races between processes, long lists, and SQL.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import {
  KnowledgeConflictError,
  KnowledgeMoveTooLargeError,
  KnowledgePageKeyConflictError,
} from '@mastra/core/storage';
import { SpanhouseKnowledge } from 'spanhouse-mastra';
import { followed } from './differential/knowledge.mjs';
import { Server } from './support/server.mjs';

const [provenance, read] = [{ author: 'ada' }, 'all'];
let [server, store, rivals, org] = [];

const scope = (on, address, more) =>
  on.materializeScope({ address, declaration: 'org:$id', name: address, provenance, ...more });
const page = (on, id, more) => on.createPage({ id, parentId: org, name: id, provenance, ...more });

/** Stores share nothing but the server, as processes do. Gives the errors of those that lost. */
async function race(attempt) {
  const outcomes = await Promise.allSettled(rivals.map(attempt));
  return outcomes.flatMap(outcome => outcome.reason ?? []);
}

before(async () => {
  server = await Server.start();
  [store, ...rivals] = Array.from({ length: 4 }, () => new SpanhouseKnowledge({ url: server.url }));
});
after(() => server.stop());

test('an address, a key and a version each have one winner', async () => {
  const made = await Promise.all(rivals.map(rival => scope(rival, 'org:acme')));
  org = made[0].scope.id;
  assert.deepEqual(made.map(it => [it.scope.id, it.created]).sort(), [
    [org, false],
    [org, false],
    [org, true],
  ]);
  const keys = await race((rival, n) => page(rival, `keyed${n}`, { key: 'one' }));
  assert.deepEqual(
    keys.map(error => error.constructor),
    Array(2).fill(KnowledgePageKeyConflictError),
  );
  await page(store, 'edited');
  const edits = await race((rival, n) =>
    rival.updatePage({ id: 'edited', expectedVersion: 1, body: `${n}`, provenance }),
  );
  assert.deepEqual(
    edits.map(error => error.constructor),
    Array(2).fill(KnowledgeConflictError),
  );
  assert.equal((await store.listPageActivity({ read })).events.length, 4);
});

test('moves at the same time make no circle', async () => {
  for (const n of [0, 1, 2]) await page(store, `ring${n}`);
  const move = (rival, n) =>
    rival.movePage({ id: `ring${n}`, expectedVersion: 1, parentId: `ring${(n + 1) % 3}`, provenance });
  assert.deepEqual(
    (await race(move)).map(error => /into its own subtree/.test(error.message)),
    [true],
  );
});

test('lists and counts go past one batch, and a move has a limit', async () => {
  const pages = Array.from({ length: 500 }, (_, n) => ({ key: `k${n}`, name: 'Same name' }));
  const big = (await scope(store, 'org:big', { pages: [{ key: 'top', name: 'Top', pages }] })).scope.id;
  const top = await store.getPageByPath({ scopeId: big, path: ['top'], read });
  const listed = (
    await followed(position => store.listChildPages({ parentId: top.id, read, ...position }), 'pages')
  ).flat();
  assert.deepEqual(
    listed.map(it => it.key),
    pages.map(it => it.key),
  );
  const parentIds = [...listed.map(it => it.id), top.id];
  assert.equal((await store.countChildPages({ parentIds, read }))[top.id], 500);
  await assert.rejects(
    store.movePage({ id: top.id, expectedVersion: 1, parentId: org, provenance }),
    KnowledgeMoveTooLargeError,
  );

  const ofBig = { addresses: ['org:big'], prefixes: [], children: [] };
  await store.mergePages({ sourceId: top.id, sourceVersion: 1, targetId: 'edited', provenance });
  assert.deepEqual(await store.findPagesByName({ name: 'same name', read: ofBig }), []);
  assert.equal((await store.countChildPages({ parentIds: ['edited'], read })).edited, 500);
});

test('long and broken text is found', async () => {
  const name = '陳'.repeat(1000);
  for (const id of ['long1', 'long2'])
    await page(store, id, { name: name + id, body: `\ud83d "quoted\\ ${id}` });
  const ids = pages => pages.map(it => it.id);
  assert.deepEqual(ids(await store.findPagesByName({ name: `${name}long2`, read })), ['long2']);
  assert.deepEqual(ids((await store.listPages({ namePrefix: name, read })).pages), ['long1', 'long2']);
  assert.equal((await store.searchPages({ query: '"QUOTED\\', read })).length, 2);
  await assert.rejects(page(store, 'bad', { position: name }), /position must be at most 1000 bytes/);
});

test('the operators that search take only strings', async () => {
  for (const operators of [{ hasAny: [] }, { containsAny: [1] }]) {
    const where = encodeURIComponent(JSON.stringify({ body: operators }));
    await assert.rejects(server.get(`/collections/knowledgePages?where=${where}`), /one or more strings/);
  }
});

test('SQL shows every kind of record', async () => {
  const pageId = 'long1';
  await store.addNote({ pageId, text: 'Short', stampScopeIds: [org], mentions: ['long2'], provenance });
  for (const kind of ['page', 'list'])
    await store.addPinAudience({ pageId, kind, audience: ['a'], createdBy: 'ada' });
  await store.removePinAudience({ pageId, audience: ['a'], removedBy: 'ada' });
  await store.replacePageBodyLinks({ pageId, links: [{ ref: 'x', toPageId: null, count: 1 }] });
  // It waits until ClickHouse has that last write.
  await store.listPageBodyLinkSources({ refs: ['x'] });
  const rows = await server.sql(`
    SELECT lengthUTF8(p.name) = 1005, p.is_scope, p.deleted_at, n.text, n.mentions, i.kind, i.audience, l.unresolved_refs, a.action
    FROM knowledge_pages AS p JOIN knowledge_notes AS n ON n.page_id = p.id JOIN knowledge_pins AS i ON i.page_id = p.id
    JOIN knowledge_links AS l ON l.page_id = p.id JOIN knowledge_activity AS a ON a.note_id = n.id`);
  assert.deepEqual(rows, [[1, false, null, 'Short', ['long2'], 'list', ['a'], ['x'], 'note-added']]);
});
