// Latency and recall@10 of SpanhouseVector and LibSQLVector on the same seeded vectors.
//
//   SPANHOUSE_BIN=../../target/release/spanhouse node bench/recall.mjs [vectors] [seconds]
//
// libsql takes tens of milliseconds and 80 kB to index a vector, so it indexes only as many of the
// `vectors` (100,000) as it can in `seconds` (90). It searches all of them without its index.
// SAMPLES (30) is the number of searches in each row.
import { writeFile } from 'node:fs/promises';
import { availableParallelism, loadavg } from 'node:os';
import { join } from 'node:path';
import { createClient } from '@libsql/client';
import { LibSQLVector } from '@mastra/libsql';
import { SpanhouseVector } from 'spanhouse-mastra';
import { eventually, Server } from '../test/support/server.mjs';
import { clustered, exact, searchesIn, upsertRows } from '../test/vector/data.mjs';

const [SIZE = 100_000, SECONDS = 90] = process.argv.slice(2).map(Number);
const SAMPLES = Number(process.env.SAMPLES ?? 30);
const [DIMENSION, TOP_K, USERS, indexName] = [384, 10, 100, 'messages'];
// A debug build on a busy machine needs longer than the defaults allow.
const CONFIG = 'query_timeout = "10m"\nstore_wait_timeout = "10m"\n';

const next = clustered({ dimension: DIMENSION, clusters: 100, seed: 1 });
const rows = Array.from({ length: SIZE }, (_, at) => ({
  id: `v${at}`,
  vector: next(),
  metadata: {
    message_id: `m${at}`,
    thread_id: `t${at % (10 * USERS)}`,
    resource_id: `u${at % USERS}`,
    content: `Message ${at}. `.padEnd(200, 'Some words. '),
  },
}));
const queries = Array.from({ length: SAMPLES }, next);
const [table, truths] = [[], new Map()];

/** The searches of the first `count` rows, each with its right answer. */
function searches(count, ofUser) {
  const key = `${count} ${ofUser}`;
  const search = (queryVector, at) => {
    const filter = ofUser ? { resource_id: `u${at % USERS}` } : undefined;
    const within = rows
      .slice(0, count)
      .filter(row => !ofUser || row.metadata.resource_id === filter.resource_id);
    return { queryVector, filter, best: exact(within, queryVector, TOP_K).map(match => match.id) };
  };
  if (!truths.has(key)) truths.set(key, queries.map(search));
  return truths.get(key);
}

/** `before` runs untimed ahead of each search. */
async function measure(name, store, count, what, list, before) {
  const times = [];
  let [found, wanted] = [0, 0];
  for (const [at, { queryVector, filter, best }] of list.entries()) {
    await before?.(at);
    const start = performance.now();
    const matches = await store.query({ indexName, queryVector, filter, topK: TOP_K });
    times.push(performance.now() - start);
    found += matches.filter(match => best.includes(match.id)).length;
    wanted += best.length;
  }
  times.sort((a, b) => a - b);
  const at = share => Number(times[Math.floor(share * times.length)].toFixed(1));
  const recall = Number((found / wanted).toFixed(3));
  table.push({
    store: name,
    vectors: count,
    search: what,
    'least ms': at(0),
    'median ms': at(0.5),
    'p90 ms': at(0.9),
    recall,
  });
}

/** `warmed` waits for what the first search began. */
async function measureAll(name, store, count, warmed) {
  const [all, ofUser] = [searches(count, false), searches(count, true)];
  await measure(name, store, count, 'all, first', all.slice(0, 1));
  await warmed?.();
  await measure(name, store, count, 'all', all);
  await measure(name, store, count, 'one user, first', ofUser.slice(0, USERS));
  await measure(name, store, count, 'one user', ofUser);
  const saveAgain = at => upsertRows(store, indexName, [rows[at % USERS]]);
  await measure(name, store, count, 'one user, after a write', ofUser, saveAgain);
}

/** Gives the number of rows that it saved in time. */
async function fill(name, store, batch, seconds = Infinity) {
  const start = performance.now();
  let count = 0;
  while (count < SIZE && performance.now() - start < seconds * 1000) {
    count += (await upsertRows(store, indexName, rows.slice(count, count + batch))).length;
  }
  console.log(`${name} saved ${count} vectors in ${((performance.now() - start) / 1000).toFixed(1)} s`);
  return count;
}

async function measureLibsql(file, withIndex) {
  const options = { id: 'theirs', url: `file:${file}` };
  const creator = new LibSQLVector(options);
  await creator.createIndex({ indexName, dimension: DIMENSION });
  await creator.close();
  if (!withIndex) {
    const client = createClient(options);
    await client.execute(`DROP INDEX ${indexName}_vector_idx`);
    client.close();
  }
  const [name, store] = [withIndex ? 'libsql, indexed' : 'libsql, no index', new LibSQLVector(options)];
  const count = await (withIndex ? fill(name, store, 100, SECONDS) : fill(name, store, 1000));
  await measureAll(name, store, count);
  await store.close();
}

const server = await Server.start({ config: CONFIG });
try {
  const connect = () => new SpanhouseVector({ id: 'ours', url: server.url, timeoutMs: 600_000 });
  const stored = async () => (await server.get('/state')).backends.default.unstoredWrites === 0;
  await measureLibsql(join(server.dir, 'indexed.db'), true);
  await measureLibsql(join(server.dir, 'plain.db'), false);

  await connect().createIndex({ indexName, dimension: DIMENSION });
  await fill('spanhouse', connect(), 1000);
  await eventually('ClickHouse to have the vectors', stored);
  await measureAll('spanhouse', connect(), SIZE, async () => {
    const [store, start] = [connect(), performance.now()];
    await eventually('the index to be in memory', async () => {
      await store.query({ indexName, queryVector: queries[0] });
      return (await searchesIn(server, 'memory')) > 0;
    });
    console.log(`spanhouse loaded them in ${((performance.now() - start) / 1000).toFixed(1)} s`);
  });

  await writeFile(join(server.dir, 'settings.toml'), `${CONFIG}vector_cache_size = "1 KiB"`);
  await server.crashAndRestart();
  await measureAll('spanhouse, no cache', connect(), SIZE);
} finally {
  await server.stop();
}
console.table(table);
console.log(`${availableParallelism()} cores, load ${loadavg()[0].toFixed(1)}`);
