import type { BackgroundTask, TaskFilter, TaskListResult } from '@mastra/core/background-tasks';
import {
  BackgroundTasksStorage,
  type PruneOptions,
  type PruneResult,
  type RetentionTablesDescriptor,
} from '@mastra/core/storage';
import type { SpanhouseOptions } from '../connection.js';
import { type Collection, Documents, given, oneOf, type Policies, range, type Where } from '../documents.js';
import { reader } from '../wire.js';

type Update = Parameters<BackgroundTasksStorage['updateTask']>;

const IDS = ['agentId', 'threadId', 'runId', 'resourceId', 'toolName', 'toolCallId'] as const;

const readTask = reader<BackgroundTask>({
  dates: ['startedAt', 'suspendedAt', 'completedAt', 'leaseExpiresAt', 'expiresAt'],
});

function whereOf(filter: TaskFilter): Where {
  const where: Where = Object.fromEntries(IDS.map(name => [name, filter[name] || undefined]));
  where.status = oneOf(filter.status);
  where[filter.dateFilterBy ?? 'createdAt'] = range(filter.fromDate, filter.toDate);
  if (filter.hasExpiresAt !== undefined)
    where.expiresAt = { ...(where.expiresAt as object), exists: filter.hasExpiresAt };
  return given(where);
}

/** `undefined` expects nothing, and `null` that the field is empty. */
function isAsExpected(task: BackgroundTask, expected: NonNullable<Update[2]>): boolean {
  const pairs = [
    [expected.expectedStatus, task.status],
    [expected.expectedOwnerId, task.ownerId],
    [expected.expectedLeaseExpiresAt, task.leaseExpiresAt],
    [expected.expectedSuspendedAt, task.suspendedAt],
  ];
  return pairs.every(([wanted, found]) => wanted === undefined || wanted?.valueOf() === found?.valueOf());
}

/** Tool calls that go on after the turn that made them. */
export class SpanhouseBackgroundTasks extends BackgroundTasksStorage {
  static override readonly retentionTables: RetentionTablesDescriptor = {
    backgroundTasks: { table: 'backgroundTasks', column: 'completedAt', indexed: false },
  };

  readonly #documents: Documents;
  readonly #tasks: Collection<BackgroundTask>;

  constructor(options: SpanhouseOptions) {
    super();
    this.#documents = new Documents(options, 'backgroundTasks');
    this.#tasks = this.#documents.collection('backgroundTasks', readTask);
  }

  async close(): Promise<void> {
    this.#documents.close();
  }

  override dangerouslyClearAll(): Promise<void> {
    return this.#documents.clear();
  }

  override prune(policies: Policies, options?: PruneOptions): Promise<PruneResult[]> {
    return this.#documents.prune(SpanhouseBackgroundTasks.retentionTables, policies, options);
  }

  override readonly supportsTaskExpiry = true;

  override createTask(task: BackgroundTask): Promise<void> {
    return this.#tasks.save(task.id, task);
  }

  override async updateTask(taskId: string, update: Update[1], expected: Update[2] = {}): Promise<boolean> {
    if (Object.keys(update).length === 0) return false;
    const updated = await this.#tasks.change(taskId, old =>
      old && isAsExpected(old, expected) ? { ...old, ...update } : undefined,
    );
    return updated !== undefined;
  }

  override getTask(taskId: string): Promise<BackgroundTask | null> {
    return this.#tasks.get(taskId);
  }

  override async listTasks(filter: TaskFilter): Promise<TaskListResult> {
    const { found, total } = await this.#tasks.search({
      where: whereOf(filter),
      orderBy: filter.orderBy ?? 'createdAt',
      direction: filter.orderDirection === 'desc' ? 'DESC' : 'ASC',
      page: filter.perPage == null ? 0 : filter.page,
      perPage: filter.perPage,
    });
    return { tasks: found, total };
  }

  override async deleteTask(taskId: string): Promise<void> {
    await this.#tasks.delete(taskId);
  }

  /** An empty filter deletes nothing. */
  override async deleteTasks(filter: TaskFilter): Promise<void> {
    const where = whereOf(filter);
    if (Object.keys(where).length > 0) await this.#tasks.deleteWhere(where);
  }

  override getRunningCount(): Promise<number> {
    return this.#tasks.count({ where: { status: 'running' } });
  }

  override getRunningCountByAgent(agentId: string): Promise<number> {
    return this.#tasks.count({ where: { status: 'running', agentId } });
  }
}
