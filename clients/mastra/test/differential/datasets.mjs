import { ALL, at } from './transcript.mjs';

const inputs = items => items.map(item => item.input).sort();
const namesOf = (list, name) => ({ ...list, [name]: list[name].map(record => record.name) });
const foreign = { organizationId: 'other' };

export async function datasets({ datasets }, see, refuse) {
  const [id, datasetId] = ['set', 'set'];
  const details = {
    description: 'D',
    metadata: { a: 1 },
    targetType: 'agent',
    targetIds: ['x', 'y'],
    scorerIds: ['s'],
    organizationId: 'org',
    candidateKey: 'k',
  };
  await see('create', datasets.createDataset({ id, name: 'Greetings', ...details }));
  await see('create again', datasets.createDataset({ id, name: 'Other', ...details }));
  await refuse('create for another tenant', datasets.createDataset({ id, name: 'Greetings' }));
  await refuse('create with an empty id', datasets.createDataset({ id: '', name: 'Empty' }));
  const strict = await see(
    'create with a schema',
    datasets.createDataset({ name: 'Numbers', inputSchema: { type: 'number' } }),
  );
  await refuse('add against the schema', datasets.addItem({ datasetId: strict.id, input: 'text' }));
  await see('update', datasets.updateDataset({ id, metadata: { b: 2 }, tags: ['t'], scorerIds: null }));
  await see('clear a schema', datasets.updateDataset({ id: strict.id, inputSchema: null }));
  await refuse('update as another tenant', datasets.updateDataset({ id, name: 'X', filters: foreign }));
  await see('get as another tenant', datasets.getDatasetById({ id, filters: foreign }));
  for (const args of [
    {},
    { orderBy: { field: 'name', direction: 'ASC' }, pagination: { page: 0, perPage: 1 } },
    { filters: { name: 'greet' } },
    { filters: { targetType: 'agent', targetIds: ['y', 'z'] } },
    { filters: { targetIds: [] } },
    { filters: { datasetIds: [id, 'none'] } },
    { filters: { datasetIds: [] } },
    { filters: { organizationId: 'org', candidateKey: 'k' } },
  ]) {
    await see(`list ${JSON.stringify(args)}`, datasets.listDatasets({ pagination: ALL, ...args }), list =>
      namesOf(list, 'datasets'),
    );
  }

  const payload = {
    externalId: 'e',
    input: 'Hi',
    groundTruth: { text: 'Hello' },
    metadata: { m: 1 },
    scorerIds: ['s'],
    unmockedToolPolicy: 'deny',
    source: { type: 'csv' },
  };
  const hi = await see('add', datasets.addItem({ datasetId, ...payload }));
  const [hey, yo, ho] = await see(
    'add a batch',
    datasets.batchInsertItems({ datasetId, items: [{ input: 'Hey' }, { input: 'Yo' }, { input: 'Ho' }] }),
  );
  await see('add an empty batch', datasets.batchInsertItems({ datasetId, items: [] }));
  await see(
    'update an item',
    datasets.updateItem({ datasetId, id: hi.id, input: 'Hi there', scorerIds: null }),
  );
  await see('add again', datasets.addItem({ datasetId, ...payload }));
  await refuse('add another under one identity', datasets.addItem({ datasetId, ...payload, input: 'Bye' }));
  await refuse('add to none', datasets.addItem({ datasetId: 'none', input: 1 }));
  await refuse('update no item', datasets.updateItem({ datasetId, id: 'none', input: 1 }));
  await see('delete an item', datasets.deleteItem({ datasetId, id: hey.id }));
  await see('delete no item', datasets.deleteItem({ datasetId, id: 'none' }));
  await see(
    'delete an item as another tenant',
    datasets.deleteItem({ datasetId, id: yo.id, filters: foreign }),
  );
  await refuse('delete an item of another dataset', datasets.deleteItem({ datasetId: strict.id, id: yo.id }));
  await see('delete a batch', datasets.batchDeleteItems({ datasetId, itemIds: [ho.id, 'none'] }));
  await see('delete an empty batch', datasets.batchDeleteItems({ datasetId, itemIds: [] }));
  await see('get', datasets.getDatasetById({ id }));

  for (const version of [0, 1, 2, 3, 4, 5]) {
    await see(`items of version ${version}`, datasets.getItemsByVersion({ datasetId, version }), inputs);
    await see(`item in version ${version}`, datasets.getItemById({ id: hi.id, datasetVersion: version }));
  }
  await see('deleted item', datasets.getItemById({ id: hey.id }));
  for (const item of [hi, hey, { id: 'none', input: 'none' }])
    await see(`history of ${item.input}`, datasets.getItemHistory(item.id));
  for (const args of [
    {},
    { version: 1 },
    { search: 'HELLO' },
    { orderBy: { field: 'updatedAt', direction: 'DESC' }, pagination: { page: 0, perPage: 1 } },
    { filters: foreign },
    { datasetId: 'none' },
  ]) {
    await see(`items ${JSON.stringify(args)}`, datasets.listItems({ datasetId, pagination: ALL, ...args }));
  }
  await see('versions', datasets.listDatasetVersions({ datasetId, pagination: { page: 1, perPage: 2 } }));
  await see('versions of none', datasets.listDatasetVersions({ datasetId: 'none', pagination: ALL }));
  await see('add a version', datasets.createDatasetVersion(strict.id, 7));

  await see('purge', datasets.purgeItem({ datasetId, id: hi.id }));
  await see('purge none', datasets.purgeItem({ datasetId, id: 'none' }));
  const blank = rows => rows.map(row => ({ ...row, metadata: Object.keys(row.metadata) }));
  await see('history after purge', datasets.getItemHistory(hi.id), blank);
  await refuse('update after purge', datasets.updateItem({ datasetId, id: hi.id, input: 'Back' }));

  await datasets.deleteDataset({ id, filters: foreign });
  await see('get after a delete by another tenant', datasets.getDatasetById({ id }), Boolean);
  await see('delete', datasets.deleteDataset({ id }));
  await see('item after delete', datasets.getItemById({ id: yo.id }));
  await see('clear', datasets.dangerouslyClearAll());
  await see('list after clear', datasets.listDatasets({ pagination: ALL }));
}

export async function experiments({ experiments, datasets }, see, refuse) {
  const [id, experimentId] = ['trial', 'trial'];
  await datasets.createDataset({ id: 'tried', name: 'Tried' });
  const base = { datasetId: 'tried', datasetVersion: 0, targetType: 'agent', targetId: 'a', totalItems: 2 };
  const details = {
    metadata: { a: 1 },
    provenance: { source: 'ci' },
    experimentSetId: 'set',
    variantId: 'v',
    trialIndex: 0,
    scorerIds: ['s'],
    organizationId: 'org',
  };
  await see('create', experiments.createExperiment({ id, name: 'First', ...base, ...details }));
  await see(
    'create plainly',
    experiments.createExperiment({
      ...base,
      name: 'Second',
      datasetId: null,
      datasetVersion: null,
      targetId: 'b',
    }),
  );
  await see(
    'update',
    experiments.updateExperiment({
      id,
      status: 'running',
      succeededCount: 1,
      startedAt: at(1),
      metadata: { b: 2 },
    }),
  );
  await refuse('update none', experiments.updateExperiment({ id: 'none', status: 'failed' }));
  await see('get', experiments.getExperimentById({ id }));
  await see('get as another tenant', experiments.getExperimentById({ id, filters: foreign }));
  for (const args of [
    {},
    { datasetId: 'tried' },
    { targetType: 'agent', targetId: 'b' },
    { status: 'running' },
    { experimentSetId: 'set', variantId: 'v', trialIndex: 0 },
    { filters: foreign },
    { orderBy: { field: 'status', direction: 'DESC' }, pagination: { page: 0, perPage: 1 } },
  ]) {
    await see(
      `list ${JSON.stringify(args)}`,
      experiments.listExperiments({ pagination: ALL, ...args }),
      list => namesOf(list, 'experiments'),
    );
  }

  const result = (itemId, seconds, fields) => ({
    experimentId,
    itemId,
    itemDatasetVersion: 1,
    input: { text: itemId },
    output: null,
    groundTruth: null,
    error: null,
    startedAt: at(seconds),
    completedAt: at(9),
    retryCount: 0,
    ...fields,
  });
  const one = await see(
    'add a result',
    experiments.addExperimentResult(
      result('one', 2, { traceId: 'trace', output: ['Hi'], organizationId: 'org' }),
    ),
  );
  await see(
    'upsert a new result',
    experiments.upsertExperimentResult(result('two', 1, { error: { message: 'No' }, tags: ['a'] })),
  );
  await see(
    'review',
    experiments.updateExperimentResult({
      id: one.id,
      experimentId,
      status: 'reviewed',
      tags: ['a', 'b'],
      comment: 'Fine',
    }),
  );
  await refuse(
    'review in another experiment',
    experiments.updateExperimentResult({ id: one.id, experimentId: 'none', status: null }),
  );
  await see('summary', experiments.getReviewSummary());
  for (const args of [
    {},
    { traceId: 'trace' },
    { status: 'reviewed' },
    { tags: ['a', 'b'] },
    { orderBy: { field: 'createdAt' } },
    { filters: foreign },
    { experimentId: 'none' },
  ]) {
    await see(
      `results ${JSON.stringify(args)}`,
      experiments.listExperimentResults({ experimentId, pagination: ALL, ...args }),
    );
  }
  await see(
    'upsert a known result',
    experiments.upsertExperimentResult(result('one', 3, { output: 'Again' })),
  );
  await see('upsert another attempt', experiments.upsertExperimentResult(result('one', 4, { attempt: 1 })));
  await see('get a result', experiments.getExperimentResultById({ id: one.id }));
  await see(
    'get a result as another tenant',
    experiments.getExperimentResultById({ id: one.id, filters: foreign }),
  );
  await refuse('add a result twice', experiments.addExperimentResult(result('one', 2)));
  await refuse(
    'add a result to none',
    experiments.addExperimentResult(result('one', 2, { experimentId: 'none' })),
  );

  await experiments.deleteExperimentResults({ experimentId, filters: foreign });
  await experiments.deleteExperiment({ id, filters: foreign });
  await see(
    'result after deletes by another tenant',
    experiments.getExperimentResultById({ id: one.id }),
    Boolean,
  );
  await see('delete results', experiments.deleteExperimentResults({ experimentId }));
  await see('result after delete', experiments.getExperimentResultById({ id: one.id }));
  const last = await experiments.addExperimentResult(result('three', 5));
  await datasets.deleteDataset({ id: 'tried' });
  await see('get after its dataset is deleted', experiments.getExperimentById({ id }));
  await see(
    'result after its dataset is deleted',
    experiments.getExperimentResultById({ id: last.id }),
    Boolean,
  );
  await see('delete', experiments.deleteExperiment({ id }));
  await see('get after delete', experiments.getExperimentById({ id }));

  for (const [name, end] of Object.entries({
    old: at(1),
    older: at(0),
    recent: at(100),
    running: undefined,
  })) {
    await experiments.createExperiment({ ...base, id: name, name, datasetId: null });
    await experiments.updateExperiment({ id: name, completedAt: end });
    for (const item of ['a', 'b'])
      await experiments.addExperimentResult(result(item, 1, { experimentId: name }));
  }
  const prune = async options => {
    const results = await experiments.prune({ experiments: { maxAge: Date.now() - at(50) } }, options);
    return results.map(({ table, ...counts }) => counts);
  };
  await see('prune without a policy', experiments.prune({}));
  await see('prune when cancelled', prune({ signal: AbortSignal.abort() }));
  await see('prune a little', prune({ maxRows: 1 }));
  await see('prune', prune());
  await see('after prune', experiments.listExperiments({ pagination: ALL }), list =>
    list.experiments.map(it => it.name).sort(),
  );
  await see('results after prune', experiments.getReviewSummary(), counts =>
    counts
      .map(it => it.experimentId)
      .filter(id => id !== 'none')
      .sort(),
  );
  await see('clear', experiments.dangerouslyClearAll());
  await see('list after clear', experiments.listExperiments({ pagination: ALL }));
}
