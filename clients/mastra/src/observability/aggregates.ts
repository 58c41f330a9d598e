/** `aggregateTraces` and `aggregateSpans`. */

import * as core from '@mastra/core/storage';
import type { Connection } from '../connection.js';
import { all, type Groups, orderOf, type Selection, search, test } from './search.js';

export async function aggregate(
  api: Connection,
  plan: core.TrustedTraceAggregatePlan | core.TrustedSpanAggregatePlan,
): Promise<core.TraceAggregateResponse> {
  const { dimensions, interval, having, orderBy, limit, scope } = plan;
  const of = plan.result === 'aggregate' ? 'traces' : 'spans';
  const select: Selection = {
    of,
    ...plan.timeRange,
    scope,
    where: all(test('endedAt', 'exists'), plan.where),
  };
  const names = plan.measures.map(measure => measure.name);
  const hasCost = names.some(name => name.startsWith('cost.'));
  const field = orderBy.target === 'measure' ? orderBy.measure : orderBy.dimension;
  const groups = await search<Groups>(api, 'span-aggregates', {
    select,
    groupBy: dimensions,
    measures: hasCost ? [...names, 'cost.coverage'] : names,
    having,
    orderBy: orderOf({ field, direction: orderBy.direction }),
    limit,
    intervalMs: interval && core.TRACE_AGGREGATE_INTERVAL_MS[interval],
  });
  const rows = groups.rows.map(({ keys, bucket, measures, units }) => ({
    ...(dimensions.length > 0 && { dimensions: named(dimensions, keys) }),
    ...(interval && { bucket: new Date(bucket).toISOString() }),
    measures: named(names, measures),
    ...(hasCost && { cost: { coverage: measures.at(-1) ?? null, unit: unitOf(units) } }),
  }));
  return { rows, truncated: groups.hasMore } as core.TraceAggregateResponse;
}

function named<Value>(names: string[], values: Value[]): Record<string, Value | null> {
  return Object.fromEntries(names.map((name, index) => [name, values[index] ?? null]));
}

function unitOf(units: string[]): string | null {
  return units.length > 1 ? core.TRACE_AGGREGATE_MIXED_COST_UNIT : (units[0] ?? null);
}
