const model = { provider: 'example', name: 'small' };

export const KINDS = [
  ['agent', 'agentId', { instructions: [{ type: 'text', content: 'Be brief.' }], model, tools: { a: {} } }],
  ['promptBlock', 'blockId', { content: 'Hello {{name}}' }],
  ['scorerDefinition', 'scorerDefinitionId', { type: 'llm-judge', model, scoreRange: { min: 0, max: 1 } }],
  ['mcpClient', 'mcpClientId', { servers: { files: { type: 'stdio', command: 'files' } } }],
  ['mcpServer', 'mcpServerId', { version: '1.0.0', isLatest: false }],
  ['skill', 'skillId', { instructions: 'Read.', references: ['a.md'] }],
  ['workspace', 'workspaceId', { autoSync: true, skills: ['/skills'] }],
].map(([noun, parent, settings]) => ({ noun, domain: `${noun}s`, parent, settings }));

export const editor =
  ({ noun, domain, parent, settings }) =>
  async (stores, see, refuse) => {
    const store = stores[domain];
    const create = (id, more) =>
      store.create({ [noun]: { id, name: id, description: 'First', ...settings, ...more } });
    const version = (id, versionNumber, entity = 'a') =>
      store.createVersion({
        id,
        [parent]: entity,
        versionNumber,
        description: id,
        name: id,
        ...settings,
        changedFields: ['name'],
      });
    const ids = page => page[domain].map(({ id }) => id);
    const uncounted = ({ favoriteCount, ...entity }) => entity;

    await see('get none', store.getById('a'));
    await see('create', create('a', { authorId: 'ada', metadata: { team: 'red', size: 2 } }), uncounted);
    await see('create plainly', create('b'), uncounted);
    await see('resolve a draft', store.getByIdResolved('a', { status: 'draft' }));
    await see('second version', version('v2', 2));
    await see('third version', version('v3', 3));
    await see('publish', store.update({ id: 'a', activeVersionId: 'v2', status: 'published' }));
    await see('choose a version', store.update({ id: 'b', activeVersionId: 'none' }));
    await see(
      'update',
      store.update({ id: 'a', description: 'Later', metadata: { team: 'blue' }, authorId: undefined }),
    );
    await see('update to the same', store.update({ id: 'a', description: 'Later' }));
    await refuse('update none', store.update({ id: 'none', status: 'archived' }));
    for (const options of [undefined, { status: 'draft' }, { versionId: 'v3' }]) {
      await see(`resolve ${JSON.stringify(options)}`, store.getByIdResolved('a', options));
    }
    for (const args of [
      undefined,
      { status: 'published', authorId: 'ada' },
      { authorId: 'bob' },
      { metadata: { team: 'blue' } },
      { perPage: 1, page: 1 },
      { perPage: 1, orderBy: { field: 'updatedAt', direction: 'ASC' } },
      { perPage: false },
    ]) {
      await see(`list ${JSON.stringify(args)}`, store.list(args));
    }
    await see('list resolved', store.listResolved({ status: 'published' }));
    await refuse('list a negative size', store.list({ perPage: -1 }));

    for (const args of [
      {},
      { perPage: 2, page: 1 },
      { perPage: 1, orderBy: { field: 'createdAt', direction: 'ASC' } },
      { perPage: false },
    ]) {
      await see(`versions ${JSON.stringify(args)}`, store.listVersions({ [parent]: 'a', ...args }));
    }
    for (const number of [2, 9]) await see(`version number ${number}`, store.getVersionByNumber('a', number));
    await see('some versions', store.getVersions(['v3', 'none', 'v2']), found =>
      found.map(({ id }) => id).sort(),
    );
    await see('delete a version', store.deleteVersion('v3'));
    await see('deleted version', store.getVersion('v3'));
    await see('count', store.countVersions('a'));
    await see('delete', store.delete('a'));
    await see(
      'after delete',
      Promise.all([store.getById('a'), store.getLatestVersion('a'), store.countVersions('b')]),
    );

    await refuse('take a number again', version('twin', 1, 'b'));
    await refuse('create again', create('b'));
    if (noun === 'scorerDefinition') {
      await store.dangerouslyClearAll();
      await see('create in another project', create('a', { projectId: 'other' }), ({ id }) => id);
      await create('b', { projectId: 'mine' });
      await see('list by project', store.list({ projectId: 'mine' }), ids);
    }
    await see('clear', store.dangerouslyClearAll());
    await see('after clear', Promise.all([store.list(), store.countVersions('b')]));
  };

export async function favorites({ favorites, agents, skills }, see, refuse) {
  for (const id of ['a', 'b', 'c']) {
    await see(
      `agent ${id}`,
      agents.create({ agent: { id, name: id, instructions: '', model, visibility: 'public' } }),
    );
  }
  await skills.create({ skill: { id: 'a', name: 'a', description: '', instructions: '' } });
  const key = (userId, entityId, entityType = 'agent') => ({ userId, entityId, entityType });
  const keys = [key('ada', 'a'), key('ada', 'a'), key('bob', 'a'), key('ada', 'b'), key('ada', 'a', 'skill')];
  for (const [index, one] of keys.entries()) await see(`favorite ${index}`, favorites.favorite(one));
  await refuse('favorite none', favorites.favorite(key('ada', 'none')));

  const ada = { userId: 'ada', entityType: 'agent' };
  await see('is one', Promise.all(['a', 'c'].map(id => favorites.isFavorited(key('ada', id)))));
  await see('are some', favorites.isFavoritedBatch({ ...ada, entityIds: ['b', 'c'] }), set => [...set]);
  await see('ids', favorites.listFavoritedIds(ada));
  await see('counted', Promise.all([agents.getById('a'), skills.getById('a')]));
  for (const args of [
    { pinFavoritedFor: 'bob' },
    { pinFavoritedFor: 'ada', favoritedOnly: true },
    { favoritedOnly: true },
    { entityIds: ['c', 'none'], visibility: 'public' },
    { entityIds: [] },
  ]) {
    await see(`list ${JSON.stringify(args)}`, agents.list(args));
  }
  for (const step of ['unfavorite', 'unfavorite again'])
    await see(step, favorites.unfavorite(key('ada', 'b')));
  await see('delete for one', favorites.deleteFavoritesForEntity({ entityType: 'agent', entityId: 'a' }));
  await see('clear', favorites.dangerouslyClearAll());
  await see('after clear', Promise.all([agents.list(), skills.list()]));
}
