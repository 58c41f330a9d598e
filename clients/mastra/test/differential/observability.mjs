import { at } from './transcript.mjs';

const span = (traceId, spanId, seconds, fields) => ({
  traceId,
  spanId,
  name: spanId,
  spanType: 'agent_run',
  isEvent: false,
  parentSpanId: null,
  startedAt: at(seconds),
  endedAt: at(100 - seconds),
  ...fields,
});
const spanIds = spans => spans.map(span => span.spanId);
const pageOfIds = page => ({ ...page, spans: page.spans.map(span => [span.spanId, span.status]) });

const CONTEXT = {
  entityType: 'agent',
  entityId: 'assistant',
  entityName: 'Assistant',
  userId: 'u',
  organizationId: 'o',
  resourceId: 'r',
  runId: 'run',
  sessionId: 's',
  threadId: 't',
  requestId: 'q',
  environment: 'test',
  source: 'local',
  serviceName: 'app',
};

export async function observability({ observability: store }, seeWhole, refuse) {
  // libsql has no delta polling, and so no cursor for it.
  const withoutCursor = answer => (answer?.deltaCursor ? { ...answer, deltaCursor: null } : answer);
  const see = (step, answer, view) => seeWhole(step, answer.then(withoutCursor), view);
  const payloads = {
    input: [{ role: 'user', content: 'Hi' }],
    output: { text: 'Hello' },
    attributes: { a: 1 },
    requestContext: { b: 2 },
    links: [{ c: 3 }],
    metadata: { plan: 'pro', seats: 2 },
    scope: { core: '1' },
    tags: ['x', 'y'],
    inputPreview: 'Hi',
    outputPreview: 'Hello',
  };
  const child = { parentSpanId: 'a', spanType: 'tool_call' };
  await see('create', store.createSpan({ span: span('A', 'a', 1, { ...CONTEXT, ...payloads }) }));
  const records = [
    span('A', 'tool', 2, { ...child, error: { message: 'No' } }),
    span('A', 'step', 3, { parentSpanId: 'tool', spanType: 'model_step', endedAt: null }),
    span('B', 'b', 4, { spanType: 'workflow_run', endedAt: null, tags: ['x'], experimentId: 'trial' }),
    span('C', 'c', 500, { error: { message: 'No' }, endedAt: at(600) }),
  ];
  await see('create a batch', store.batchCreateSpans({ records }));
  await see('create none', store.batchCreateSpans({ records: [] }));

  for (const traceId of ['A', 'none']) {
    await see(`trace ${traceId}`, store.getTrace({ traceId }));
    await see(`root ${traceId}`, store.getRootSpan({ traceId }));
    await see(`span ${traceId}`, store.getSpan({ traceId, spanId: 'tool' }));
    await see(`branch ${traceId}`, store.getBranch({ traceId, spanId: 'a', depth: 1 }));
    await see(`structure ${traceId}`, store.getStructure({ traceId }), trace =>
      trace?.spans.map(({ metadata, tags, requestContext, ...light }) => light),
    );
  }
  await see('no such span', store.getSpan({ traceId: 'A', spanId: 'none' }));
  await see('payloads of a structure', store.getTraceLight({ traceId: 'A' }), ({ spans }) =>
    Object.keys(payloads).filter(name => spans[0][name]),
  );
  await refuse('some spans', store.getSpans({ traceId: 'A', spanIds: ['step', 'none', 'a'] }), found =>
    spanIds(found.spans),
  );

  await see('list', store.listTraces({}));
  await see('list lightly', store.listTracesLight({}));
  const filters = [
    ...Object.entries(CONTEXT).map(entry => Object.fromEntries([entry])),
    ...['success', 'error', 'running'].map(status => ({ status })),
    { spanType: 'workflow_run' },
    { threadId: '' },
    { startedAt: { start: at(1), end: at(4) } },
    { endedAt: { start: at(99) } },
    { endedAt: { end: at(99) } },
    { metadata: { plan: 'pro' } },
    { metadata: { core: '1' } },
    { scope: { core: '1' } },
    { tags: ['x'] },
    { tags: ['x', 'y'] },
    { hasChildError: true },
    { hasChildError: false },
  ];
  for (const args of [
    ...filters.map(filters => ({ filters })),
    ...[0, 1, 2].map(page => ({ pagination: { page, perPage: 2 } })),
    ...['startedAt', 'endedAt'].flatMap(field =>
      ['ASC', 'DESC'].map(direction => ({ orderBy: { field, direction } })),
    ),
  ]) {
    await see(`list ${JSON.stringify(args)}`, store.listTraces(args), pageOfIds);
  }
  for (const [step, filters] of Object.entries({
    'list after an exclusive start': { startedAt: { start: at(4), startExclusive: true } },
    'list by a number in the metadata': { metadata: { seats: 2 } },
    'list by experiment': { experimentId: 'trial' },
    'list by trace id': { traceId: 'B' },
  })) {
    await see(step, store.listTraces({ filters }), page => spanIds(page.spans));
  }
  await refuse('list too many', store.listTraces({ pagination: { page: 0, perPage: 101 } }));
  await see('list what is new', store.listTraces({ mode: 'delta' }), ({ spans }) =>
    spans.map(span => span.spanId),
  );
  const branches = [undefined, 'tool_call', 'model_step'].map(spanType =>
    store.listBranches({ filters: { spanType } }),
  );
  await refuse('list branches', Promise.all(branches), pages => pages.map(page => spanIds(page.branches)));

  const update = (traceId, spanId, updates) => ({ traceId, spanId, updates });
  await see(
    'update',
    store.updateSpan(
      update('A', 'a', { output: { text: 'Bye' }, input: undefined, metadata: { new: 1 }, scope: null }),
    ),
  );
  await see('update none', store.updateSpan(update('A', 'none', { name: 'x' })));
  await see(
    'update a batch',
    store.batchUpdateSpans({
      records: [update('B', 'b', { name: 'x' }), update('B', 'b', { endedAt: at(7) })],
    }),
  );
  const ends = [
    update('A', 'step', { endedAt: at(8) }),
    update('A', 'step', { name: 'late' }),
    update('B', 'b', { name: 'late' }),
  ];
  await see('update what still runs', store.batchUpdateUnendedSpans({ records: ends }));
  for (const traceId of ['A', 'B']) await see(`trace ${traceId} after updates`, store.getTrace({ traceId }));
  await store.updateSpan(update('B', 'b', { endedAt: null }));
  await see('end after it is taken back', store.getRootSpan({ traceId: 'B' }), root => root.span.endedAt);
  await store.updateSpan(update('B', 'b', { endedAt: at(7) }));
  await refuse('move a start', store.updateSpan(update('B', 'b', { startedAt: at(5) })));

  await refuse('delete for a tenant', store.batchDeleteTraces({ traceIds: ['A'], organizationId: 'o' }));
  await see('delete', store.batchDeleteTraces({ traceIds: ['A', 'none'] }));
  await see('trace after delete', store.getTrace({ traceId: 'A' }));
  await see('list after delete', store.listTraces({}), pageOfIds);
  await store.createSpan({ span: span('A', 'again', 1) });
  await see('trace after reuse', store.getTrace({ traceId: 'A' }), Boolean);
  await see('clear', store.dangerouslyClearAll());
  await see('list after clear', store.listTraces({}));
}
