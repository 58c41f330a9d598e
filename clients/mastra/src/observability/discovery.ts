/** The fields and values that Studio offers in its filters. */

import * as core from '@mastra/core/storage';
import type { Connection } from '../connection.js';
import { all, type Groups, type Selection, search, test } from './search.js';

const SUBJECTS = { trace: 'traces', spans: 'traceSpans', scores: 'scores', feedback: 'feedback' } as const;
const MAX_NAMES = 1000;
const WEEK_MS = 7 * 86_400_000;

interface Counted {
  values: { value: string; count: number }[];
  hasMore: boolean;
}

/** The commonest first. */
async function count(
  api: Connection,
  select: Selection,
  field: string,
  limit: number,
  part = '',
): Promise<Counted> {
  const { rows, hasMore } = await search<Groups>(api, 'span-aggregates', {
    select,
    groupBy: [field],
    measures: ['count'],
    having: test(field, 'contains', part),
    orderBy: [{ field: 'count', descending: true }],
    limit,
  });
  return {
    values: rows.map(row => ({ value: row.keys[0] as string, count: row.measures[0] as number })),
    hasMore,
  };
}

function countPlanned(
  api: Connection,
  plan: core.TrustedTraceQueryObservedFieldsPlan,
  field: string,
): Promise<Counted> {
  const select = { of: SUBJECTS[plan.predicateScope], ...plan.timeRange, scope: plan.scope };
  return count(api, select, field, plan.limit, plan.search);
}

export async function observedFields(
  api: Connection,
  plan: core.TrustedTraceQueryObservedFieldsPlan,
): Promise<core.TraceQueryObservedFieldsResult> {
  if (plan.predicateScope !== 'trace') return { observedFields: [], observedFieldsTruncated: false };
  const { values, hasMore } = await countPlanned(api, plan, 'metadata');
  return {
    observedFields: values.map(it => core.createTraceQueryObservedFieldDescriptor(it.value, it.count)),
    observedFieldsTruncated: hasMore,
  };
}

export async function observedValues(
  api: Connection,
  plan: core.TrustedTraceQueryValuesPlan,
): Promise<core.GetTraceQueryValuesResponse> {
  const { values, hasMore } = await countPlanned(api, plan, plan.path);
  const fitsAFilter = ({ value }: { value: string }): boolean =>
    Buffer.byteLength(value) <= core.TRACE_QUERY_MAX_STRING_BYTES;
  return { values: values.filter(fitsAFilter), valuesTruncated: hasMore };
}

/** The values of a field in the newest spans, and in the last week's logs and metrics. Sorted. */
export async function names(api: Connection, field: string, entityType?: string): Promise<string[]> {
  const where = all(entityType ? test('entityType', 'eq', entityType) : undefined);
  const query = { field, entityType, from: new Date(Date.now() - WEEK_MS), limit: MAX_NAMES };
  const ofEvents = (kind: string): Promise<{ values: string[] }> =>
    api.call('GET', `/mastra/events/${kind}/values`, { query });
  const [spans, logs, metrics] = await Promise.all([
    count(api, { of: 'spans', where }, field, MAX_NAMES),
    ofEvents('logs'),
    ofEvents('metrics'),
  ]);
  const found = new Set([...spans.values.map(it => it.value), ...logs.values, ...metrics.values]);
  return [...found].filter(Boolean).sort();
}
