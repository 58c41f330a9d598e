/** `prune()`, on the server's routes that delete a batch. */

import {
  executeRetentionPrune,
  type PruneOptions,
  type PruneResult,
  type RetentionPruneTarget,
  type RetentionTablesDescriptor,
  resolveRetentionTargets,
  retentionCutoffMs,
  type TableRetentionPolicy,
} from '@mastra/core/storage';
import type { Connection } from './connection.js';
import type { Path, Query } from './wire.js';

export type Policies = Record<string, TableRetentionPolicy>;

/** By a policy's key, in the order of pruning: Mastra's table, the time that counts, and the route. */
export type Tables = Record<string, { table: string; column: string; route: string }>;

/** No record is older, and the server takes no earlier time. */
const EARLIEST = Date.UTC(1900, 0, 1);

/** Repeats the `DELETE` until nothing is left or `most` are gone, and gives how many it deleted. */
export async function deleteUpTo(api: Connection, route: Path, query: Query, most: number): Promise<number> {
  let [total, hasMore] = [0, true];
  while (hasMore && total < most) {
    type Done = { deleted: number; hasMore: boolean };
    const done = await api.call<Done>('DELETE', route, { query: { ...query, limit: most - total } });
    [total, hasMore] = [total + done.deleted, done.hasMore];
  }
  return total;
}

export function pruneWith(
  deleteBatch: (target: RetentionPruneTarget, before: number, limit: number) => Promise<number>,
  domain: string,
  descriptor: RetentionTablesDescriptor,
  policies: Policies,
  options?: PruneOptions,
): Promise<PruneResult[]> {
  return executeRetentionPrune({
    domain,
    targets: resolveRetentionTargets({ policies, descriptor, order: Object.keys(descriptor) }),
    options,
    cutoffFor: ({ policy }, now) => Math.max(retentionCutoffMs(policy, now), EARLIEST),
    deleteBatch,
  });
}

export function pruneTables(
  api: Connection,
  domain: string,
  tables: Tables,
  policies: Policies,
  options?: PruneOptions,
): Promise<PruneResult[]> {
  const routes = new Map(Object.values(tables).map(({ table, route }) => [table, route]));
  const descriptor = Object.entries(tables).map(([key, table]) => [key, { ...table, indexed: false }]);
  return pruneWith(
    ({ table }, before, limit) => deleteUpTo(api, routes.get(table), { before: new Date(before) }, limit),
    domain,
    Object.fromEntries(descriptor),
    policies,
    options,
  );
}
