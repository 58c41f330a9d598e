// Mastra's logs, metrics, score events and feedback: beside core's in-memory store, and among all others.
import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { after, before, beforeEach, describe, test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import { Agent } from '@mastra/core/agent';
import { createScorer } from '@mastra/core/evals';
import { Mastra } from '@mastra/core/mastra';
import { InMemoryStore } from '@mastra/core/storage';
import { createTool } from '@mastra/core/tools';
import { MastraStorageExporter, Observability } from '@mastra/observability';
import { SpanhouseStore } from 'spanhouse-mastra';
import { z } from 'zod';
import { ObservabilityEvents } from '../dist/observability/events.js';
import { model, USAGE } from './app/model.mjs';
import { at, transcribe } from './differential/transcript.mjs';
import { DIFFERENCES } from './events/differences.mjs';
import { event, idOf, list, MAKE, SAVE, SCRIPTS } from './events/scripts.mjs';
import { eventually, Server } from './support/server.mjs';

const KINDS = Object.keys(MAKE);
const newStore = () => new SpanhouseStore({ id: 'test', url: server.url });

let server;
let store;
before(async () => {
  server = await Server.start({ config: 'mask_attributes = ["*password*"]' });
  store = newStore().stores.observability;
});
beforeEach(() => store.dangerouslyClearAll());
after(() => server.stop());

describe('the same calls on the in-memory store', () => {
  const unseen = new Set(Object.keys(DIFFERENCES));
  const methods = Object.getOwnPropertyNames(ObservabilityEvents.prototype);
  const uncalled = new Set(methods.filter(name => !['constructor', 'api'].includes(name)));
  const watched = () => {
    const ours = newStore().stores.observability;
    for (const name of uncalled) {
      const method = ours[name].bind(ours);
      ours[name] = (...args) => {
        uncalled.delete(name);
        return method(...args);
      };
    }
    return ours;
  };

  for (const [name, script] of Object.entries(SCRIPTS)) {
    test(name, async t => {
      const actual = await transcribe(script, watched());
      const expected = await transcribe(script, new InMemoryStore().stores.observability);
      const wrong = { actual: {}, expected: {} };
      for (const [step, answer] of actual) {
        const difference = DIFFERENCES[`${name}: ${step}`];
        const wanted = difference ? difference.ours : expected.get(step);
        if (!isDeepStrictEqual(answer, wanted)) [wrong.actual[step], wrong.expected[step]] = [answer, wanted];
        if (!isDeepStrictEqual(answer, expected.get(step))) unseen.delete(`${name}: ${step}`);
      }
      assert.deepEqual(wrong.actual, wrong.expected);
      t.diagnostic(`${actual.size} answers compared`);
    });
  }

  test('every listed difference is real, and every method that both have was called', () => {
    assert.deepEqual([...unseen, ...uncalled], []);
  });
});

test('values come back as they were given, but for masked ones', async () => {
  const numbers = [0.1 + 0.2, -1, 1e21, 2 ** 53, 5e-324];
  const data = { z: numbers, '': '\0陳"\n', no: null, empty: [{}, []], yes: true, 'mastra.log.level': 'own' };
  const secret = password => ({ password, user: { password } });
  await SAVE.logs(store, [
    event('logs', 1, { data: { ...data, ...secret('x') }, metadata: data, custom: 1 }),
  ]);
  const [log] = (await store.listLogs({})).logs;
  assert.deepEqual([log.data, log.level, log.custom], [{ ...data, ...secret('[masked]') }, 'info', 1]);
  assert.equal(JSON.stringify(log.metadata), JSON.stringify(data));

  const fields = { value: numbers[0], estimatedCost: 1e-6 / 7, metadata: data };
  await SAVE.metrics(store, [event('metrics', 1, { ...fields, labels: { password: 'x' } })]);
  const [{ value, estimatedCost, metadata, labels }] = (await store.listMetrics({})).metrics;
  assert.deepEqual(
    { value, estimatedCost, metadata, labels },
    { ...fields, labels: { password: '[masked]' } },
  );
  const total = await store.getMetricAggregate({ name: ['tokens'], aggregation: 'sum' });
  assert.equal(total.estimatedCost, fields.estimatedCost);

  const nested = (depth, inner) => (depth ? { a: nested(depth - 1, inner) } : inner);
  await SAVE.metrics(store, [event('metrics', 4, { metadata: nested(200, 1) })]);
  const [deep] = (await store.listMetrics({ filters: { name: ['time/ms'] } })).metrics;
  assert.deepEqual(deep.metadata, nested(25, JSON.stringify(nested(175, 1))));
});

test('equal events with different ids all count, once each and in their order, also in SQL', async () => {
  for (const kind of ['logs', 'metrics']) {
    const id = Object.keys(MAKE[kind](0))[0];
    const equal = ['c', 'a', 'b'].map(name => event(kind, 1, { [id]: name }));
    await SAVE[kind](store, equal.slice(0, 2));
    await list(store, kind, {});
    await SAVE[kind](store, equal);
    const listed = await list(store, kind, { orderBy: { direction: 'ASC' } });
    assert.deepEqual(listed[kind].map(idOf), ['c', 'a', 'b']);
    assert.deepEqual(await server.sql(`SELECT toUInt8(count()) FROM ${kind}`), [[3]]);
  }
});

test('a poll beside many writers finds each event once', async () => {
  const follow = async kind => {
    let { deltaCursor: after } = await list(store, kind, { mode: 'delta' });
    const writer = async first => {
      for (let n = first; n < first + 10; n++) await SAVE[kind](store, [event(kind, n)]);
    };
    let isWritten = false;
    const written = Promise.all([0, 10, 20, 30].map(writer)).finally(() => {
      isWritten = true;
    });
    const seen = [];
    for (let isDone = false; !isDone; ) {
      const wasWritten = isWritten;
      const answer = await list(store, kind, { mode: 'delta', after, limit: 15 });
      seen.push(...answer[kind].map(idOf));
      [after, isDone] = [answer.deltaCursor, wasWritten && !answer.delta.hasMore];
    }
    await written;
    assert.deepEqual([seen.length, new Set(seen).size], [40, 40], kind);
  };
  await Promise.all(KINDS.map(follow));
});

test('bad input is refused whole, with its cause', async () => {
  for (const [kind, fields, cause] of [
    ['logs', { level: 'loud' }, /events\[1\]\.level must be debug/],
    ['logs', { timestamp: new Date(-1) }, /events\[1\]\.timestamp must be/],
    ['metrics', { value: Number.NaN }, /events\[1\]\.value must be a number/],
    ['scores', { scorerId: undefined }, /events\[1\]\.scorerId is required/],
    ['feedback', { value: {} }, /events\[1\]\.value must be a number or a string/],
  ]) {
    await assert.rejects(SAVE[kind](store, [event(kind, 0), event(kind, 1, fields)]), cause);
    assert.equal((await list(store, kind, {})).pagination.total, 0);
  }
  for (const [path, cause] of [
    ['spans', /kind must be one of logs/],
    ['logs?scorerId=a', /logs have no field scorerId/],
    ['logs?perPage=false', /perPage must be at most 1000/],
    ['logs/aggregates?aggregation=count', /kind must be metrics/],
    ['metrics/aggregates', /aggregation is required/],
    ['metrics/aggregates?percentile=NaN', /percentile must be a number/],
    ['scores/values?label=a', /field is required/],
  ])
    await assert.rejects(server.get(`/mastra/events/${path}`), cause);
  const traceIds = Array.from({ length: 1000 }, (_, n) => String(n + 1).padStart(32, '0'));
  assert.equal((await store.listMetrics({ filters: { traceIds } })).pagination.total, 0);
});

test("an agent's turn leaves logs, tokens with their cost, a score and feedback", async () => {
  const weather = createTool({
    id: 'weather',
    description: 'Temperature in a city',
    inputSchema: z.object({ city: z.string() }),
    execute: async ({ city }, { loggerVNext }) => {
      loggerVNext.warn('the forecast is old', { city });
      return { celsius: 4 };
    },
  });
  const scorer = createScorer({ id: 'kind', description: 'Always pleased' }).generateScore(() => 0.75);
  const agent = new Agent({
    id: 'assistant',
    name: 'Assistant',
    instructions: 'Be brief.',
    model: { ...model, provider: 'openai', modelId: 'gpt-4o' },
    tools: { weather },
    scorers: { scorer: { scorer, sampling: { type: 'ratio', rate: 1 } } },
  });
  const exporter = new MastraStorageExporter();
  const observability = new Observability({
    configs: { default: { serviceName: 'shop', exporters: [exporter] } },
  });
  const mastra = new Mastra({
    storage: newStore(),
    logger: false,
    agents: { agent },
    scorers: { scorer },
    observability,
  });
  const { traceId } = await agent.generate('What is the weather?');
  const filters = { traceId };
  const arrived = kind =>
    eventually(kind, async () => {
      await observability.flush();
      return (await list(store, kind, { filters }))[kind][0];
    });
  const score = await arrived('scores');
  await observability.addFeedback({
    traceId,
    feedback: { feedbackSource: 'user', feedbackType: 'rating', value: 5 },
  });
  const feedback = await arrived('feedback');
  await mastra.shutdown();
  assert.deepEqual([score.scorerId, score.score, score.serviceName], ['kind', 0.75, 'shop']);
  assert.deepEqual(
    [feedback.value, feedback.entityName, feedback.reviewStatus],
    [5, 'Assistant', 'needs-review'],
  );

  const [log] = (await store.listLogs({ filters: { traceId, level: 'warn' } })).logs;
  assert.deepEqual(
    [log.message, log.data, log.entityName],
    ['the forecast is old', { city: 'Oslo' }, 'weather'],
  );
  const { logs } = await server.get(`/logs?traceId=${traceId}&attr=city%3DOslo`);
  assert.deepEqual(
    logs.map(it => [it.body, it.service, it.spanId]),
    [[log.message, 'shop', log.spanId]],
  );

  const [name, tokens] = ['mastra_model_total_input_tokens', 2 * USAGE.inputTokens];
  const question = { name: [name], aggregation: 'sum', groupBy: ['entityName', 'provider'] };
  const [group, ...others] = (await store.getMetricBreakdown(question)).groups;
  assert.deepEqual(
    [group.dimensions, group.value, others],
    [{ entityName: 'Assistant', provider: 'openai' }, tokens, []],
  );
  assert.ok(group.estimatedCost > 0 && group.costUnit === 'USD');
  const { series } = await server.get(`/metrics/${name}?groupBy=none`);
  assert.equal(
    series[0].points.reduce((sum, point) => sum + point.increase, 0),
    tokens,
  );

  const page = await readFile(new URL('../../../docs/mastra-events.md', import.meta.url), 'utf8');
  const [costs, opinions] = [...page.matchAll(/```sql\n(.*?)```/gs)].map(match => match[1]);
  const [[agentName, inputTokens, cost]] = await server.sql(costs);
  assert.deepEqual([agentName, inputTokens], ['Assistant', tokens]);
  assert.ok(Math.abs(cost / group.estimatedCost - 1) < 1e-9);
  assert.deepEqual(await server.sql(opinions), [[traceId, 'kind', 0.75, 5]]);

  await store.batchDeleteTraces({ traceIds: [traceId] });
  const { metrics } = await server.get('/metrics');
  assert.deepEqual(
    metrics.filter(metric => metric.name === name),
    [],
  );
  for (const from of [`metrics WHERE name = '${name}'`, 'score_events', 'feedback'])
    assert.deepEqual(await server.sql(`SELECT 1 FROM ${from}`), []);
});

test('prune() deletes the oldest events, and keeps to its limits', async () => {
  for (const kind of KINDS) {
    const times = [at(2), at(1), at(2), new Date()];
    await SAVE[kind](
      store,
      times.map((timestamp, n) => event(kind, n, { timestamp })),
    );
  }
  const retention = { observability: Object.fromEntries(KINDS.map(kind => [kind, { maxAge: '1d' }])) };
  for (const [maxRows, deleted, done, left] of [
    [2, 2, false, [3, 2]],
    [undefined, 1, true, [3]],
  ]) {
    const results = await newStore().prune({ retention, maxRows });
    for (const kind of KINDS) {
      assert.deepEqual(
        results.find(it => it.table === kind),
        { domain: 'observability', table: kind, deleted, done },
      );
      assert.deepEqual(
        (await list(store, kind, {}))[kind].map(idOf),
        left.map(n => idOf(MAKE[kind](n))),
      );
    }
  }
});

// This comes last, because what it leaves is never cleared.
test("logs from other services are listed too, and outlast the deletion of Mastra's", async () => {
  const [traceId, spanId] = ['e5'.repeat(16), 'f6'.repeat(8)];
  const text = (key, stringValue) => ({ key, value: { stringValue } });
  const record = fields => ({ timeUnixNano: `${at(5).getTime()}999999`, traceId, spanId, ...fields });
  const logRecords = [
    record({ severityText: 'warning', body: { stringValue: 'slow' }, attributes: [text('table', 'orders')] }),
    record({ body: { intValue: 7 } }),
  ];
  const resource = {
    attributes: [text('service.name', 'billing'), text('deployment.environment.name', 'test')],
  };
  const point = { timeUnixNano: logRecords[0].timeUnixNano, asInt: 1 };
  const { deltaCursor } = await store.listLogs({ mode: 'delta' });
  for (const [signal, request] of Object.entries({
    logs: { resourceLogs: [{ resource, scopeLogs: [{ logRecords }] }] },
    metrics: {
      resourceMetrics: [{ scopeMetrics: [{ metrics: [{ name: 'queue', gauge: { dataPoints: [point] } }] }] }],
    },
  })) {
    const init = {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(request),
    };
    assert.ok((await fetch(`${server.url}/v1/${signal}`, init)).ok);
  }
  for (const kind of ['logs', 'metrics']) await SAVE[kind](store, [event(kind, 1, { traceId })]);
  assert.equal((await store.listLogs({ filters: { traceId } })).pagination.total, 3);
  assert.deepEqual(await store.getMetricNames({}), { names: ['tokens'] });
  await store.dangerouslyClearAll();

  const first = await store.listLogs({ mode: 'delta', after: deltaCursor, limit: 1 });
  const second = await store.listLogs({ mode: 'delta', after: first.deltaCursor });
  const shown = [...first.logs, ...second.logs].map(log => [log.level, log.message, log.data, log.timestamp]);
  assert.deepEqual(shown, [
    ['warn', 'slow', { table: 'orders' }, at(5)],
    ['info', '7', null, at(5)],
  ]);
  const filters = {
    traceId,
    spanId,
    serviceName: 'billing',
    environment: 'test',
    level: 'warn',
    timestamp: { end: at(5) },
  };
  assert.deepEqual((await store.listLogs({ filters })).logs, first.logs);
  assert.equal((await server.get(`/mastra/events/logs?logId=${first.logs[0].logId}`)).events.length, 1);
  assert.deepEqual(
    (await server.get('/metrics')).metrics.map(metric => metric.name),
    ['queue'],
  );
});
