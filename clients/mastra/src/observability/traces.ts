/** `queryTraces` and `querySpans`. */

import * as core from '@mastra/core/storage';
import type { Connection } from '../connection.js';
import {
  all,
  endOf,
  following,
  orderOf,
  pick,
  preview,
  type Selection,
  type Summary,
  search,
  statusOf,
  test,
} from './search.js';
import { threadIds } from './threads.js';

/** Marks a delta cursor as this store's. */
const ADAPTER = 'spanhouse';

const ENDING = [
  'timeToFirstChunkMs',
  'timeToFirstTokenMs',
  'outcome',
  'stopReason',
  'stopReasonContext',
] as const;
const OF_A_TRACE = [
  'traceId',
  'name',
  'entityId',
  'entityName',
  'entityType',
  'parentSpanId',
  'metadata',
  'threadId',
  'resourceId',
  'environment',
  'startedAt',
  ...ENDING,
] as const;
const SPAN_IDENTITY = ['organizationId', 'resourceId', 'traceId', 'spanId'] as const;
const OF_A_SPAN = Object.keys(core.spanQueryRowSchema.shape) as (keyof Summary)[];

interface Found {
  spans: Summary[];
  total: number;
  hasMore: boolean;
  cursor: string;
}

function derived(span: Summary): object {
  return {
    endedAt: endOf(span),
    status: statusOf(span),
    inputPreview: preview(span, 'input'),
    outputPreview: preview(span, 'output'),
    errorPreview: preview(span, 'error'),
  };
}

function traceOf(root: Summary): core.TraceQueryTrace {
  const trace = {
    ...pick(root, OF_A_TRACE),
    ...derived(root),
    rootSpanId: root.spanId,
    createdAt: root.startedAt,
  };
  return trace as core.TraceQueryTrace;
}

export async function queryTraces(
  api: Connection,
  plan: core.TrustedTraceQueryPlan,
): Promise<core.TraceQueryResponse> {
  if (plan.rootSource) throw new core.TraceQueryUnsupportedError('spanhouse has no aggregated roots');
  const select: Selection = { of: 'traces', ...plan.timeRange, scope: plan.scope, where: plan.where };
  if (plan.result === 'groups') {
    const { threads: groups, page } = await threadIds(api, plan, select);
    return { groups, page };
  }
  const orderBy = orderOf(plan.orderBy, 'traceId');
  const find = (more: object): Promise<Found> => search(api, 'span-search', { select, orderBy, ...more });
  if (plan.paginationMode === 'delta') {
    const [after, { limit }] = [core.getTraceQueryDeltaWatermark(plan, ADAPTER), plan];
    // The first poll only asks for a cursor.
    const { spans, hasMore, cursor } = await find({ after, limit: after ? limit : 0 });
    return {
      traces: spans.map(traceOf),
      delta: { limit, hasMore: hasMore && after !== undefined },
      deltaCursor: core.encodeTraceQueryDeltaCursor(plan, ADAPTER, cursor),
    };
  }
  if (plan.paginationMode === 'page') {
    const { page, perPage } = plan;
    const { spans, total, hasMore, cursor } = await find({
      limit: perPage,
      offset: page * perPage,
      includeTotal: true,
    });
    return {
      traces: spans.map(traceOf),
      pagination: { total, page, perPage, hasMore },
      deltaCursor: core.encodeTraceQueryDeltaCursor(plan, ADAPTER, cursor),
    };
  }
  select.where = all(
    plan.where,
    plan.cursor && following(orderBy, [plan.cursor.sortValue, plan.cursor.traceId]),
  );
  const { spans, hasMore } = await find({ limit: plan.limit });
  const traces = spans.map(traceOf);
  const last = hasMore && traces.at(-1);
  const place = last && {
    result: 'traces' as const,
    sortValue: last[plan.orderBy.field] ?? null,
    traceId: last.traceId,
  };
  return { traces, page: { next: place ? core.encodeTraceQueryCursor(plan, place) : null } };
}

export async function querySpans(
  api: Connection,
  plan: core.TrustedSpanQueryPlan,
): Promise<core.SpanQueryResponse> {
  const [orderBy, { cursor, limit, scope }] = [orderOf(plan.orderBy, ...SPAN_IDENTITY), plan];
  const later = cursor && following(orderBy, [cursor.sortValue, ...SPAN_IDENTITY.map(name => cursor[name])]);
  const where = all(test('endedAt', 'exists'), plan.where, later);
  const select: Selection = { of: 'spans', ...plan.timeRange, scope, where };
  const found = await search<Found>(api, 'span-search', { select, orderBy, limit });
  const spans = found.spans.map(span =>
    core.spanQueryRowSchema.parse({
      ...pick(span, OF_A_SPAN),
      ...derived(span),
      organizationId: span.organizationId || null,
      resourceId: span.resourceId || null,
      executionSource: span.source,
      durationMs: Date.parse(endOf(span)) - Date.parse(span.startedAt),
    }),
  );
  const last = found.hasMore && spans.at(-1);
  if (!last) return { spans, page: { next: null } };
  const { organizationId, resourceId, traceId, spanId } = last;
  const place = { organizationId, resourceId, traceId, spanId, sortValue: last[plan.orderBy.field] ?? null };
  return { spans, page: { next: core.encodeSpanQueryCursor(plan, place) } };
}
