/** `queryThreads`, in its two forms: ids, and rows. */

import * as core from '@mastra/core/storage';
import type { Connection } from '../connection.js';
import {
  all,
  type Condition,
  following,
  type Groups,
  orderOf,
  pick,
  preview,
  type Selection,
  type Summary,
  search,
  statusOf,
  test,
} from './search.js';

const OF_THE_FIRST_TRACE = [
  'organizationId',
  'threadId',
  'resourceId',
  'userId',
  'entityType',
  'entityId',
  'entityName',
  'entityVersionId',
  'runId',
  'sessionId',
  'requestId',
  'serviceName',
  'experimentId',
  'environment',
  'startedAt',
  'timeToFirstChunkMs',
  'timeToFirstTokenMs',
] as const;

interface Thread {
  traceCount: number;
  endedAt: string;
  first: Summary;
  last: Summary;
}

/** `having` is about all of a thread's selected traces. */
export async function threadIds(
  api: Connection,
  plan: core.TrustedThreadQueryPlan | core.TrustedTraceQueryGroupsPlan,
  traces: Selection,
  having?: Condition,
): Promise<core.QueryThreadsResult> {
  const wanted = plan.cursor ? test('threadId', 'gt', plan.cursor.threadId) : test('threadId', 'exists');
  const select = { ...traces, where: all(traces.where, wanted) };
  const question = { select, groupBy: ['threadId'], measures: [], having, limit: plan.limit };
  const { rows, hasMore } = await search<Groups>(api, 'span-aggregates', question);
  const threads = rows.map(({ keys }) => ({ threadId: keys[0] as string }));
  const last = hasMore && threads.at(-1);
  return {
    threads,
    page: { next: last ? core.encodeTraceQueryCursor(plan, { result: plan.result, ...last }) : null },
  };
}

/** A thread has the context and the input of its first trace, and the outcome of its last. */
function rowOf({ first, last, traceCount, endedAt }: Thread): core.ThreadQueryRow {
  return {
    ...pick(first, OF_THE_FIRST_TRACE),
    executionSource: first.source ?? null,
    firstTraceId: first.traceId,
    lastTraceId: last.traceId,
    status: statusOf(last),
    inputPreview: preview(first, 'input'),
    outputPreview: preview(last, 'output'),
    errorPreview: preview(last, 'error'),
    endedAt,
    traceCount,
  } as core.ThreadQueryRow;
}

export async function threadRows(
  api: Connection,
  plan: core.TrustedThreadRowsQueryPlan,
): Promise<core.ThreadQueryResponse> {
  const { timeRange, cursor, scope, limit } = plan;
  const [{ mode, field, from, to }, orderBy] = [
    timeRange,
    orderOf(plan.orderBy, 'organizationId', 'threadId'),
  ];
  const during = mode === 'threads' ? all(test(field, 'gte', from), test(field, 'lt', to)) : undefined;
  const later = cursor && following(orderBy, [cursor.sortValue, cursor.organizationId, cursor.threadId]);
  const where = all(during, plan.where, later);
  // A thread that ends in the range may have no trace that starts there.
  const select: Selection = { of: 'traces', from: field === 'endedAt' ? undefined : from, to, scope, where };
  const found = await search<{ threads: Thread[]; hasMore: boolean }>(api, 'thread-search', {
    select,
    orderBy,
    limit,
  });
  const threads = found.threads.map(rowOf);
  const last = found.hasMore && threads.at(-1);
  if (!last) return { threads, page: { next: null } };
  const { organizationId, threadId, [plan.orderBy.field]: sortValue } = last;
  return {
    threads,
    page: { next: core.encodeThreadQueryCursor(plan, { organizationId, threadId, sortValue }) },
  };
}
