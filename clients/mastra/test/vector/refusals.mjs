// Bad calls to an index of three dimensions: the method, its arguments and what the error must say.

const vector = [1, 0, 0];
const vectors = [vector];
const nested = depth => (depth === 0 ? { price: 1 } : { $not: nested(depth - 1) });
const text = mebibytes => 'x'.repeat(mebibytes << 20);

export const refusals = [
  ['createIndex', { dimension: 4 }, /already exists with dimension 3, not 4/],
  ['createIndex', { dimension: 8193 }, /dimension must be from 1 to 8192/],
  ['createIndex', { dimension: 1.5 }, /dimension must be a whole number/],
  ['createIndex', {}, /dimension is required/],
  [
    'createIndex',
    { dimension: 3, metric: 'manhattan' },
    /metric must be one of cosine, euclidean, dotproduct/,
  ],
  ['createIndex', { indexName: '', dimension: 3 }, /not empty/],
  ['describeIndex', { indexName: 'unknown' }, /no such vector index/],
  ['upsert', { indexName: 'unknown', vectors }, /no such vector index/],
  [
    'upsert',
    { vectors: [[1, 0]] },
    /vectors\[0\].embedding has dimension 2, but the index guarded has dimension 3/,
  ],
  ['upsert', { vectors: [vector, [1, NaN, 0]] }, /vectors\[1\]\[1\] is NaN/],
  ['upsert', { vectors: [[1e39, 0, 0]] }, /not a finite 32-bit float/],
  ['upsert', { vectors: [null] }, /vectors\[0\] must be an array/],
  ['upsert', { vectors, ids: [''] }, /vectors\[0\].id must not be empty/],
  ['upsert', { vectors, ids: ['x'.repeat(2049)] }, /at most 2048 bytes/],
  ['upsert', { vectors, metadata: ['text'] }, /metadata must be a JSON object/],
  ['upsert', { vectors, metadata: [{ text: text(1) }] }, /metadata must be at most 1048576 bytes/],
  ['upsert', { vectors, metadata: [{ text: text(64) }] }, /413/],
  ['upsert', { vectors, deleteFilter: {} }, /deleteFilter is empty/],
  ['upsert', { vectors: Array(10_001).fill(vector), deleteFilter: { price: 4 } }, /1 to 10000 items/],
  ['upsert', { vectors, sparseVectors: [{ indices: [0], values: [1] }] }, /no sparse vectors/],
  ['query', { indexName: 'unknown', queryVector: vector }, /no such vector index/],
  ['query', { queryVector: [1] }, /has dimension 1/],
  ['query', { queryVector: [1, Infinity, 0] }, /queryVector\[1\] is Infinity/],
  ['query', { queryVector: vector, topK: 10_001 }, /topK must be from 1 to 10000/],
  ['query', { queryVector: vector, topK: NaN }, /topK must be a whole number/],
  ['query', { queryVector: vector, minScore: NaN }, /minScore must be a number/],
  ['query', { filter: 'price' }, /filter must be a JSON object/],
  ['query', { filter: { price: { $near: 1 } } }, /unknown operator \$near/],
  ['query', { filter: { price: { $gt: [1] } } }, /\$gt with something other than a number or text/],
  ['query', { filter: { tags: { $size: -1 } } }, /\$size with something other than a count/],
  ['query', { filter: { resource_id: undefined } }, /cannot test for undefined, as it does at "resource_id"/],
  ['query', { filter: { price: NaN } }, /cannot test for NaN/],
  ['query', { filter: nested(40) }, /nested more than 32 deep/],
  ['query', { filter: { $or: Array(501).fill({ price: 1 }) } }, /more than 500 fields and operators/],
  ['query', { filter: { name: text(1) } }, /filter must be at most 1048576 bytes/],
  ['updateVector', { id: 'missing', update: { vector } }, /no such vector$/],
  ['updateVector', { id: 'tea', update: { vector: [1] } }, /has dimension 1/],
  ['deleteVectors', { filter: { price: 4, thread_id: undefined } }, /cannot test for undefined/],
  ['deleteVectors', { filter: { price: 4, name: /Tea/ } }, /cannot test for \/Tea\//],
  ['deleteVector', {}, /ids has an item that must be a string/],
];
