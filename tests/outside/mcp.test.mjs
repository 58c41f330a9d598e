// The MCP server, through the protocol's own TypeScript client.

import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';

import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';

import { serve } from './support/spanhouse.mjs';
import { ORIGIN, send, spanId, traceId, write } from './support/spans.mjs';

const MAX_REPLY_BYTES = 24_500;
const PROMPT = Array.from({ length: 9000 }, (_, at) => `wörd${at}`).join(' ');

let server, client;

async function connect(to, { token, mode = 'legacy' } = {}) {
  const requestInit = { headers: token ? { authorization: `Bearer ${token}` } : {} };
  const made = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode } });
  await made.connect(new StreamableHTTPClientTransport(new URL('/mcp', to.endpoints.api), { requestInit }));
  return made;
}

async function call(name, args = {}, { by = client, fails = false } = {}) {
  const { content: [{ text }], isError } = await by.callTool({ name, arguments: args });
  assert.equal(Boolean(isError), fails, text);
  assert.ok(Buffer.byteLength(text) <= MAX_REPLY_BYTES, `${name} gave ${text.length} characters`);
  return text;
}

const json = async (...args) => JSON.parse((await call(...args)).split('\n')[0]);

/** Follows the marks of a text from `offset` to its end. */
async function readOn(name, args, offset) {
  const text = await call(name, { ...args, offset });
  const mark = /\[cut: \d+ more characters; offset=(\d+)\]/.exec(text);
  return mark ? text.slice(0, mark.index) + (await readOn(name, args, Number(mark[1]))) : text;
}

before(async () => {
  server = await serve();
  // Version 2 queries in a loop, and then fails.
  for (let trace = 1; trace <= 20; trace++) {
    const isNew = trace > 14;
    const shared = { service: 'web', resource: { 'service.version': isNew ? '2' : '1' } };
    const queries = Array.from({ length: isNew ? 12 : 1 }, (_, at) => ({ ...shared, id: at + 2, parent: 1, name: 'SELECT', start: trace + at }));
    const root = { ...shared, id: 1, name: 'GET /cart', start: trace, end: trace + (isNew ? 900 : 20), error: isNew ? 'timed out' : undefined };
    await send(server, trace, [root, ...queries]);
  }
  const attributes = {
    'gen_ai.request.model': 'large',
    'gen_ai.usage.input_tokens': 70,
    'gen_ai.usage.output_tokens': 7,
    'gen_ai.usage.cost': 1.5,
    'gen_ai.conversation.id': 'a/b',
    'my/prompt': PROMPT,
  };
  await send(server, 30, [{ id: 1, service: 'agent', name: 'chat', attributes }]);
  client = await connect(server);
});

after(async () => {
  await client?.close();
  await server?.stop();
});

test('clients of the oldest and the newest style get the same read-only tools', async () => {
  const modern = await connect(server, { mode: { pin: '2026-07-28' } });
  assert.deepEqual([client.getProtocolEra(), modern.getProtocolEra()], ['legacy', 'modern']);
  const { tools } = await client.listTools();
  assert.deepEqual((await modern.listTools()).tools, tools);
  for (const tool of tools) {
    assert.equal(tool.annotations.readOnlyHint, true);
    for (const { type } of Object.values(tool.inputSchema.properties)) assert.equal(typeof type, 'string');
  }
  const { properties } = tools.find(tool => tool.name === 'search_traces').inputSchema;
  assert.deepEqual([properties.service.type, properties.attr.type, properties.limit.type], ['string', 'array', 'integer']);
  assert.match(client.getInstructions(), /search_traces/);
  assert.equal((await json('search_traces', { limit: 2 }, { by: modern })).traces.length, 2);
  await modern.close();
});

test('an agent gets from a symptom to its cause', async () => {
  const { groups } = await json('get_statistics', { name: 'GET /cart', groupBy: ['attr:service.version'] });
  assert.deepEqual(groups.map(group => [group.attributes['service.version'], group.errorCount]), [['1', 0], ['2', 6]]);
  const { values: [cause] } = await json('compare_spans', { name: 'GET /cart' });
  assert.deepEqual([cause.key, cause.value], ['service.version', '2']);
  const { traces: [failed] } = await json('search_traces', { status: 'error', attr: ['service.version=2'], from: '1h' });
  assert.equal(failed.traceId, traceId(20));

  const outline = await call('get_trace', { traceId: failed.traceId });
  assert.match(outline, new RegExp(`^Failed: ${spanId(1)} web: GET /cart \\| ERROR timed out$`, 'm'));
  assert.match(outline, /^Repeated: web: SELECT, 12 times, 120 ms in all$/m);
  assert.match(outline, new RegExp(`^${spanId(3)} \\| \\+1.00 ms \\| 10.0 ms \\| \\.web: SELECT$`, 'm'));
  assert.equal((await json('get_span', { traceId: failed.traceId, spanId: spanId(1) })).statusMessage, 'timed out');
  const { changes } = await json('diff_traces', { traceId: traceId(1), otherId: failed.traceId });
  assert.deepEqual(changes.map(it => [it.change, it.after.count]), [['changed', 1], ['added', 11]]);

  assert.deepEqual((await json('list_attributes', { contains: 'version' })).attributes.map(it => it.key), ['service.version']);
  assert.deepEqual((await json('list_attribute_values', { key: 'service.name' })).values.map(it => it.value), ['web', 'agent']);
  assert.deepEqual(await json('search_traces', { service: 'nobody' }), { traces: [] });
});

test('TraceQL goes to each tool that filters, and its manual is one call away', async () => {
  const query = '{ name = "SELECT" } | count() > 10';
  assert.equal((await json('search_traces', { query, orderBy: 'duration' })).traces.length, 6);
  assert.equal((await json('get_statistics', { query })).total.spanCount, 72);
  assert.deepEqual((await json('list_attribute_values', { key: 'service.version', query })).values.map(it => it.value), ['2']);
  const { values } = await json('compare_spans', { name: 'SELECT', query: '{ status = error } > {}' });
  assert.deepEqual(values.map(it => it.value), ['2']);
  const { series } = await json('query_metrics', { query: '{ status = error } | count_over_time() by (resource.service.version)' });
  assert.deepEqual(series.map(it => [it.labels['resource.service.version'], it.points[0].value]), [['2', 6]]);
  assert.match(await call('search_traces', { query: '{ status = "error" }' }, { fails: true }), /line 1, column 12/);
  assert.match(await call('read_traceql_manual'), /^# TraceQL[^]*trace:cost/);
});

test('logs, cost, scores, a conversation and a workflow run are there too', async () => {
  const record = { timeUnixNano: `${ORIGIN}000000`, traceId: traceId(20), severityText: 'ERROR', body: { stringValue: 'pool is empty' } };
  await write(server, 'POST', '/v1/logs', { resourceLogs: [{ scopeLogs: [{ logRecords: [record] }] }] });
  const { logs } = await json('search_logs', { traceId: traceId(20) });
  assert.deepEqual(logs.map(log => [log.body, log.severity, log.resource]), [['pool is empty', 'error', undefined]]);
  assert.equal((await json('get_usage', { groupBy: ['thread'] })).groups[0].cost, 1.5);

  await write(server, 'PUT', '/api/v1/scores/s1', { scorerId: 'tone', runId: 'r0', score: 0.25, reason: 'curt', traceId: traceId(30) });
  const outline = await call('get_trace', { traceId: traceId(30) });
  assert.match(outline, /^Model calls: 1, 70 tokens in, 7 out, \$1.50\nScore tone: 0.25 curt$/m);

  const message = (id, role) => ({ id, role, threadId: 'a/b', resourceId: 'ann', content: { content: id } });
  await write(server, 'POST', '/api/v1/messages', { messages: [message('hello', 'user'), message('bye', 'assistant')] });
  const conversation = await json('get_conversation', { threadId: 'a/b' });
  assert.deepEqual(conversation.messages.map(it => it.content.content), ['bye', 'hello']);
  assert.deepEqual([conversation.traces.traces[0].traceId, conversation.usage.total.cost], [traceId(30), 1.5]);

  const snapshot = { status: 'failed', context: { charge: { status: 'failed', error: 'declined' } } };
  await write(server, 'PUT', '/api/v1/workflows/refund/runs/r1', { snapshot });
  assert.deepEqual((await json('list_workflow_runs', { status: 'failed' })).runs.map(run => run.runId), ['r1']);
  assert.deepEqual((await json('get_workflow_run', { runId: 'r1' })).snapshot, snapshot);
});

test('what is cut can be read to its end by following the marks', async () => {
  const span = { traceId: traceId(30), spanId: spanId(1) };
  const cut = (await json('get_span', span)).attributes['my/prompt'];
  const mark = /\[cut: \d+ more characters; pointer=(\S+) offset=(\d+)\]$/.exec(cut);
  assert.equal(cut.slice(0, mark.index) + (await readOn('get_span', { ...span, pointer: mark[1] }, Number(mark[2]))), PROMPT);

  await send(server, 31, Array.from({ length: 1200 }, (_, at) => ({ id: at + 1, parent: at && 1, service: 'batch', attributes: { item: `item ${at}` } })));
  const outline = await readOn('get_trace', { traceId: traceId(31) }, 0);
  assert.equal(outline.match(/^[0-9a-f]{16} \|.*batch: span \d+$/gm).length, 1200);
  assert.match(await call('get_trace', { traceId: traceId(31), limit: 5 }), /\[cut: .*cursor=\S+\]/);

  const all = { key: 'item', perPage: 1200 };
  const { values } = await json('list_attribute_values', all);
  const offset = Number(/pointer=\/values offset=(\d+)\]$/.exec(values.at(-1))[1]);
  const [next] = await json('list_attribute_values', { ...all, pointer: '/values', offset });
  assert.deepEqual(next, (await server.json('/api/v1/attributes/item/values')).values[values.length - 1]);
});

test('a mistake is an answer that says how to mend it', async () => {
  const refused = (...args) => call(...args, { fails: true });
  assert.match(await refused('search_traces', { servce: 'web' }), /^servce: .* takes .*service/);
  assert.match(await refused('search_traces', { status: 'bad' }), /^status: must be one of/);
  assert.match(await refused('get_trace', {}), /^traceId: is required/);
  assert.match(await refused('get_trace', { traceId: traceId(99) }), /no trace has the id/);
  assert.match(await refused('get_span', { traceId: traceId(1), spanId: spanId(99) }), /no such span/);
  assert.match(await refused('get_usage', { pointer: '/nothing' }), /^pointer:/);
  await assert.rejects(client.callTool({ name: 'delete_trace', arguments: {} }), /no tool has this name/);
});

test('it needs a token that may read, and answers no other site', async t => {
  const tokens = { SPANHOUSE_READ_TOKEN: 'for-reading', SPANHOUSE_INGEST_TOKEN: 'for-sending' };
  const guarded = await serve(tokens);
  t.after(() => guarded.stop());
  const status = async (to, headers, method = 'POST') => (await fetch(`${to.endpoints.api}/mcp`, { method, headers })).status;
  assert.equal(await status(guarded, {}), 401);
  assert.equal(await status(guarded, { authorization: 'Bearer for-sending' }), 403);
  assert.equal(await status(server, { origin: 'http://other.test' }), 403);
  assert.equal(await status(server, {}, 'GET'), 405);
  const reader = await connect(guarded, { token: 'for-reading' });
  assert.deepEqual(await json('search_traces', {}, { by: reader }), { traces: [] });
  await reader.close();
});
