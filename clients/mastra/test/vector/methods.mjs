// One story through every method of a vector store.
import { upsertRows } from './data.mjs';

/** What `store` answers at each step. */
export async function everyMethod(store) {
  const [indexName, answers] = ['story', {}];
  const outcome = (method, params) => store[method]({ indexName, ...params }).catch(() => 'refused');
  const rounded = matches =>
    matches === 'refused' ? matches : matches.map(match => ({ ...match, score: match.score.toFixed(4) }));
  const search = async (step, params) => {
    answers[step] = rounded(await outcome('query', { queryVector: [1, 0.5, 0.25], ...params }));
  };
  // libsql's own index misses vectors after a change, and a filter makes it search them all.
  const everything = { filter: { absent: null }, includeVector: true };
  const change = async (step, method, params) => {
    answers[step] = await outcome(method, params);
    await search(`after ${step}`, everything);
    answers[`index after ${step}`] = await outcome('describeIndex');
  };

  await change('upsert without an index', 'upsert', { vectors: [[1, 0, 0]] });
  await change('delete without an index', 'deleteVector', { id: 'a' });
  await change('create without dimensions', 'createIndex', { dimension: 0 });
  await change('create', 'createIndex', { dimension: 3 });
  await store.createIndex({ indexName: 'another', dimension: 1 });
  answers.list = await store.listIndexes();
  answers.upsert = await upsertRows(store, indexName, [
    { id: 'a', vector: [1, 0, 0], metadata: { thread_id: 't1', text: 'é\n"', nested: { list: [1, null] } } },
    { id: 'b', vector: [0.5, 0.5, 0], metadata: { thread_id: 't1', resource_id: 'ada' } },
    { id: 'c/..', vector: [0, 0, 2], metadata: { thread_id: 't2', resource_id: 'ada' } },
    { id: 'd', vector: [-1, 0, 0], metadata: { thread_id: 't3' } },
    { id: 'e', vector: [0, 1, 0] },
  ]);
  await search('query');
  await search('topK', { topK: 2 });
  await search('minScore', { minScore: 0.3 });
  await search('includeVector', { includeVector: true, topK: 1 });
  await search('topK of 0', { topK: 0 });
  await search('topK of 1.5', { topK: 1.5 });
  await search('wrong dimension', { queryVector: [1, 0] });
  await search('nothing to search by', { queryVector: undefined });
  await change('create again', 'createIndex', { dimension: 3 });

  const [id] = await store.upsert({ indexName, vectors: [[3, 1, 1]] });
  answers['new id'] = /^[\da-f-]{36}$/.test(id);
  await store.deleteVector({ indexName, id });
  const twice = [
    [1, 1, 1],
    [1, 2, 1],
  ];
  await change('upsert an id twice', 'upsert', {
    ids: ['a', 'a'],
    vectors: twice,
    metadata: [{ n: 1 }, { n: 2 }],
  });
  await change('upsert nothing', 'upsert', { vectors: [] });
  await change('upsert too few ids', 'upsert', { vectors: twice, ids: ['x'] });
  await change('upsert too little metadata', 'upsert', { vectors: twice, metadata: [{}] });
  await change('upsert a wrong dimension', 'upsert', { vectors: [[1, 1, 1], [1]], ids: ['x', 'y'] });

  const update = { metadata: { resource_id: 'bo', thread_id: 't4' } };
  await change('update a vector', 'updateVector', { id: 'b', update: { vector: [2, 1, 0.25] } });
  await change('update metadata', 'updateVector', { id: 'e', update: { metadata: { n: 3 } } });
  await change('update both', 'updateVector', { id: 'd', update: { vector: [-1, 1, 0], metadata: {} } });
  await search('before the move', { filter: { resource_id: 'ada' } });
  await change('update by filter', 'updateVector', { filter: { resource_id: 'ada' }, update });
  await search('moved from', { filter: { resource_id: 'ada' } });
  await search('moved to', { filter: { resource_id: 'bo' } });
  await change('update no match', 'updateVector', { filter: { n: 9 }, update });
  await change('update nothing', 'updateVector', { id: 'a', update: {} });
  await change('update no target', 'updateVector', { update });
  await change('update by both', 'updateVector', { id: 'a', filter: { n: 2 }, update });
  await change('update by an empty filter', 'updateVector', { filter: {}, update });

  await change('delete no target', 'deleteVectors', {});
  await change('delete by both', 'deleteVectors', { ids: ['a'], filter: { n: 2 } });
  await change('delete no ids', 'deleteVectors', { ids: [] });
  for (const filter of [{}, { $and: [] }, { n: {} }, { $or: [] }]) {
    await change(`delete by ${JSON.stringify(filter)}`, 'deleteVectors', { filter });
  }
  await change('delete a missing id', 'deleteVector', { id: 'missing' });
  await change('delete one', 'deleteVector', { id: 'd' });
  await change('delete by ids', 'deleteVectors', { ids: ['a', 'a', 'missing'] });
  await change('delete by filter', 'deleteVectors', { filter: { thread_id: 't4' } });
  await change('upsert a deleted id', 'upsert', { ids: ['b'], vectors: [[1, 1, 0]] });
  await change('delete the index', 'deleteIndex');
  await change('delete the index again', 'deleteIndex');
  await change('create anew', 'createIndex', { dimension: 3 });
  for (const indexName of await store.listIndexes()) await store.deleteIndex({ indexName });
  answers['list at the end'] = await store.listIndexes();
  return answers;
}
