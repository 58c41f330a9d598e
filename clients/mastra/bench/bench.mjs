// Median latency of an agent's hot storage calls, and of a whole turn, on three stores: this adapter
// and @mastra/clickhouse on one ClickHouse, and @mastra/libsql on a file. Starts its own servers.
// SPANHOUSE_BIN names a release build, and SAMPLES (100) how often each row is timed.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { availableParallelism, loadavg } from 'node:os';
import { ClickhouseStore } from '@mastra/clickhouse';
import { LibSQLStore } from '@mastra/libsql';
import { SpanhouseStore } from 'spanhouse-mastra';
import { chat, createApp } from '../test/app/app.mjs';
import { eventually, Server } from '../test/support/server.mjs';

const SAMPLES = Number(process.env.SAMPLES ?? 100);
const WARM_UPS = 5;
const TURN = 'plain agent turn';

let clock = Date.now() - 1e6;
const message = threadId => ({
  id: randomUUID(),
  threadId,
  resourceId: 'bench',
  role: 'user',
  createdAt: new Date(clock++),
  content: { format: 2, parts: [{ type: 'text', text: randomUUID().repeat(8) }] },
});

/** Each row's action, and what must happen, untimed, before it is timed again. */
async function prepare(storage) {
  await storage.init();
  const { memory, workflows, scores } = storage.stores;
  for (const id of ['long', 'short']) {
    await memory.saveThread({
      thread: { id, resourceId: 'bench', title: '', createdAt: new Date(), updatedAt: new Date() },
    });
  }
  for (let batch = 0; batch < 10; batch++) {
    await memory.saveMessages({ messages: Array.from({ length: 100 }, () => message('long')) });
  }
  const context = { filler: Array.from({ length: 280 }, () => randomUUID()).join('') };
  const persist = (runId, timestamp) =>
    workflows.persistWorkflowSnapshot({
      workflowName: 'bench',
      runId,
      snapshot: { runId, status: 'running', context, timestamp },
    });
  const lastTwenty = {
    threadId: 'long',
    perPage: 20,
    orderBy: { field: 'createdAt', direction: 'DESC' },
    includeTotal: false,
  };
  const { agent, mastra } = createApp(storage);
  const actions = {
    'last 20 of 1,000 messages': async () =>
      assert.equal((await memory.listMessages(lastTwenty)).messages.length, 20),
    'save a message': () => memory.saveMessages({ messages: [message('short')] }),
    'persist and load a 10 kB snapshot': async () => {
      await persist('run', ++clock);
      assert.equal(
        (await workflows.loadWorkflowSnapshot({ workflowName: 'bench', runId: 'run' })).timestamp,
        clock,
      );
    },
    'persist and delete a snapshot': async () => {
      const runId = randomUUID();
      await persist(runId, 0);
      await workflows.deleteWorkflowRunById({ workflowName: 'bench', runId });
    },
    [TURN]: async () => assert.equal((await agent.generate('Hi', chat('turns'))).text, 'Hello'),
  };
  // The live scorer runs after the reply, and would otherwise be timed with the next store's turn.
  let scored = 0;
  const saveScore = scores.saveScore.bind(scores);
  scores.saveScore = score => saveScore(score).finally(() => scored++);
  const settle = (row, count) => row === TURN && eventually('the live scorer', () => scored === count);
  return { actions, settle, mastra };
}

/** The stores take turns, so that they meet the same load. */
async function medians(contenders, row) {
  const samples = contenders.map(() => []);
  for (let count = 1; count <= WARM_UPS + SAMPLES; count++) {
    for (const [index, { actions, settle }] of contenders.entries()) {
      const start = performance.now();
      await actions[row]();
      if (count > WARM_UPS) samples[index].push(performance.now() - start);
      await settle(row, count);
    }
  }
  return samples.map(times => times.sort((a, b) => a - b)[SAMPLES >> 1]);
}

const engine = await Server.start({ command: 'engine' });
const { url, user: username, password } = engine.endpoints.clickhouse;
const login = Object.assign(new URL('/spanhouse', url), { username, password });
const server = await Server.start({ args: ['--clickhouse-url', login.href] });
const loadBefore = loadavg()[0];

const ours = await prepare(new SpanhouseStore({ id: 'bench', url: server.url }));
const libsql = await prepare(new LibSQLStore({ id: 'bench', url: `file:${server.dir}/libsql.db` }));
const results = {};
for (const row of Object.keys(ours.actions)) results[row] = await medians([ours, libsql], row);
for (const { mastra } of [ours, libsql]) await mastra.shutdown();

// It comes last and alone, because the mutations that it leaves behind would slow the others.
const clickhouse = await prepare(
  new ClickhouseStore({ id: 'bench', url, username, password, database: 'default' }),
);
for (const row of Object.keys(results)) results[row].push(...(await medians([clickhouse], row)));
await clickhouse.mastra.shutdown();

const round = number => Number(number.toFixed(2));
const line = ([row, [ours, libsql, clickhouse]]) => [
  row,
  {
    'spanhouse, ms': round(ours),
    'libsql, ms': round(libsql),
    'clickhouse, ms': round(clickhouse),
    'clickhouse / spanhouse': round(clickhouse / ours),
    'spanhouse / libsql': round(ours / libsql),
  },
];
console.table(Object.fromEntries(Object.entries(results).map(line)));
console.log(`${availableParallelism()} cores, load ${loadBefore} before and ${loadavg()[0]} after`);
await server.stop();
await engine.stop();
process.exit();
