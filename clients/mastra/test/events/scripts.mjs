// Calls on the events of an observability store, for differential/transcript.mjs.
import { at } from '../differential/transcript.mjs';

const [HOUR, DAY] = [3600, 86_400];
export const TRACES = ['a1'.repeat(16), 'not hex', 'B2'.repeat(16)];

const FILTERED = [
  ...['entityName', 'entityVersionId', 'parentEntityName', 'parentEntityVersionId', 'rootEntityName'],
  ...['rootEntityVersionId', 'userId', 'organizationId', 'resourceId', 'runId', 'sessionId', 'threadId'],
  ...['requestId', 'experimentId', 'environment', 'serviceName', 'executionSource'],
];
const TYPES = ['entityType', 'parentEntityType', 'rootEntityType'];

/** Neighbouring fields repeat with different periods, so that a filter on the wrong one shows. */
function context(n) {
  if (n % 7 === 6) return {};
  const text = (name, index) => [name, `${name} '${(n + index) % (2 + (index % 3))}`];
  return {
    ...Object.fromEntries([...FILTERED, 'entityId', 'parentEntityId', 'rootEntityId'].map(text)),
    ...Object.fromEntries(TYPES.map((name, index) => [name, n % (index + 2) ? 'agent' : 'tool'])),
    traceId: TRACES[n % 3],
    spanId: n % 2 ? 'c3'.repeat(8) : 'span',
    tags: [['a'], ['a', 'é"b'], []][n % 3],
    scope: { core: '1.0' },
    metadata: { n: n % 2, deep: { list: [1, null, 'x'] } },
  };
}

/** Over three days, and not in the order of their times. */
const time = n => at(((n * 5) % 12) * 5.5 * HOUR + n);

export const MAKE = {
  logs: n => ({
    logId: `log ${n}`,
    level: ['debug', 'info', 'warn', 'error', 'fatal'][n % 5],
    message: n ? `message ${n}` : '',
    data: [{ order: n }, {}, null][n % 3],
  }),
  metrics: n => ({
    metricId: `metric ${n}`,
    name: n % 4 ? 'tokens' : 'time/ms',
    value: 2 ** n / 8,
    labels: n % 3 ? { status: n % 2 ? 'ok' : 'error', 'a.b': 'c' } : {},
    ...(n % 5 && { provider: `p${n % 2}`, model: `m${n % 3}`, costMetadata: { tier: 1 } }),
    ...(n % 5 && { estimatedCost: n / 4, costUnit: n === 11 ? 'EUR' : 'USD' }),
  }),
  scores: n => ({
    scoreId: `score ${n}`,
    scorerId: n % 4 ? 'tone' : 'length',
    score: 2 ** n / 4096,
    [n % 2 ? 'source' : 'scoreSource']: n % 3 ? 'live' : 'manual',
    ...(n % 2 && { scorerName: 'Name', scorerVersion: '2', reason: 'because', scoreTraceId: 'own' }),
  }),
  feedback: n => ({
    feedbackId: `feedback ${n}`,
    feedbackType: n % 4 ? 'rating' : 'thumbs',
    value: { 2: ' 4 ', 5: 'good' }[n] ?? 2 ** n,
    ...(n % 5 && { [n % 2 ? 'source' : 'feedbackSource']: n % 3 ? 'user' : 'qa' }),
    ...(n % 2 && { comment: 'fine', sourceId: 'result', feedbackUserId: 'ada', reviewStatus: 'reviewed' }),
  }),
};

export const event = (kind, n, fields) => ({
  timestamp: time(n),
  ...context(n),
  ...MAKE[kind](n),
  ...fields,
});

export const SAVE = {
  logs: (store, logs) => store.batchCreateLogs({ logs }),
  metrics: (store, metrics) => store.batchCreateMetrics({ metrics }),
  scores: (store, scores) => store.batchCreateScores({ scores }),
  feedback: (store, feedbacks) => store.batchCreateFeedback({ feedbacks }),
};

export const list = (store, kind, args) => store[`list${kind[0].toUpperCase()}${kind.slice(1)}`](args);
export const idOf = event => event.logId ?? event.metricId ?? event.scoreId ?? event.feedbackId;

const OWN_FILTERS = {
  logs: [{ level: 'warn' }, { level: ['info', 'fatal'] }, { level: [] }, { source: "executionSource '1" }],
  metrics: [
    ...[{ name: ['time/ms'] }, { provider: 'p1' }, { model: 'm2' }, { costUnit: 'EUR' }],
    ...[{ labels: { status: 'ok', 'a.b': 'c' } }, { labels: { status: '' } }, { labels: {} }],
    ...[{ traceIds: TRACES.slice(1) }, { traceIds: TRACES.slice(1), traceId: TRACES[0] }],
    ...[{ experimentIds: ["experimentId '0", "experimentId '2"] }, { source: "executionSource '1" }],
  ],
  scores: [
    ...[{ scorerId: 'length' }, { scorerId: ['tone', 'x'] }, { scorerId: [] }, { scoreSource: 'manual' }],
    ...[{ source: 'live' }, { metadata: { n: 1, deep: { list: [1, null, 'x'] } } }, { metadata: { n: '1' } }],
  ],
  feedback: [
    ...[{ feedbackType: 'thumbs' }, { feedbackType: ['rating'] }, { feedbackSource: 'qa' }, { source: '' }],
    ...[{ feedbackUserId: 'ada' }, { reviewStatus: 'needs-review' }],
  ],
};

const lists = kind => async (store, see, refuse) => {
  const page = ({ deltaCursor, ...rest }) => ({ ...rest, hasCursor: typeof deltaCursor === 'string' });
  const ids = answer => page({ ...answer, [kind]: answer[kind].map(idOf) });
  const all = { pagination: { page: 0, perPage: 100 } };
  const poll = (after, args) => list(store, kind, { mode: 'delta', after: after.deltaCursor, ...args });

  const empty = await see('empty', list(store, kind, {}), page);
  await SAVE[kind](store, []);
  const events = Array.from({ length: 12 }, (_, n) => event(kind, n));
  await SAVE[kind](store, events.slice(0, 8));
  await SAVE[kind](store, [...events.slice(8), events[11]]);
  const whole = await see('all', list(store, kind, all), page);
  await see('default page', list(store, kind, {}), ids);
  const second = { pagination: { page: 1, perPage: 5 }, orderBy: { direction: 'ASC' } };
  await see('second page', list(store, kind, second), ids);
  await see('past the end', list(store, kind, { pagination: { page: 9, perPage: 5 } }), ids);
  await refuse('too large a page', list(store, kind, { pagination: { perPage: 101 } }));

  const common = [...FILTERED, ...TYPES, 'traceId', 'spanId'].map(name => ({ [name]: context(1)[name] }));
  const range = { start: time(1), end: time(4) };
  const others = [
    ...[{ traceId: TRACES[0], spanId: 'span' }, { traceId: 'unknown' }, { threadId: '' }],
    ...[{ tags: ['é"b', 'a'] }, { tags: [] }, { timestamp: range }],
    { timestamp: { start: new Date(-1e12), end: new Date(9e12) } },
  ];
  for (const filters of [...common, ...others, ...OWN_FILTERS[kind]])
    await see(JSON.stringify(filters), list(store, kind, { ...all, filters }), ids);
  const timestamp = { ...range, startExclusive: true, endExclusive: true };
  await see(
    'exclusive ends',
    list(store, kind, { filters: { timestamp } }),
    answer => answer.pagination.total,
  );

  const start = await see('first poll', poll({}), page);
  const first = await see('poll from the start', poll(empty, { limit: 7 }), page);
  const rest = await see('poll for the rest', poll(first, { limit: 5 }), ids);
  await see('poll for nothing', poll(rest), ids);
  await see('poll with a filter', poll(empty, { filters: { tags: ['é"b'] } }), ids);
  await SAVE[kind](store, [event(kind, 13, { timestamp: at(-DAY) })]);
  await see('poll after a page', poll(whole), ids);
  const late = await see('poll after a poll', poll(start), ids);
  await refuse('a bad cursor', poll({ deltaCursor: 'x' }));
  await SAVE[kind](store, [events[3], events[0]]);
  await see('sent again', list(store, kind, all), ids);
  await see('poll after it was sent again', poll(late), answer => answer[kind].length);
  await refuse('no id', SAVE[kind](store, [event(kind, 14, { [Object.keys(MAKE[kind](0))[0]]: null })]));
};

const SUBJECTS = {
  Metric: [{ name: ['tokens'] }, { name: ['tokens', 'time/ms'] }, { name: ['none'] }],
  Score: [{ scorerId: 'tone' }, { scorerId: 'tone', scoreSource: 'live' }, { scorerId: 'none' }],
  Feedback: [
    { feedbackType: 'rating' },
    { feedbackType: 'rating', feedbackSource: 'user' },
    { feedbackType: 'none' },
  ],
};

const analytics = (noun, kind) => async (store, see, refuse) => {
  await SAVE[kind](
    store,
    Array.from({ length: 12 }, (_, n) => event(kind, n)),
  );
  const [subject] = SUBJECTS[noun];
  const call = (method, args) => store[`get${noun}${method}`]({ ...subject, aggregation: 'sum', ...args });
  const ask = (method, args, view) => see(`${method} ${JSON.stringify(args)}`, call(method, args), view);
  const byName = ({ series }) => series.toSorted((a, b) => a.name.localeCompare(b.name));

  for (const aggregation of ['avg', 'min', 'max', 'count']) await ask('Aggregate', { aggregation });
  await see('last', call('Aggregate', { aggregation: 'last' }), answer => answer.value);
  const distinct = {
    aggregation: 'count_distinct',
    ...(noun === 'Metric' && { distinctColumn: 'threadId' }),
  };
  await see('count_distinct', call('Aggregate', distinct), answer => answer.value);
  await ask('Aggregate', { ...distinct, ...SUBJECTS[noun][2] });
  const timestamp = { start: at(DAY + 30), end: at(2 * DAY + 10 * HOUR) };
  for (const comparePeriod of ['previous_period', 'previous_day', 'previous_week'])
    await ask('Aggregate', { comparePeriod, filters: { timestamp } });
  await ask('Aggregate', { comparePeriod: 'previous_day', filters: { entityType: 'agent' } });
  await ask('Aggregate', { filters: SUBJECTS[noun][2] });
  for (const other of SUBJECTS[noun]) {
    await ask('Aggregate', other);
    await ask('Breakdown', { ...other, groupBy: ['entityType', 'traceId', 'spanId'] });
    await ask('TimeSeries', { ...other, interval: '1d' });
  }
  for (const name of ['entityId', 'serviceName', 'threadId']) await ask('Breakdown', { groupBy: [name] });
  for (const interval of ['1m', '5m', '15m', '1h']) await ask('TimeSeries', { interval, aggregation: 'max' });
  await ask('TimeSeries', { interval: '1d', groupBy: ['entityType', 'environment'] }, byName);
  await refuse('an unknown dimension', call('Breakdown', { groupBy: ['colour'] }));

  const percentiles = (levels, name = 'tokens') =>
    call('Percentiles', { name, interval: '1d', percentiles: levels });
  await see('outer percentiles', percentiles([1, 0]));
  await see('inner percentiles', percentiles([0.5, 0.25]), ({ series }) =>
    series.map(it => it.points[0].value),
  );
  if (noun === 'Score') await ask('Breakdown', { groupBy: ['scoreSource', 'scorerName', 'score'] });
  if (noun === 'Feedback') await ask('Breakdown', { groupBy: ['value', 'reviewStatus', 'feedbackUserId'] });
  if (noun !== 'Metric') return;

  await see('no percentiles', percentiles([0.5], 'none'));
  await ask('Breakdown', { groupBy: ['model', 'status', 'name'] });
  await ask('Breakdown', { groupBy: ['metricId'], limit: 2, orderDirection: 'ASC' });
  await ask('TimeSeries', { interval: '1d', groupBy: ['costUnit'], ...distinct }, byName);
  for (const args of [{}, { prefix: 'to' }, { prefix: 't%' }, { limit: 1 }])
    await see(`names ${JSON.stringify(args)}`, store.getMetricNames(args));
  for (const metricName of ['tokens', 'none'])
    await see(metricName, store.getMetricLabelKeys({ metricName }));
  for (const args of [{}, { prefix: 'o' }, { limit: 1 }, { labelKey: 'none' }]) {
    const values = store.getMetricLabelValues({ metricName: 'tokens', labelKey: 'status', ...args });
    await see(`values ${JSON.stringify(args)}`, values);
  }
};

async function changedScores(store, see) {
  const ids = ({ scores }) => scores.map(idOf);
  for (const n of [0, 1, 2, 6]) await store.createScore({ score: event('scores', n, { custom: [n] }) });
  await store.createScore({ score: event('scores', 1, { score: 7, reason: undefined, timestamp: at(1) }) });
  for (const id of ['score 1', 'score 6', 'none', '']) await see(`get ${id}`, store.getScoreById(id));
  await see('by score', store.listScores({ orderBy: { field: 'score' } }), ids);
  const scoreIds = ['score 0', 'score 1', 'score 6', 'none'];
  const { organizationId, resourceId } = context(1);
  for (const args of [
    { scoreIds: [] },
    { organizationId, resourceId: 'x' },
    { organizationId },
    { resourceId },
    {},
  ]) {
    await store.deleteScores({ scoreIds, ...args });
    await see(`deleted ${JSON.stringify(args)}`, store.listScores({}), ids);
  }
}

async function changedFeedback(store, see) {
  const given = fields => event('feedback', 2, fields);
  const outcome = promise =>
    promise.then(
      () => 'succeeds',
      error => error.id ?? error.message,
    );
  const stored = step => see(step, store.getFeedbackById('feedback 2'));
  await stored('none');
  await store.createFeedback({ feedback: given() });
  await stored('author in userId');
  await store.createFeedback({ feedback: given({ userId: null, metadata: { userId: 'bob' } }) });
  await stored('author in the metadata');
  const feedbacks = [given({ value: 0 }), event('feedback', 3), event('feedback', 3, { value: 0 })];
  await store.batchCreateFeedback({ feedbacks, onConflict: 'ignore' });
  const { deltaCursor: after } = await see('ignored', store.listFeedback({}), answer => answer.feedback);
  const review = feedbackId => store.updateFeedbackReviewStatus({ feedbackId, reviewStatus: 'reviewed' });
  await see('review', review('feedback 2'));
  await stored('reviewed');
  await see('review of none', outcome(review('none')));
  await store.replaceFeedback({ feedback: given({ value: 'better', tags: undefined }) });
  await stored('replaced');
  for (const change of [
    { traceId: 'x' },
    { timestamp: at(0) },
    { organizationId: null },
    { resourceId: 'x' },
  ])
    await see(
      `replace ${Object.keys(change)}`,
      outcome(store.replaceFeedback({ feedback: given({ ...change, value: 1 }) })),
    );
  await stored('not replaced');
  await store.replaceFeedback({ feedback: event('feedback', 4) });
  await see('polled', store.listFeedback({ mode: 'delta', after }), answer => answer.feedback);
  for (const args of [
    { feedbackIds: [] },
    { organizationId: 'x' },
    { resourceId: context(2).resourceId },
    {},
  ]) {
    await store.deleteFeedback({ feedbackIds: ['feedback 2', 'feedback 3'], ...args });
    await see(`deleted ${JSON.stringify(args)}`, store.listFeedback({}), answer => answer.feedback.map(idOf));
  }
}

/** Its traces are its own, because a deleted trace's id cannot be used again. */
async function deletedTraces(store, see, refuse) {
  const traceIds = ['d4'.repeat(16), 'deleted'];
  for (const kind of Object.keys(MAKE)) {
    const traces = [...traceIds, 'kept', null];
    await SAVE[kind](
      store,
      traces.map((traceId, n) => event(kind, 4 * n + 1, { traceId })),
    );
  }
  await store.batchDeleteTraces({ traceIds });
  const look = async when => {
    for (const kind of Object.keys(MAKE)) {
      const ids = answer => [answer[kind].map(idOf), answer.pagination.total];
      await see(`${kind} ${when}`, list(store, kind, {}), ids);
      await see(`${kind} of the trace ${when}`, list(store, kind, { filters: { traceId: 'deleted' } }), ids);
    }
    for (const [noun, [subject]] of Object.entries(SUBJECTS))
      await see(`${noun} ${when}`, store[`get${noun}Aggregate`]({ ...subject, aggregation: 'count' }));
  };
  await look('deleted');
  await see('score', store.getScoreById('score 1'));
  await refuse(
    'review',
    store.updateFeedbackReviewStatus({ feedbackId: 'feedback 1', reviewStatus: 'reviewed' }),
  );
  await store.dangerouslyClearAll();
  await look('cleared');
}

export const SCRIPTS = {
  ...Object.fromEntries(Object.keys(MAKE).map(kind => [kind, lists(kind)])),
  metricAnalytics: analytics('Metric', 'metrics'),
  scoreAnalytics: analytics('Score', 'scores'),
  feedbackAnalytics: analytics('Feedback', 'feedback'),
  changedScores,
  changedFeedback,
  deletedTraces,
};
