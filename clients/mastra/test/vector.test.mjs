// SpanhouseVector against LibSQLVector and against exact answers. One server searches in memory. The
// other has no room for that, so its ClickHouse does.
import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { after, before, describe, test } from 'node:test';
import { Agent } from '@mastra/core/agent';
import { MastraVector } from '@mastra/core/vector';
import { LibSQLVector } from '@mastra/libsql';
import { Memory } from '@mastra/memory';
import { SpanhouseStore, SpanhouseVector } from 'spanhouse-mastra';
import { say, scripted } from './app/model.mjs';
import { eventually, Server } from './support/server.mjs';
import { clustered, exact, SCORES, searchesIn, seeded, upsertRows } from './vector/data.mjs';
import { DIFFERENCES, FILTERS, METADATA } from './vector/filters.mjs';
import { everyMethod } from './vector/methods.mjs';
import { refusals } from './vector/refusals.mjs';

const [ROOMY, CRAMPED] = ['in memory', 'in ClickHouse'];
const [servers, stores] = [{}, {}];
let libsql;

const connect = (where, id = 'ours') => new SpanhouseVector({ id, url: servers[where].url });
const idsOf = matches => matches.map(match => match.id);
const ROWS = Object.entries(METADATA).map(([id, metadata], at) => ({ id, metadata, vector: [1, at, 0.5] }));

before(async () => {
  // No batch is due during the test, so a read that waited for one would fail.
  const config = 'batch_interval = "1m"\n';
  [servers[ROOMY], servers[CRAMPED]] = await Promise.all([
    Server.start({ config }),
    Server.start({ config: `${config}vector_cache_size = "1 KiB"` }),
  ]);
  for (const where of [ROOMY, CRAMPED]) stores[where] = connect(where);
  libsql = new LibSQLVector({ id: 'theirs', url: `file:${servers[ROOMY].dir}/libsql.db` });
  libsql.__setLogger({ debug() {}, warn() {}, error() {} });
});
after(() => Promise.all(Object.values(servers).map(server => server.stop())));

async function filled(store, indexName, rows, metric) {
  await store.createIndex({ indexName, dimension: rows[0].vector.length, metric });
  await upsertRows(store, indexName, rows);
}

function assertMatches(actual, expected) {
  assert.deepEqual(idsOf(actual), idsOf(expected));
  for (const [at, { score }] of expected.entries()) {
    assert.ok(
      Math.abs(actual[at].score - score) <= 1e-9 * Math.abs(score) + 1e-12,
      `${actual[at].score} is not ${score}`,
    );
  }
}

test('no method of MastraVector is lacking', async () => {
  // Abstract methods exist only in the types.
  const types = await readFile(new URL('vector.d.ts', import.meta.resolve('@mastra/core/vector')), 'utf8');
  const declared = [...types.matchAll(/^\s+abstract (\w+)\??[(<]/gm)].map(match => match[1]);
  assert.ok(declared.includes('query'));
  const own = Object.getOwnPropertyNames(SpanhouseVector.prototype);
  assert.deepEqual(
    declared.filter(name => !own.includes(name)),
    [],
  );
  const inherited = Object.getOwnPropertyNames(MastraVector.prototype).filter(name => !own.includes(name));
  assert.deepEqual(inherited.sort(), ['indexSeparator', 'isSelfEmbedding', 'validateExistingIndex']);
});

for (const where of [ROOMY, CRAMPED]) {
  describe(`searching ${where}`, () => {
    test('every method answers as libsql does', async () => {
      assert.deepEqual(await everyMethod(stores[where]), await everyMethod(libsql));
    });

    test('every filter matches as in libsql, but for the listed ones', async () => {
      const indexName = 'filters';
      for (const store of [stores[where], libsql]) await filled(store, indexName, ROWS);
      const answer = (store, filter) =>
        store.query({ indexName, queryVector: [1, 0, 0], filter }).then(idsOf, () => 'refused');
      const answers = async store => {
        const all = [];
        for (const filter of FILTERS) all.push(`${JSON.stringify(filter)}: ${await answer(store, filter)}`);
        return all;
      };
      const searches = () => searchesIn(servers[where], where === ROOMY ? 'memory' : 'clickhouse');
      const before = await searches();
      assert.deepEqual(await answers(stores[where]), await answers(libsql));
      assert.ok((await searches()) - before > FILTERS.length * 0.8);
      for (const [why, filter, ours] of DIFFERENCES) {
        assert.deepEqual(await answer(stores[where], filter), ours, why);
        assert.notDeepEqual(await answer(libsql, filter), ours, why);
      }
      await libsql.deleteIndex({ indexName });
    });

    for (const metric of Object.keys(SCORES)) {
      test(`${metric} is exact, also for near ties and extreme numbers`, async () => {
        const [next, random] = [clustered({ dimension: 40, clusters: 3, seed: 1 }), seeded(2)];
        const centre = next();
        // These differ by less than a search in memory rounds them.
        const near = () => centre.map(number => Math.fround(number + random() / 200));
        const scaled = factor => next().map(number => Math.fround(number * factor));
        const vectors = [...Array.from({ length: 300 }, (_, at) => (at % 2 ? next() : near())), scaled(0)];
        const rows = vectors.map((vector, at) => ({ id: `v${at}`, vector }));
        const check = async (queryVector, topK) => {
          const matches = await stores[where].query({ indexName: metric, queryVector, topK });
          assertMatches(matches, exact(rows, queryVector, topK, metric));
        };
        await filled(stores[where], metric, rows, metric);
        for (const query of [near(), near(), next(), rows[7].vector, scaled(0)]) await check(query, 10);
        rows.push({ id: 'huge', vector: scaled(1e37) }, { id: 'tiny', vector: scaled(1e-40) });
        await upsertRows(stores[where], metric, rows.slice(-2));
        for (const { vector } of rows.slice(-2)) await check(vector, 1);
        await check(next(), 1000);
        assert.equal((await stores[where].describeIndex({ indexName: metric })).metric, metric);
      });
    }

    test('a filter alone lists by id, and deleteFilter replaces', async () => {
      const [store, indexName, filter] = [stores[where], 'replaced', { resource_id: 'ada' }];
      await filled(store, indexName, ROWS);
      assert.deepEqual(await store.query({ indexName, filter, topK: 1, includeVector: true }), [
        { ...ROWS[1], score: 0 },
      ]);
      const rows = [ROWS[0], { id: 'new', vector: [0, 0, 1], metadata: { ...filter, text: 'cut \ud83d' } }];
      const wrong = [{ id: 'short', vector: [1] }];
      await assert.rejects(upsertRows(store, indexName, wrong, { deleteFilter: filter }), /dimension 1/);
      assert.deepEqual(idsOf(await store.query({ indexName, filter })), ['juice', 'tea']);
      await upsertRows(store, indexName, rows, { deleteFilter: filter });
      const found = await store.query({ indexName, filter, includeVector: true });
      assert.deepEqual(
        found,
        rows.toReversed().map(row => ({ ...row, score: 0 })),
      );
      assert.equal((await store.describeIndex({ indexName })).count, ROWS.length);
    });

    test('each of several clients sees its writes, while the others write and first read', async () => {
      const indexName = 'racing';
      await stores[where].createIndex({ indexName, dimension: 2 });
      const client = async name => {
        const store = connect(where);
        for (let step = 0; step < 6; step++) {
          // Each step moves the vector to a resource that has not been searched yet.
          const metadata = { resource_id: `r${step}`, thread_id: name };
          await upsertRows(store, indexName, [{ id: name, vector: [1, step], metadata }]);
          const seen = async filter => {
            const matches = await store.query({ indexName, queryVector: [1, 0], filter });
            return matches.filter(match => match.id === name).map(match => match.metadata);
          };
          const filters = [
            {},
            { thread_id: name },
            { resource_id: `r${step}` },
            { resource_id: `r${step - 1}` },
          ];
          assert.deepEqual(await Promise.all(filters.map(seen)), [[metadata], [metadata], [metadata], []]);
        }
      };
      await Promise.all(['a', 'b', 'c', 'd'].map(client));
    });
  });
}

test('a search in memory sees a write that ClickHouse does not have yet', async () => {
  const [store, indexName, filter] = [stores[ROOMY], 'unstored', { resource_id: 'ada' }];
  await filled(store, indexName, ROWS.slice(0, 1));
  await store.query({ indexName, filter });
  await upsertRows(store, indexName, ROWS.slice(1));
  assert.deepEqual(idsOf(await store.query({ indexName, filter })), ['juice', 'tea']);
  const stored = await servers[ROOMY].sql(`SELECT id FROM vectors WHERE index_name = '${indexName}'`);
  assert.deepEqual(stored, [['tea']]);
});

test('a large index is loaded in the background, and misses no write meanwhile', async () => {
  const [store, indexName] = [stores[ROOMY], 'large'];
  // The largest dimension, and the largest sum of products that it can have.
  const vector = Array(8192).fill(1);
  const metadata = { text: 'x'.repeat(1_000_000) };
  const opposite = vector.map(number => -number);
  await filled(
    store,
    indexName,
    Array.from({ length: 17 }, (_, at) => ({ id: `v${at}`, vector: opposite, metadata })),
  );
  const before = await searchesIn(servers[ROOMY], 'memory');
  const written = [];
  await eventually('a search in memory', async () => {
    written.push(...(await store.upsert({ indexName, vectors: [vector] })));
    const matches = await store.query({ indexName, queryVector: vector, topK: 1000, minScore: 0.999 });
    assert.deepEqual(idsOf(matches), written.toSorted());
    return (await searchesIn(servers[ROOMY], 'memory')) > before;
  });
  await store.deleteIndex({ indexName });
});

test('bad input is refused with its cause, and changes nothing', async () => {
  const [store, indexName] = [stores[ROOMY], 'guarded'];
  await filled(store, indexName, ROWS);
  const contents = () => store.query({ indexName, filter: {}, includeVector: true });
  const before = await contents();
  for (const [method, params, message] of refusals) {
    await assert.rejects(store[method]({ indexName, ...params }), { message });
  }
  const post = async embedding => {
    const url = `${servers[ROOMY].url}/api/v1/vector-indexes/${indexName}/vectors`;
    const response = await fetch(url, {
      method: 'POST',
      body: `{"vectors":[{"id":"a","embedding":${embedding}}]}`,
    });
    return [response.status, (await response.json()).field];
  };
  const nan = JSON.stringify(Buffer.from(new Float32Array([1, NaN, 1]).buffer).toString('base64'));
  for (const embedding of [nan, '[1,1e39,1]', '[1,null,1]', '"AAA="', '"?"', '{}']) {
    assert.deepEqual(await post(embedding), [400, 'vectors[0].embedding'], embedding);
  }
  assert.deepEqual(await contents(), before);
  assert.deepEqual(await post('[1,2,3]'), [200, undefined]);
});

test('more vectors than one request takes are saved and deleted in several', async () => {
  const [store, indexName, filter] = [stores[ROOMY], 'many', { thread_id: 't' }];
  const rows = Array.from({ length: 10_001 }, (_, at) => ({ id: `v${at}`, vector: [at], metadata: filter }));
  await filled(store, indexName, rows);
  assert.equal((await store.describeIndex({ indexName })).count, rows.length);
  await assert.rejects(store.updateVector({ indexName, filter, update: { vector: [1] } }), /more than 10000/);
  await store.deleteIndex({ indexName });
  await store.createIndex({ indexName, dimension: 2 });
  assert.deepEqual(await store.query({ indexName, queryVector: [1, 1], filter }), []);
});

test("an agent recalls its user's other threads, and no one else's", async () => {
  const topics = ['cat', 'boat', 'tax'];
  const embed = text => [...topics.map(topic => Number(text.includes(topic))), 0.1];
  const embedder = {
    specificationVersion: 'v2',
    provider: 'mock-provider',
    modelId: 'mock-embedder',
    maxEmbeddingsPerCall: 100,
    doEmbed: async ({ values }) => ({ embeddings: values.map(embed) }),
  };
  const memory = new Memory({
    storage: new SpanhouseStore({ id: 'main', url: servers[ROOMY].url }),
    vector: stores[ROOMY],
    embedder,
    options: { lastMessages: 1, semanticRecall: { topK: 1, messageRange: 0, scope: 'resource' } },
  });
  const model = scripted(prompt =>
    say(
      JSON.stringify(prompt)
        .match(/(?<=called )\w+/g)
        ?.join() ?? 'No idea',
    ),
  );
  const agent = new Agent({ id: 'assistant', name: 'Assistant', instructions: 'Be brief.', model, memory });
  const ask = async (resource, thread, text) =>
    (await agent.generate(text, { memory: { resource, thread } })).text;
  await ask('ada', 'pets', 'My cat is called Miso');
  await ask('ada', 'sea', 'My boat is called Tern');
  assert.equal(await ask('bo', 'first', 'What is my cat?'), 'No idea');
  assert.equal(await ask('ada', 'later', 'What is my cat?'), 'Miso');

  const indexName = (await stores[ROOMY].listIndexes()).find(name => name.startsWith('memory_messages'));
  const ofPets = () => stores[ROOMY].query({ indexName, filter: { thread_id: 'pets' } });
  assert.equal((await ofPets()).length, 2);
  await memory.deleteThread('pets');
  await eventually("the thread's vectors to go", async () => (await ofPets()).length === 0);
});

test('acknowledged writes survive kill -9, show in SQL, and go when the domain is cleared', async () => {
  const [server, indexName] = [servers[ROOMY], 'durable'];
  await filled(stores[ROOMY], indexName, ROWS.slice(0, 3), 'dotproduct');
  await stores[ROOMY].deleteVector({ indexName, id: 'juice' });
  await stores[ROOMY].updateVector({ indexName, id: 'tea', update: { metadata: { resource_id: 'cy' } } });
  await server.crashAndRestart();
  const store = connect(ROOMY);
  assert.deepEqual(await store.query({ indexName, queryVector: [1, 1, 0] }), [
    { id: 'bread', score: 3, metadata: METADATA.bread },
    { id: 'tea', score: 1, metadata: { resource_id: 'cy' } },
  ]);
  const rows = await server.sql(`SELECT id, resource_id, thread_id, embedding, metric
    FROM vectors JOIN vector_indexes ON name = index_name WHERE name = '${indexName}' ORDER BY id`);
  assert.deepEqual(rows, [
    ['bread', 'bo', 't3', [1, 2, 0.5], 'dotproduct'],
    ['tea', 'cy', '', [1, 0, 0.5], 'dotproduct'],
  ]);
  const cleared = await fetch(`${server.url}/api/v1/state/domains/vectors`, { method: 'DELETE' });
  assert.equal(cleared.status, 204);
  assert.deepEqual(await store.listIndexes(), []);
  await store.createIndex({ indexName, dimension: 3 });
  assert.deepEqual(await store.query({ indexName, filter: {} }), []);
});
