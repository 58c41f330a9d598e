// Mastra's queries and aggregates, planned by its own planners, against a naive reading of the same records.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import * as core from '@mastra/core/storage';
import { SpanhouseObservability } from 'spanhouse-mastra';
import { fieldOf, meets, RANGE, sorted, TRACES, time } from './support/sample-traces.mjs';
import { Server } from './support/server.mjs';

let server;
let store;
before(async () => {
  server = await Server.start();
  store = new SpanhouseObservability({ url: server.url });
  const all = name => TRACES.flatMap(trace => trace[name]);
  // Each span is first saved with other values, and each metric twice.
  await store.batchCreateSpans({
    records: all('spans').map(span => ({ ...span, endedAt: null, entityName: 'Replaced' })),
  });
  await store.batchCreateSpans({ records: all('spans') });
  for (const _ of [1, 2]) await store.batchCreateMetrics({ metrics: all('metrics') });
  await store.batchCreateScores({ scores: all('scores') });
  await store.batchCreateFeedback({ feedbacks: all('feedback') });
});
after(() => server.stop());

const is = (path, op, literal) => ({ op, left: { path }, right: { literal } });
const has = path => ({ op: 'exists', path });
const inRange = span => span.endedAt && span.startedAt < time(3600);
const FINISHED = TRACES.filter(({ root }) => inRange(root));
const OPTIONS = {
  allowTokenSearch: true,
  allowSpanDurationOrdering: true,
  allowSpanModelProviderOrdering: true,
};
const planTraces = (request, options) =>
  core.planTraceQuery(core.parseTraceQueryRequest({ timeRange: RANGE, ...request }), {
    ...OPTIONS,
    ...options,
  });
const queryTraces = async (...asked) =>
  core.traceQueryResponseSchema.parse(await store.queryTraces(planTraces(...asked)));
const ids = records => records.map(record => record.traceId);

/** Follows the cursors to the end. */
async function everyPage(name, ask) {
  const found = [];
  for (let after; after !== null; ) {
    const answer = await ask({ limit: 9, after });
    found.push(...answer[name]);
    after = answer.page.next;
  }
  return found;
}

const PREDICATES = [
  is('entityName', 'ne', '陳'),
  is('traceId', 'eq', TRACES[3].root.traceId),
  { op: 'notIn', value: { path: 'threadId' }, set: ['t1', 'thread/3'] },
  { op: 'or', args: [is('durationMs', 'gt', 2000), { op: 'not', arg: is('timeToFirstTokenMs', 'lte', 40) }] },
  {
    op: 'and',
    args: [is('status', 'eq', 'success'), is('endedAt', 'lt', time(2000).toISOString()), has('outcome')],
  },
  is('metadata.tier', 'eq', 'gold'),
  { op: 'notExists', path: 'metadata.tier' },
  { op: 'notIncludes', path: 'tags', value: 'blue' },
  { op: 'notExists', path: 'tags' },
  { spans: { some: { op: 'and', args: [is('spanType', 'eq', 'tool_call'), has('error')] } } },
  { spans: { none: is('model', 'eq', 'large') } },
  { spans: { some: is('name', 'matches', 'CAFE\u0301') } },
  { spans: { some: is('input', 'hasAllTokens', 'order my') } },
  { scores: { some: { op: 'and', args: [is('scorerId', 'eq', 'tone'), is('score', 'lt', 0.5)] } } },
  { scores: { none: has('spanId') } },
  { feedback: { some: is('value', 'gte', 5) } },
  { feedback: { some: is('value', 'eq', '5') } },
  { feedback: { some: is('comment', 'matches', 'incorrect') } },
];

test('each kind of predicate finds the traces that meet it', async () => {
  for (const where of PREDICATES) {
    const plan = planTraces({ where });
    const roots = FINISHED.filter(trace => meets(trace.root, plan.where, trace)).map(trace => trace.root);
    assert.ok(
      roots.length > 0 && roots.length < FINISHED.length,
      `${JSON.stringify(where)} tells nothing apart`,
    );
    const { traces } = await queryTraces({ where });
    assert.deepEqual(ids(traces), ids(sorted(roots, plan.orderBy, ['traceId'])), JSON.stringify(where));
  }
  assert.deepEqual((await queryTraces({ where: is('entityName', 'eq', 'Replaced') })).traces, []);
});

test('traces come in pages, by cursor or by number, and within a tenant', async () => {
  const roots = FINISHED.map(trace => trace.root);
  for (const order of [
    { field: 'endedAt', direction: 'asc' },
    { field: 'timeToFirstTokenMs', direction: 'desc' },
  ]) {
    const found = await everyPage('traces', page => queryTraces({ orderBy: [order], page }));
    assert.deepEqual(ids(found), ids(sorted(roots, order, ['traceId'])));
  }
  const scope = { organizationId: 'acme' };
  const own = sorted(
    roots.filter(root => root.organizationId === 'acme'),
    { field: 'startedAt', direction: 'desc' },
    ['traceId'],
  );
  const { traces, pagination } = await queryTraces({ pagination: { page: 1, perPage: 3 } }, { scope });
  assert.deepEqual(ids(traces), ids(own.slice(3, 6)));
  assert.deepEqual(pagination, { total: own.length, page: 1, perPage: 3, hasMore: true });
  assert.equal(traces[0].inputPreview, core.buildPreview(own[3].input));
  assert.deepEqual(traces[0].metadata, own[3].metadata);
});

test('spans come in every order', async () => {
  const where = is('spanType', 'eq', 'model_generation');
  const calls = TRACES.map(trace => trace.spans[1]).filter(inRange);
  for (const order of [
    { field: 'model', direction: 'desc' },
    { field: 'durationMs', direction: 'asc' },
  ]) {
    const ask = async page =>
      core.spanQueryResponseSchema.parse(
        await store.querySpans(
          core.planSpanQuery({ timeRange: RANGE, where, orderBy: [order], page }, OPTIONS),
        ),
      );
    const expected = sorted(calls, order, ['organizationId', 'resourceId', 'traceId']);
    assert.deepEqual(
      (await everyPage('spans', ask)).map(span => span.spanId),
      expected.map(span => span.spanId),
    );
  }
});

test('threads are found by their traces, and listed with their whole history', async () => {
  const where = {
    op: 'and',
    args: [
      { traces: { some: is('status', 'eq', 'error') } },
      { traces: { none: is('traceId', 'eq', FINISHED.find(it => it.root.threadId).root.traceId) } },
    ],
  };
  const plan = core.planThreadQuery(core.parseQueryThreadsInput({ traces: { timeRange: RANGE }, where }));
  const byThread = Map.groupBy(
    FINISHED.map(trace => trace.root).filter(root => root.threadId),
    root => root.threadId,
  );
  const wanted = [...byThread].filter(([, traces]) => meets({}, plan.where, { traces })).map(([id]) => id);
  assert.ok(wanted.length > 0 && wanted.length < byThread.size);
  assert.deepEqual(
    (await store.queryThreads(plan)).threads.map(it => it.threadId),
    wanted.sort(),
  );
  assert.equal((await queryTraces({ group: { by: ['threadId'] } })).groups.length, byThread.size);

  const ended = TRACES.map(trace => trace.root).filter(root => root.endedAt && root.threadId);
  const threads = [...Map.groupBy(ended, root => `${root.organizationId} ${root.threadId}`).values()]
    .filter(roots => roots.some(inRange) && roots.length > 1)
    .map(roots => ({
      organizationId: roots[0].organizationId,
      threadId: roots[0].threadId,
      resourceId: roots[0].resourceId,
      firstTraceId: roots[0].traceId,
      lastTraceId: roots.at(-1).traceId,
      endedAt: new Date(Math.max(...roots.map(root => root.endedAt))).toISOString(),
      traceCount: roots.length,
    }));
  const ask = async page => {
    const request = {
      timeRange: { traces: RANGE },
      where: is('traceCount', 'gt', 1),
      page: { ...page, limit: 4 },
    };
    return core.threadQueryResponseSchema.parse(await store.queryThreads(core.planThreadRowsQuery(request)));
  };
  const rows = (await everyPage('threads', ask)).map(row =>
    Object.fromEntries(Object.keys(threads[0]).map(name => [name, row[name]])),
  );
  assert.deepEqual(
    rows,
    sorted(threads, { field: 'endedAt', direction: 'desc' }, ['organizationId', 'threadId']),
  );
});

const sum = numbers => numbers.reduce((total, number) => total + number, 0);

test('aggregates count each trace and metric once, and say how much of the cost is known', async () => {
  const measures = [
    'count',
    'errorCount',
    'duration.max',
    'timeToFirstToken.count',
    'tokens.total.sum',
    'cost.sum',
    'countDistinct.threadId',
  ];
  const aggregate = async request => {
    const plan = core.planTraceAggregate(
      core.parseTraceAggregateRequest({ timeRange: RANGE, measures, ...request }),
    );
    return core.traceAggregateResponseSchema.parse(await store.aggregateTraces(plan));
  };
  const measured = traces => {
    const [roots, used] = [traces.map(it => it.root), traces.filter(it => it.metrics.length > 0)];
    const priced = used.filter(it => it.metrics[0].costUnit);
    const values = [
      roots.length,
      roots.filter(root => root.error).length,
      Math.max(...roots.map(root => fieldOf(root, 'durationMs'))),
      roots.filter(root => root.timeToFirstTokenMs !== null).length,
      used.length ? sum(used.flatMap(it => it.metrics).map(metric => metric.value)) : null,
      priced.length ? priced.length * 0.75 : null,
      new Set(roots.map(root => root.threadId).filter(Boolean)).size,
    ];
    return {
      measures: Object.fromEntries(measures.map((name, index) => [name, values[index]])),
      cost: {
        coverage: used.length ? priced.length / used.length : null,
        unit: priced.length ? 'USD' : null,
      },
    };
  };
  assert.deepEqual(await aggregate({}), { rows: [measured(FINISHED)], truncated: false });
  assert.deepEqual((await aggregate({ where: is('name', 'eq', 'none') })).rows, []);

  const groups = Map.groupBy(FINISHED, trace => trace.root.entityName);
  const rows = ['陳', 'Beta', 'Alpha', null].flatMap(entityName =>
    [...Map.groupBy(groups.get(entityName), ({ root }) => root.startedAt - (root.startedAt % 900_000))].map(
      ([start, traces]) => ({
        dimensions: { entityName },
        bucket: new Date(start).toISOString(),
        ...measured(traces),
      }),
    ),
  );
  const series = {
    groupBy: ['entityName'],
    interval: '15m',
    orderBy: { field: 'entityName', direction: 'desc' },
  };
  assert.deepEqual(await aggregate(series), { rows, truncated: false });
  const most = Math.max(...[...groups.values()].map(traces => traces.length));
  const top = await aggregate({ groupBy: ['entityName'], having: is('cost.sum', 'gt', 0), limit: 1 });
  assert.deepEqual([top.rows[0].measures.count, top.truncated], [most, true]);
});

test('tokens belong to the span that reported them', async () => {
  const request = {
    timeRange: RANGE,
    groupBy: ['spanType'],
    measures: ['tokens.output.sum', 'duration.p50'],
    orderBy: { field: 'tokens.output.sum', direction: 'asc' },
  };
  const { rows } = await store.aggregateSpans(core.planSpanAggregate(request));
  const output = sum(
    TRACES.filter(trace => inRange(trace.spans[1])).map(trace => trace.metrics[1]?.value ?? 0),
  );
  assert.deepEqual(
    rows.map(row => [row.dimensions.spanType, row.measures['tokens.output.sum']]),
    [
      ['model_generation', output],
      ['agent_run', null],
      ['tool_call', null],
    ],
  );
  const durations = FINISHED.map(({ root }) => fieldOf(root, 'durationMs')).sort((a, b) => a - b);
  const middle = (durations.length - 1) / 2;
  assert.equal(
    rows[1].measures['duration.p50'],
    (durations[Math.floor(middle)] + durations[Math.ceil(middle)]) / 2,
  );
});

test('discovery offers the fields and values that are in use', async () => {
  const values = async (predicateScope, path, search) => {
    const plan = core.planTraceQueryValues(
      core.parseGetTraceQueryValuesArgs({ timeRange: RANGE, predicateScope, path, search }),
    );
    return (await store.getTraceQueryValues(plan)).values;
  };
  const count = wanted => FINISHED.filter(wanted).length;
  const gold = count(({ root }) => fieldOf(root, 'metadata.tier') === 'gold');
  assert.deepEqual(await values('trace', 'metadata.tier', 'OL'), [{ value: 'gold', count: gold }]);
  assert.deepEqual(
    await values('trace', 'tags'),
    ['red', 'blue'].map(value => ({ value, count: count(({ root }) => root.tags?.includes(value)) })),
  );
  assert.deepEqual(await values('spans', 'spanType', 'tool'), [
    { value: 'tool_call', count: FINISHED.length },
  ]);
  assert.deepEqual(await values('feedback', 'feedbackType'), [
    { value: 'rating', count: count(it => it.feedback.length) },
  ]);
  const plan = core.planTraceQueryObservedFields(
    core.parseGetTraceQueryFieldsArgs({ timeRange: RANGE, predicateScope: 'trace' }),
  );
  assert.deepEqual(
    (await store.getTraceQueryObservedFields(plan)).observedFields.map(it => [it.path, it.occurrences]),
    [
      ['metadata.cut', FINISHED.length],
      ['metadata.tier', count(({ root }) => fieldOf(root, 'metadata.tier'))],
    ],
  );
  await store.batchCreateLogs({
    logs: [
      {
        logId: 'l',
        timestamp: new Date(),
        level: 'info',
        message: 'hi',
        serviceName: 'worker',
        tags: ['late'],
      },
    ],
  });
  assert.deepEqual(await store.getEntityTypes({}), { entityTypes: ['agent', 'tool'] });
  assert.deepEqual(await store.getEntityNames({ entityType: 'agent' }), { names: ['Alpha', 'Beta', '陳'] });
  assert.deepEqual(await store.getServiceNames({}), { serviceNames: ['worker'] });
  assert.deepEqual(await store.getEnvironments({}), { environments: ['dev', 'prod'] });
  assert.deepEqual(await store.getTags({}), { tags: ['blue', 'late', 'red'] });
});

test('polls give each new trace once, also where one batch spans several answers', async () => {
  const cursors = {
    query: (await queryTraces({ pagination: { page: 0, perPage: 1 } })).deltaCursor,
    list: (await store.listTraces({ mode: 'delta' })).deltaCursor,
  };
  const records = ['c', 'a', 'not hex', 'b', 'd'].map(id => ({
    ...FINISHED[0].root,
    traceId: id.length === 1 ? id.repeat(32) : id,
  }));
  await store.batchCreateSpans({ records });
  const polls = {
    query: after => queryTraces({ mode: 'delta', after, limit: 2 }),
    list: after => store.listTraces({ mode: 'delta', after, limit: 2 }),
  };
  for (const [name, poll] of Object.entries(polls)) {
    const [seen, more] = [[], []];
    for (let count = 0; count < 4; count++) {
      const answer = await poll(cursors[name]);
      seen.push(...ids(answer.traces ?? answer.spans));
      more.push(answer.delta.hasMore);
      cursors[name] = answer.deltaCursor;
    }
    assert.deepEqual([seen.sort(), more], [ids(records).sort(), [true, true, false, false]], name);
  }
  await assert.rejects(polls.list('yesterday'), /cursor of an earlier answer/);
  await store.batchDeleteTraces({ traceIds: ids(records) });
});

test('a trace has the spans that other services sent over OTLP, after its own', async () => {
  const { traceId, spanId } = TRACES[1].spans[2];
  const nanos = seconds => `${time(seconds).getTime()}000000`;
  const attributes = [{ key: 'http.response.status_code', value: { intValue: 502 } }];
  const remote = {
    traceId,
    spanId: 'f'.repeat(16),
    parentSpanId: spanId,
    name: 'GET /stock',
    attributes,
    status: { code: 2, message: 'No stock' },
  };
  const spans = [remote, { traceId, spanId, name: 'a poorer copy' }].map(span => ({
    ...span,
    startTimeUnixNano: nanos(-1),
    endTimeUnixNano: nanos(3),
  }));
  const resource = { attributes: [{ key: 'service.name', value: { stringValue: 'stock' } }] };
  const body = JSON.stringify({ resourceSpans: [{ resource, scopeSpans: [{ spans }] }] });
  await fetch(`${server.endpoints.otlpHttp}/v1/traces`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body,
  });
  const trace = core.getTraceResponseSchema.parse(await store.getTrace({ traceId }));
  assert.deepEqual(
    trace.spans.map(span => span.name),
    [...TRACES[1].spans.map(span => span.name), 'GET /stock'],
  );
  const { span } = await store.getSpan({ traceId, spanId: remote.spanId });
  assert.deepEqual(
    [span.parentSpanId, span.serviceName, span.error, span.attributes, span.endedAt],
    [spanId, 'stock', { message: 'No stock' }, { 'http.response.status_code': 502 }, time(3)],
  );
  assert.equal((await store.getStructure({ traceId })).spans.length, 4);
});

test('a question that the server cannot read is refused with its place', async () => {
  const refusal = async question => {
    const body = JSON.stringify({ select: { of: 'traces' }, limit: 1, ...question });
    const { status, detail } = await (
      await fetch(`${server.url}/api/v1/mastra/span-search`, { method: 'POST', body })
    ).json();
    return `${status} ${detail}`;
  };
  const where = (field, operator, value) => ({
    select: { of: 'traces', where: { type: 'test', field, operator, value } },
  });
  assert.match(await refusal(where('1; DROP', 'eq', 'x')), /^400 .*1; DROP is not a field/);
  assert.match(await refusal(where('startedAt', 'eq', 'noon')), /^400 .*startedAt does not take/);
  assert.match(await refusal({ limit: 1001 }), /^400 limit/);
  assert.match(await refusal({ select: { of: 'traces', form: 'x' } }), /^400 select.form/);
});

test('deletes keep to a tenant, and pruning to traces that are old in all their spans', async () => {
  const [own, other] = ['acme', "o'brien"].map(
    id => FINISHED.find(({ root }) => root.organizationId === id).root,
  );
  await store.batchDeleteTraces({ traceIds: ids([own, other]), organizationId: 'acme' });
  assert.equal(await store.getTrace(own), null);
  await store.createSpan({
    span: {
      ...other,
      spanId: 'e'.repeat(16),
      parentSpanId: other.spanId,
      organizationId: 'acme',
      startedAt: new Date(),
      endedAt: new Date(),
    },
  });
  await assert.rejects(
    store.batchDeleteTraces({ traceIds: [other.traceId], organizationId: 'acme' }),
    /spans of others/,
  );

  const policies = { spans: { maxAge: '1h' } };
  const result = (deleted, done) => [{ domain: 'observability', table: 'spans', deleted, done }];
  assert.deepEqual(await store.prune(policies, { maxRows: 6 }), result(6, false));
  assert.deepEqual(await store.prune(policies), result((TRACES.length - 2) * 3 - 6, true));
  assert.deepEqual(ids((await store.listTraces()).spans), [other.traceId]);
});
