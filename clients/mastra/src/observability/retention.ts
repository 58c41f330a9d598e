/** `prune()` for the observability domain. */

import {
  executeRetentionPrune,
  type PruneOptions,
  type PruneResult,
  type RetentionTablesDescriptor,
  resolveRetentionTargets,
  retentionCutoffMs,
  type TableRetentionPolicy,
} from '@mastra/core/storage';
import type { Connection } from '../connection.js';

/** What the server deletes at a time. A batch of logs or metrics rewrites files, whatever its size. */
const MOST = { spans: 1000, metrics: 1_000_000, logs: 1_000_000, scores: 10_000, feedback: 10_000 };

export const RETENTION: RetentionTablesDescriptor = Object.fromEntries(
  Object.keys(MOST).map(table => [
    table,
    { table, column: table === 'spans' ? 'startedAt' : 'timestamp', indexed: false },
  ]),
);

/** Spans go by whole traces, so a few more than a limit may go. */
export function prune(
  api: Connection,
  policies: Record<string, TableRetentionPolicy>,
  options?: PruneOptions,
): Promise<PruneResult[]> {
  const targets = resolveRetentionTargets({
    policies,
    descriptor: RETENTION,
    order: Object.keys(MOST),
  });
  return executeRetentionPrune({
    domain: 'observability',
    targets: targets.map(({ policy, ...target }) => {
      const most = MOST[target.table as keyof typeof MOST];
      return { ...target, policy: { ...policy, batchSize: Math.min(policy.batchSize ?? most, most) } };
    }),
    options,
    cutoffFor: ({ policy }, now) => new Date(retentionCutoffMs(policy, now)),
    deleteBatch: async ({ table }, before, limit) => {
      const path = table === 'spans' ? '/mastra/spans/prune' : `/mastra/events/${table}/prune`;
      return (await api.call<{ deleted: number }>('POST', path, { body: { before, limit } })).deleted;
    },
  });
}
