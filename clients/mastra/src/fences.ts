/** A durable run's writes carry its claim, and the server refuses them once another claim is newer. */

import { type RunFence, resolveRunFence } from '@mastra/core/storage';

export interface Fenced {
  fence: RunFence;
  /** Mastra's name of the write, for the error. */
  operation: string;
}

/** The caller's fence, or else that of the durable run in which the call is made, if any. */
export function fenceOf(
  store: object,
  operation: string,
  { fence: given, runId }: { fence?: RunFence; runId?: string } = {},
): Fenced | undefined {
  const fence = resolveRunFence(store, given, runId);
  return fence && { fence, operation };
}

/** The body that names a claim on the run in the path. */
export function claimOf({ generation, ownerId }: RunFence): object {
  return { generation, ownerId };
}
