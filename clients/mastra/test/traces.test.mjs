// Mastra's spans among all others: nothing lost, seen by search and SQL, and each once with two exporters.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { buildCreateSpanRecord } from '@mastra/core/storage';
import { MastraStorageExporter } from '@mastra/observability';
import { OtelExporter } from '@mastra/otel-exporter';
import { SpanhouseStore } from 'spanhouse-mastra';
import { chat, createApp, USER } from './app/app.mjs';
import { USAGE } from './app/model.mjs';
import { eventually, Server } from './support/server.mjs';

let server;
let store;
before(async () => {
  server = await Server.start();
  store = newStore().stores.observability;
});
after(() => server.stop());

const newStore = () => new SpanhouseStore({ id: 'test', url: server.url });
const plain = value => JSON.parse(JSON.stringify(value));
const span = (traceId, spanId, fields) => ({
  traceId,
  spanId,
  name: 'span',
  spanType: 'generic',
  isEvent: false,
  startedAt: new Date(1e12),
  endedAt: new Date(1e12 + 5),
  ...fields,
});

function assertKept(stored, sent) {
  for (const [name, value] of Object.entries(sent)) {
    assert.equal(JSON.stringify(stored[name] ?? null), JSON.stringify(value ?? null), name);
  }
}

/** Runs one turn with a tool call. Its exporters are flushed in the order given. */
async function tracedTurn(thread, exporters) {
  const ended = [];
  const witness = {
    name: 'witness',
    exportTracingEvent: async ({ type, exportedSpan }) => type === 'span_ended' && ended.push(exportedSpan),
    flush: async () => {},
    shutdown: async () => {},
  };
  const app = createApp(newStore(), [witness, ...exporters]);
  const { traceId } = await app.agent.generate('What is the weather?', chat(thread));
  await eventually('the live scorer', () => ended.some(span => span.type === 'scorer_run'));
  for (const exporter of exporters) await exporter.flush();
  await app.mastra.shutdown();
  return { traceId, sent: ended.filter(span => span.traceId === traceId).map(buildCreateSpanRecord) };
}

const otlpExporter = () =>
  new OtelExporter({
    provider: { custom: { endpoint: `${server.endpoints.otlpHttp}/v1/traces`, protocol: 'http/json' } },
    signals: { logs: false },
  });

async function assertUsage(traceId, thread) {
  const usage = await server.sql(`
    SELECT operation, provider, model, agent, thread_id, user_id, input_tokens, output_tokens, cache_read_tokens, reasoning_tokens
    FROM model_usage WHERE trace_id = '${traceId}'`);
  const tokens = [USAGE.inputTokens, USAGE.outputTokens, USAGE.cachedInputTokens, USAGE.reasoningTokens];
  const call = ['chat', 'mock-provider', 'mock-model', 'Assistant', thread, USER, ...tokens];
  assert.deepEqual(
    usage.map(row => row.with(2, row[2].replace('-001', ''))),
    [call, call],
  );

  const threadId = encodeURIComponent(thread);
  const sums = [2 * USAGE.inputTokens, 2 * USAGE.outputTokens];
  const { total } = await server.get(`/usage?threadId=${threadId}&agent=Assistant`);
  assert.deepEqual([total.callCount, total.inputTokens, total.outputTokens], [2, ...sums]);
  for (const search of [`threadId=${threadId}&q=oslo`, `attr=mastra.metadata.threadId=${threadId}`]) {
    const { traces } = await server.get(`/traces?${search}&service=sample-app`);
    const found = traces.filter(trace => trace.traceId === traceId);
    assert.deepEqual(
      found.map(trace => [trace.inputTokens, trace.outputTokens]),
      [sums],
      search,
    );
  }
}

test('the OTLP exporter alone gives the usage that the adapter must match', async () => {
  const { traceId } = await tracedTurn('otlp', [otlpExporter()]);
  const { spans } = await server.get(`/traces/${traceId}`);
  assert.ok(spans.length > 10);
  await assertUsage(traceId, 'otlp');
  assert.equal((await store.getTrace({ traceId })).spans.length, spans.length);
});

for (const [name, exporters] of Object.entries({
  'the adapter, then OTLP': () => [new MastraStorageExporter(), otlpExporter()],
  'OTLP, then the adapter': () => [otlpExporter(), new MastraStorageExporter()],
  'the adapter, as spans start and end': () => [new MastraStorageExporter({ strategy: 'event-sourced' })],
  'the adapter, with updates': () => [new MastraStorageExporter({ strategy: 'batch-with-updates' })],
})) {
  test(`a turn sent through ${name} has each span once, with all its fields`, async () => {
    const { traceId, sent } = await tracedTurn(name, exporters());
    const { spans } = await store.getTrace({ traceId });
    assert.ok(sent.length > 10);
    assert.equal(spans.length, sent.length);
    for (const { inputPreview, outputPreview, errorPreview, ...record } of sent) {
      assertKept(
        spans.find(span => span.spanId === record.spanId),
        record,
      );
    }
    assert.equal((await server.get(`/traces/${traceId}`)).spans.length, sent.length);
    const copies = await server.sql(
      `SELECT scope_name, service, toUInt32(count()) FROM spans WHERE trace_id = '${traceId}' GROUP BY ALL`,
    );
    assert.deepEqual(copies, [['mastra', 'sample-app', sent.length]]);
    assert.deepEqual(
      await server.sql(`SELECT tool FROM spans WHERE trace_id = '${traceId}' AND tool != ''`),
      [['weather']],
    );
    await assertUsage(traceId, name);
  });
}

test('awkward values come back as they were sent', async () => {
  const half = 'half \ud83d \u0000';
  const records = [
    span('odd', 'A1B2C3D4E5F60718', {
      name: half,
      entityName: half,
      input: half,
      output: { z: 1, a: [half] },
      metadata: { [half]: half },
    }),
    span('odd', 'backwards', {
      parentSpanId: 'A1B2C3D4E5F60718',
      endedAt: new Date(5),
      userId: '',
      input: '{"looks":"like JSON"}',
    }),
    span('odd', 'event', {
      parentSpanId: '0000000000000000',
      isEvent: true,
      endedAt: null,
      output: 0,
      error: 'text',
    }),
    span('odd', 'running', {
      parentSpanId: 'event',
      name: '',
      endedAt: null,
      threadId: 7,
      fromTheFuture: { a: false },
    }),
    span('odd', 'epoch', {
      parentSpanId: 'event',
      startedAt: new Date(0),
      endedAt: new Date(0),
      links: [{ traceId: 't', spanId: 's' }, 3],
    }),
  ];
  await store.batchCreateSpans({ records });
  for (const record of records) assertKept((await store.getSpan(record)).span, record);
  assert.equal((await store.listTraces({ filters: { metadata: { [half]: half } } })).pagination.total, 1);
});

test('a span under a parent from outside Mastra is a root to Mastra, and a child to all others', async () => {
  const [traceId, parent] = ['ab'.repeat(16), 'cd'.repeat(8)];
  await store.createSpan({ span: span(traceId, 'ef'.repeat(8), { externalParentSpanId: parent }) });
  const { spans } = await store.listTraces({ filters: { traceId } });
  assert.deepEqual([spans[0].parentSpanId, spans[0].externalParentSpanId], [null, parent]);
  assert.equal((await server.get(`/traces/${traceId}`)).spans[0].parentSpanId, parent);
});

test('lists filter by the latest copy of a span, and a late start does not undo an end', async () => {
  const running = span('copies', 'root', { endedAt: null, metadata: { stage: 'early' } });
  const count = async filters =>
    (await store.listTraces({ filters: { traceId: 'copies', ...filters } })).pagination.total;
  const counts = () => Promise.all([{}, { status: 'running' }, { metadata: { stage: 'early' } }].map(count));
  await store.createSpan({ span: running });
  assert.deepEqual(await counts(), [1, 1, 1]);
  await store.createSpan({ span: span('copies', 'root', { metadata: { stage: 'late' } }) });
  assert.deepEqual(await counts(), [1, 0, 0]);
  await store.createSpan({ span: running });
  assert.deepEqual(await counts(), [1, 0, 0]);
});

test('updates of one span at the same time all apply', async () => {
  await store.createSpan({ span: span('updates', 'root') });
  const before = (await store.getRootSpan({ traceId: 'updates' })).span;
  const updates = { input: 1, output: 2, tags: ['a'], name: 'new', userId: 'u' };
  const update = entry =>
    store.updateSpan({ traceId: 'updates', spanId: 'root', updates: Object.fromEntries([entry]) });
  await Promise.all(Object.entries(updates).map(update));
  const { span: after } = await store.getRootSpan({ traceId: 'updates' });
  assert.deepEqual(plain(after), plain({ ...before, ...updates, updatedAt: after.updatedAt }));
  await assert.rejects(update(['startedAt', new Date()]), /spans\[0\]\.startedAt cannot be changed/);
  await assert.rejects(update(['parentSpanId', 'other']), /spans\[0\]\.parentSpanId cannot be added/);
});

test('a bad span is named, and nothing of its request is stored', async () => {
  for (const [name, value] of [
    ['traceId', ''],
    ['spanId', 3],
    ['name', null],
    ['startedAt', 'soon'],
    ['endedAt', new Date(-1)],
  ]) {
    const records = [span('refused', 'good'), span('refused', 'bad', { [name]: value })];
    await assert.rejects(store.batchCreateSpans({ records }), {
      details: { status: 400, field: `spans[1].${name}` },
    });
  }
  assert.equal(await store.getTrace({ traceId: 'refused' }), null);
});

test('a batch too large for one request is split', async t => {
  const small = await Server.start({ config: 'max_request_size = "5 MiB"' });
  t.after(() => small.stop());
  const { observability } = new SpanhouseStore({ id: 'test', url: small.url }).stores;
  const records = ['a', 'b', 'c'].map(id => span('large', id, { input: id.repeat(2e6) }));
  await observability.batchCreateSpans({ records });
  assert.equal((await observability.getStructure({ traceId: 'large' })).spans.length, 3);
});
