import {
  mergeWorkflowStepResult,
  type StorageListWorkflowRunsInput,
  type WorkflowRun,
  type WorkflowRuns,
  WorkflowsStorage,
} from '@mastra/core/storage';
import type { WorkflowRunState, WorkflowRunStatus } from '@mastra/core/workflows';
import { Connection, type SpanhouseOptions } from './connection.js';
import { hasCode } from './errors.js';
import { type Argument, type Path, path, reader, undefinedKeys, type Wire } from './wire.js';

type Run = WorkflowRun & { snapshot: WorkflowRunState };

interface RunKey {
  workflowName: string;
  runId: string;
  storageVersion?: 1 | 2;
}

const readFields = reader<Run>({ optional: ['resourceId'] });

function readRun({ status: _inSnapshot, ...run }: Wire): Run {
  return readFields(run);
}

function readStatus({ status }: Wire): WorkflowRunStatus {
  return status as WorkflowRunStatus;
}

/** Version 2 is Mastra's run journal, which is off, so no run is stored in it. */
function runPath({ workflowName, runId, storageVersion }: RunKey): Path {
  return storageVersion === 2 ? undefined : path`/workflows/${workflowName}/runs/${runId}`;
}

/** Snapshots of workflow runs, for suspend and resume. */
export class SpanhouseWorkflows extends WorkflowsStorage {
  readonly #api: Connection;

  constructor(options: SpanhouseOptions) {
    super();
    this.#api = new Connection(options);
  }

  async close(): Promise<void> {
    this.#api.close();
  }

  override dangerouslyClearAll(): Promise<void> {
    return this.#api.write('DELETE', '/state/domains/workflows');
  }

  override supportsConcurrentUpdates(): boolean {
    return true;
  }

  override supportsGuardedSnapshotWrites(): boolean {
    return true;
  }

  override async persistWorkflowSnapshot(
    args: Argument<WorkflowsStorage['persistWorkflowSnapshot']>,
  ): Promise<boolean> {
    const { snapshot, resourceId, createdAt, updatedAt, expectedStatus } = args;
    const [run, body] = [runPath(args), { snapshot, resourceId, createdAt, updatedAt }];
    if (expectedStatus === undefined) {
      await this.#api.write('PUT', run, { body });
      return true;
    }
    return this.#api.change(`run ${args.runId}`, async () => {
      const found = await this.#api.findVersioned(run && `${run}/status`, readStatus);
      if (found && ![expectedStatus].flat().includes(found.record)) return false;
      await this.#api.write('PUT', run, { body, over: found?.etag ?? null });
      return true;
    });
  }

  override loadWorkflowSnapshot(key: RunKey): Promise<WorkflowRunState | null> {
    return this.#api.find(runPath(key), run => run.snapshot as WorkflowRunState);
  }

  override loadWorkflowRunStatus(key: RunKey): Promise<WorkflowRunStatus | null> {
    const run = runPath(key);
    return this.#api.find(run && `${run}/status`, readStatus);
  }

  override async updateWorkflowState(
    args: Argument<WorkflowsStorage['updateWorkflowState']>,
  ): Promise<WorkflowRunState | undefined> {
    const [run, { expectedStatus, ...state }] = [runPath(args), args.opts];
    if (!run) return undefined;
    try {
      const body = { state, expectedStatus, removeState: undefinedKeys(state) };
      return (await this.#api.call<Run | undefined>('PATCH', run, { body }))?.snapshot;
    } catch (error) {
      if (hasCode(error, 'unexpected-status') || hasCode(error, 'no-such-record')) return undefined;
      throw error;
    }
  }

  override updateWorkflowResults(
    args: Argument<WorkflowsStorage['updateWorkflowResults']>,
  ): ReturnType<WorkflowsStorage['updateWorkflowResults']> {
    const { stepId, result, requestContext, state } = args;
    return this.#api.change(`run ${args.runId}`, async () => {
      const found = await this.#api.findVersioned(runPath(args), readRun);
      if (!found) return {};
      const snapshot: WorkflowRunState = found.record.snapshot;
      const context = mergeWorkflowStepResult({ snapshot, stepId, result, requestContext, state });
      await this.#api.write('PUT', runPath(args), { body: { snapshot }, over: found.etag });
      return context;
    });
  }

  override async listWorkflowRuns(args: StorageListWorkflowRunsInput = {}): Promise<WorkflowRuns> {
    const { workflowName, resourceId, threadId, status, fromDate, toDate, summary, page, perPage } = args;
    const paging =
      typeof page === 'number' && typeof perPage === 'number' ? { page, perPage } : { perPage: false };
    const names = {
      workflowName: workflowName || undefined,
      resourceId: resourceId || undefined,
      threadId: threadId || undefined,
    };
    const query = { ...paging, ...names, status, fromDate, toDate, summary };
    const { runs, total } = await this.#api.call<{ runs: Wire[]; total: number }>('GET', '/workflow-runs', {
      query,
    });
    return { runs: runs.map(readRun), total };
  }

  override async getWorkflowRunById(
    args: Argument<WorkflowsStorage['getWorkflowRunById']>,
  ): Promise<WorkflowRun | null> {
    const { workflowName, runId, storageVersion } = args;
    if (storageVersion === 2) return null;
    return this.#api.find(
      workflowName ? runPath({ workflowName, runId }) : path`/workflow-runs/${runId}`,
      readRun,
    );
  }

  override deleteWorkflowRunById(key: RunKey): Promise<void> {
    return this.#api.writeIfFound('DELETE', runPath(key));
  }
}
