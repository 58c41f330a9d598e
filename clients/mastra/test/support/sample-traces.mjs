// A seeded set of traces with scores, feedback and token metrics, and a naive reading of Mastra's predicates.
import { normalizeTraceQueryText } from '@mastra/core/storage';

const START = Date.UTC(2026, 0, 1);
export const time = seconds => new Date(START + seconds * 1000);
export const RANGE = { from: time(0).toISOString(), to: time(3600).toISOString() };

let seed = 7;
function choose(...options) {
  seed = (seed * 48271) % 2147483647;
  return options[seed % options.length];
}

const hex = (number, digits) => number.toString(16).padStart(digits, '0');

function sampleTrace(number) {
  const traceId = hex(number * 7919 + 1, 32);
  const context = {
    traceId,
    isEvent: false,
    organizationId: choose('acme', 'acme', "o'brien", null),
    resourceId: choose('ada', 'bob', null),
    threadId: choose('t1', 't2', 'thread/3', 't4', null),
    environment: choose('prod', 'dev'),
  };
  // Some start together, and the last ones after the range.
  const start = Math.floor(number / 2) * 200;
  const span = (index, fields) => ({
    ...context,
    spanId: hex(number * 10 + index + 1, 16),
    parentSpanId: index === 0 ? null : hex(number * 10 + 1, 16),
    startedAt: time(start + index),
    endedAt: time(start + index + choose(1, 2, 30)),
    error: choose(null, null, null, { message: 'It broke' }),
    ...fields,
  });
  const root = span(0, {
    name: choose('agent run: Alpha', 'agent run: Beta'),
    spanType: 'agent_run',
    entityType: 'agent',
    entityName: choose('Alpha', 'Beta', '陳', null),
    tags: choose(null, [], ['red'], ['red', 'blue']),
    metadata: { tier: choose('gold', ' gold ', 'free', 7, ' '), cut: 'half \ud83d' },
    outcome: choose('success', 'limit', null),
    timeToFirstTokenMs: choose(null, 12.5, 40, 300),
    input: choose('Where is\nmy ORDER?', 'Refund, please', null),
    ...(number % 11 === 10 && { endedAt: null, error: null }),
  });
  const call = span(1, { name: 'llm', spanType: 'model_generation', model: choose('small', 'large', null) });
  const tool = span(2, {
    name: choose('Café lookup', 'tool: cafés'),
    spanType: 'tool_call',
    entityType: 'tool',
  });
  const event = { ...context, spanId: call.spanId, timestamp: call.endedAt };
  const metric = (name, value, estimatedCost) => ({
    ...event,
    metricId: `${number}-${name}`,
    name: `mastra_model_${name}_tokens`,
    value,
    labels: {},
    ...(call.model && { estimatedCost, costUnit: 'USD' }),
  });
  const scores = [
    { ...event, scoreId: `s${number}`, scorerId: choose('tone', 'facts'), score: choose(0.1, 0.9) },
  ];
  const opinion = { feedbackType: 'rating', feedbackSource: 'user', value: choose(1, 5, '5', 'bad') };
  const feedback = [
    {
      ...event,
      ...opinion,
      feedbackId: `f${number}`,
      comment: choose('Quite incorrect.', 'incorrectly', null),
    },
  ];
  return {
    root,
    spans: [root, call, tool],
    scores: choose(scores, scores, []),
    feedback: choose(feedback, []),
    metrics:
      number % 5 === 4
        ? []
        : [metric('total_input', 100 + number, 0.25), metric('total_output', number, 0.5)],
  };
}

export const TRACES = Array.from({ length: 40 }, (_, number) => sampleTrace(number));

export function fieldOf(record, field) {
  if (field.startsWith('metadata.')) {
    const value = record.metadata?.[field.slice(9)];
    return (typeof value === 'string' && value.trim()) || null;
  }
  if (field === 'status') return record.error ? 'error' : 'success';
  if (field === 'durationMs') return record.endedAt && record.endedAt - record.startedAt;
  const value = record[field] ?? null;
  return value instanceof Date ? value.toISOString() : value;
}

const words = text => ` ${normalizeTraceQueryText(text ?? '')} `;
const ordered = compare => (it, value) => typeof it === typeof value && compare(it, value);
const TESTS = {
  eq: (it, value) => it === value,
  lt: ordered((it, value) => it < value),
  lte: ordered((it, value) => it <= value),
  gt: ordered((it, value) => it > value),
  gte: ordered((it, value) => it >= value),
  in: (it, values) => values.includes(it),
  exists: it => it !== null,
  includes: (it, value) => Boolean(it?.includes(value)),
  notEmpty: it => it?.length > 0,
  matches: (it, value) => words(it).includes(` ${value} `),
  hasAllTokens: (it, value) => value.split(' ').every(token => words(it).includes(words(token))),
};
const OPPOSITES = {
  ne: 'eq',
  notIn: 'in',
  notExists: 'exists',
  notIncludes: 'includes',
  empty: 'notEmpty',
  notMatches: 'matches',
};

/** Whether the record meets a planned predicate. `trace` has its related records. */
export function meets(record, predicate, trace) {
  if (!predicate) return true;
  const { type, operator } = predicate;
  if (type === 'not') return !meets(record, predicate.arg, trace);
  if (type === 'boolean')
    return predicate.args[operator === 'and' ? 'every' : 'some'](arg => meets(record, arg, trace));
  if (type === 'relation')
    return (
      trace[predicate.collection].some(it => meets(it, predicate.predicate)) ===
      (predicate.quantifier === 'some')
    );
  const passes = TESTS[OPPOSITES[operator] ?? operator](
    fieldOf(record, predicate.field),
    predicate.values ?? predicate.value,
  );
  return passes !== operator in OPPOSITES;
}

/** A missing value comes last, in either direction. */
export function sorted(records, { field, direction }, ties) {
  const compare = (a, b, name, sign = 1) => {
    const [left, right] = [fieldOf(a, name), fieldOf(b, name)];
    if (left === right) return 0;
    if (left === null || right === null) return left === null ? 1 : -1;
    return left < right ? -sign : sign;
  };
  const order = (a, b) =>
    ties.reduce(
      (sign, tie) => sign || compare(a, b, tie),
      compare(a, b, field, direction === 'desc' ? -1 : 1),
    );
  return records.toSorted(order);
}
