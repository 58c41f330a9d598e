/** `prune()` for the observability domain. */

import type { PruneOptions, PruneResult, RetentionTablesDescriptor } from '@mastra/core/storage';
import type { Connection } from '../connection.js';
import { type Policies, pruneWith } from '../prune.js';

/** What the server deletes at a time. A batch of logs or metrics rewrites files, whatever its size. */
const MOST = { spans: 1000, metrics: 1_000_000, logs: 1_000_000, scores: 10_000, feedback: 10_000 };

export const RETENTION: RetentionTablesDescriptor = Object.fromEntries(
  Object.keys(MOST).map(table => [
    table,
    { table, column: table === 'spans' ? 'startedAt' : 'timestamp', indexed: false },
  ]),
);

/** Spans go by whole traces, so a few more than a limit may go. */
export function prune(api: Connection, policies: Policies, options?: PruneOptions): Promise<PruneResult[]> {
  const capped: Policies = {};
  for (const [table, most] of Object.entries(MOST)) {
    const policy = policies[table];
    if (policy) capped[table] = { ...policy, batchSize: Math.min(policy.batchSize ?? most, most) };
  }
  const deleteBatch = async (
    { table }: { table: string },
    before: number,
    limit: number,
  ): Promise<number> => {
    const path = table === 'spans' ? '/mastra/spans/prune' : `/mastra/events/${table}/prune`;
    const body = { before: new Date(before), limit };
    return (await api.call<{ deleted: number }>('POST', path, { body })).deleted;
  };
  return pruneWith(deleteBatch, 'observability', RETENTION, capped, options);
}
