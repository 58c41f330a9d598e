/** How a step's result changes a snapshot, under the guards that make a repeated delivery harmless. */

import {
  assertWorkflowStepGuard,
  mergeWorkflowStepResult,
  type WorkflowsStorage,
} from '@mastra/core/storage';
import type { WorkflowRunState } from '@mastra/core/workflows';
import type { Argument } from './wire.js';

export type StepWrite = Argument<WorkflowsStorage['updateWorkflowResults']>;
export type StepResults = Awaited<ReturnType<WorkflowsStorage['updateWorkflowResults']>>;

/** Stores the shortened result of a step whose successor has its input, so that no delivery replays it. */
function handOver(snapshot: WorkflowRunState, stepId: string, result: StepWrite['result']): void {
  const metadata = { ...snapshot.context[stepId]?.metadata, __continuationStarted: true };
  snapshot.context[stepId] = { ...result, metadata } as WorkflowRunState['context'][string];
}

/**
 * Mastra resumes or restarts a step without guards, but under the name of the delivery that first
 * started it. A loop's next round would find that delivery still running, and be dropped for good.
 */
function withoutOldOwner(snapshot: WorkflowRunState, { stepId, result }: StepWrite): StepWrite['result'] {
  const { startedBy, ...metadata } = result?.metadata ?? {};
  if (!startedBy || result.status !== 'running' || metadata.__restartPending) return result;
  // The delivery that owns a nested workflow's step notes the nested run without a guard.
  const stored = snapshot.context?.[stepId];
  const isOwner =
    metadata.nestedRunId && stored?.status === 'running' && stored.metadata?.startedBy === startedBy;
  return isOwner ? result : { ...result, metadata };
}

/** Changes `snapshot`, and gives its results. Throws if a guard refuses the write. */
export function applyStepWrite(snapshot: WorkflowRunState, write: StepWrite): StepResults {
  const { stepId, result, startGuard, completionGuard } = write;
  assertWorkflowStepGuard({ ...write, snapshot });
  if (completionGuard?.pruneOnly) {
    handOver(snapshot, stepId, result);
    return snapshot.context;
  }
  if (!startGuard && !completionGuard) {
    return mergeWorkflowStepResult({ ...write, snapshot, result: withoutOldOwner(snapshot, write) });
  }
  const previous = startGuard?.previousStep;
  if (previous && snapshot.context[previous.stepId]?.metadata?.startedBy === previous.eventId) {
    handOver(snapshot, previous.stepId, previous.result);
  }
  return mergeWorkflowStepResult({ ...write, snapshot });
}
