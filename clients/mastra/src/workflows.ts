import {
  assertWorkflowStepGuard,
  type ClaimRunOwnershipInput,
  type ClaimRunOwnershipResult,
  matchesRunFence,
  type PruneOptions,
  type PruneResult,
  type RenewRunOwnershipInput,
  type RenewRunOwnershipResult,
  type RunFence,
  RunFenceConflictError,
  type RunOwnershipRecord,
  type StorageListWorkflowRunsInput,
  TABLE_WORKFLOW_RUN_OWNERS,
  TABLE_WORKFLOW_SNAPSHOT,
  type WorkflowRun,
  type WorkflowRuns,
  WorkflowsStorage,
} from '@mastra/core/storage';
import type { WorkflowRunState, WorkflowRunStatus } from '@mastra/core/workflows';
import { Connection, idBatches, type SpanhouseOptions } from './connection.js';
import { hasCode } from './errors.js';
import { claimOf, type Fenced, fenceOf } from './fences.js';
import { type Policies, pruneTables, type Tables } from './prune.js';
import { applyStepWrite, type StepResults, type StepWrite } from './step-results.js';
import { type Argument, type Path, path, reader, undefinedKeys, type Wire } from './wire.js';

const PRUNED: Tables = {
  workflowSnapshot: { table: TABLE_WORKFLOW_SNAPSHOT, column: 'updatedAt', route: '/old/workflow-runs' },
  runOwnership: { table: TABLE_WORKFLOW_RUN_OWNERS, column: 'updatedAt', route: '/old/run-owners' },
};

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

const readOwnerFields = reader<RunOwnershipRecord>({ dates: ['leaseExpiresAt'] });

function readOwner({ updatedAt: _notMastras, ...owner }: Wire): RunOwnershipRecord {
  return readOwnerFields(owner);
}

function readStatus({ status }: Wire): WorkflowRunStatus {
  return status as WorkflowRunStatus;
}

/** Version 2 is Mastra's run journal, which is off, so no run is stored in it. */
function runPath({ workflowName, runId, storageVersion }: RunKey): Path {
  return storageVersion === 2 ? undefined : path`/workflows/${workflowName}/runs/${runId}`;
}

/** Snapshots of workflow runs, for suspend and resume, and which execution owns each run. */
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

  override prune(policies: Policies, options?: PruneOptions): Promise<PruneResult[]> {
    return pruneTables(this.#api, 'workflows', PRUNED, policies, options);
  }

  override supportsConcurrentUpdates(): boolean {
    return true;
  }

  override supportsGuardedSnapshotWrites(): boolean {
    return true;
  }

  override supportsWorkflowStepGuards(): boolean {
    return true;
  }

  override supportsRunFencing(): boolean {
    return true;
  }

  override async claimRunOwnership(args: ClaimRunOwnershipInput): Promise<ClaimRunOwnershipResult> {
    const { runId, ownerId, leaseMs, force, expectedGeneration } = args;
    const body = { ownerId, leaseMs: Math.ceil(leaseMs), force, expectedGeneration };
    const [acquired, record] = await this.#attempt(path`/run-owners/${runId}/claim`, body);
    return { acquired, record } as ClaimRunOwnershipResult;
  }

  override async renewRunOwnership(args: RenewRunOwnershipInput): Promise<RenewRunOwnershipResult> {
    const body = { ...claimOf(args), leaseMs: Math.ceil(args.leaseMs) };
    const [renewed, record] = await this.#attempt(path`/run-owners/${args.runId}/renew`, body);
    return { renewed, record } as RenewRunOwnershipResult;
  }

  override async releaseRunOwnership(fence: RunFence): Promise<boolean> {
    const [released] = await this.#attempt(path`/run-owners/${fence.runId}/release`, claimOf(fence));
    return released;
  }

  async #attempt(route: Path, body: object): Promise<[boolean, RunOwnershipRecord | null]> {
    type Attempt = { applied: boolean; owner: Wire | null };
    const { applied, owner } = await this.#api.call<Attempt>('POST', route, { body });
    return [applied, owner && readOwner(owner)];
  }

  override async getRunOwnership({ runId }: { runId: string }): Promise<RunOwnershipRecord | null> {
    return (await this.getRunOwnerships({ runIds: [runId] })).get(runId) ?? null;
  }

  override async getRunOwnerships({
    runIds,
  }: {
    runIds: string[];
  }): Promise<Map<string, RunOwnershipRecord>> {
    const found = new Map<string, RunOwnershipRecord>();
    for (const id of idBatches(runIds)) {
      const { owners } = await this.#api.call<{ owners: Wire[] }>('GET', '/run-owners', { query: { id } });
      for (const owner of owners.map(readOwner)) found.set(owner.runId, owner);
    }
    return found;
  }

  override async persistWorkflowSnapshot(
    args: Argument<WorkflowsStorage['persistWorkflowSnapshot']>,
  ): Promise<boolean> {
    const { snapshot, resourceId, createdAt, updatedAt, expectedStatus } = args;
    const body = { snapshot, resourceId, createdAt, updatedAt, expectedStatus };
    const fenced = fenceOf(this, 'persistWorkflowSnapshot', args);
    try {
      await this.#api.write('PUT', runPath(args), { body, fenced });
      return true;
    } catch (error) {
      if (hasCode(error, 'unexpected-status')) return false;
      throw error;
    }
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
      const fenced = fenceOf(this, 'updateWorkflowState', args);
      return (await this.#api.call<Run | undefined>('PATCH', run, { body, fenced }))?.snapshot;
    } catch (error) {
      if (hasCode(error, 'unexpected-status') || hasCode(error, 'no-such-record')) return undefined;
      throw error;
    }
  }

  override updateWorkflowResults(write: StepWrite): Promise<StepResults> {
    const fenced = fenceOf(this, 'updateWorkflowResults', write);
    return this.#api.change(`run ${write.runId}`, async () => {
      const found = await this.#api.findVersioned(runPath(write), readRun);
      if (!found) {
        await this.#check(fenced);
        assertWorkflowStepGuard({ ...write, snapshot: null });
        return {};
      }
      const snapshot: WorkflowRunState = found.record.snapshot;
      let results: StepResults;
      try {
        results = applyStepWrite(snapshot, write);
      } catch (error) {
        await this.#check(fenced);
        throw error;
      }
      await this.#api.write('PUT', runPath(write), { body: { snapshot }, over: found.etag, fenced });
      return results;
    });
  }

  /** For a write that never reaches the server. An execution that lost its run must not carry on. */
  async #check(fenced: Fenced | undefined): Promise<void> {
    if (fenced && !matchesRunFence(await this.getRunOwnership(fenced.fence), fenced.fence)) {
      throw new RunFenceConflictError(fenced.fence, fenced.operation);
    }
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

  override deleteWorkflowRunById(args: RunKey & { fence?: RunFence }): Promise<void> {
    const fenced = fenceOf(this, 'deleteWorkflowRunById', args);
    return this.#api.writeIfFound('DELETE', runPath(args), { fenced });
  }
}
