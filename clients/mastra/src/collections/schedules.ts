import { randomUUID } from 'node:crypto';
import {
  normalizeScheduleTarget,
  type PruneOptions,
  type PruneResult,
  type RetentionTablesDescriptor,
  type Schedule,
  type ScheduleFilter,
  type ScheduleStatus,
  SchedulesStorage,
  type ScheduleTrigger,
  type ScheduleTriggerListOptions,
  type ScheduleUpdate,
} from '@mastra/core/storage';
import type { SpanhouseOptions } from '../connection.js';
import { type Collection, Documents, given, type Policies, range } from '../documents.js';
import { invalid } from '../errors.js';
import { reader, type Wire } from '../wire.js';

/** In a patch, `undefined` keeps these and clears the others. */
const REQUIRED = ['cron', 'status', 'nextFireAt', 'target'];

const readFields = reader<Schedule>({
  optional: ['timezone', 'metadata', 'ownerType', 'ownerId', 'runAt', 'endAt'],
});

function readSchedule(data: Wire): Schedule {
  const schedule = readFields(data);
  return { ...schedule, target: normalizeScheduleTarget(schedule.target) };
}

/** When workflows and agents run by themselves, and each time that they did. */
export class SpanhouseSchedules extends SchedulesStorage {
  static override readonly retentionTables: RetentionTablesDescriptor = {
    triggers: { table: 'scheduleTriggers', column: 'actualFireAt', indexed: false, anchorType: 'epoch-ms' },
  };

  readonly #documents: Documents;
  readonly #schedules: Collection<Schedule>;
  readonly #triggers: Collection<ScheduleTrigger>;

  constructor(options: SpanhouseOptions) {
    super();
    this.#documents = new Documents(options, 'schedules');
    this.#schedules = this.#documents.collection('schedules', readSchedule);
    this.#triggers = this.#documents.collection('scheduleTriggers', reader({}));
  }

  async close(): Promise<void> {
    this.#documents.close();
  }

  override dangerouslyClearAll(): Promise<void> {
    return this.#documents.clear();
  }

  override prune(policies: Policies, options?: PruneOptions): Promise<PruneResult[]> {
    return this.#documents.prune(SpanhouseSchedules.retentionTables, policies, options);
  }

  override async createSchedule(schedule: Schedule): Promise<Schedule> {
    if (await this.#schedules.create(schedule.id, schedule)) return schedule;
    throw invalid(`Schedule with id "${schedule.id}" already exists`);
  }

  override getSchedule(id: string): Promise<Schedule | null> {
    return this.#schedules.get(id);
  }

  override async listSchedules({
    status,
    workflowId,
    ownerType,
    ownerId,
  }: ScheduleFilter = {}): Promise<Schedule[]> {
    const found = await this.#schedules.list({
      where: given({ status, ownerType, ownerId }),
      orderBy: 'createdAt',
    });
    return found.filter(
      ({ target }) => !workflowId || (target.type === 'workflow' && target.workflowId === workflowId),
    );
  }

  override listDueSchedules(now: number, limit = 100): Promise<Schedule[]> {
    const where = { status: 'active', nextFireAt: { lte: now } };
    return this.#schedules.list({ where, orderBy: 'nextFireAt', perPage: limit });
  }

  override updateSchedule(id: string, patch: ScheduleUpdate): Promise<Schedule> {
    const changes = Object.entries(patch).filter(
      ([name, value]) => value !== undefined || !REQUIRED.includes(name),
    );
    return this.#schedules.change(id, old => {
      if (!old) throw invalid(`Schedule ${id} not found`);
      return changes.length === 0
        ? old
        : readSchedule({ ...old, ...Object.fromEntries(changes), updatedAt: Date.now() });
    });
  }

  /** Of all processes that claim one firing, exactly one gets true. */
  override async updateScheduleNextFire(
    id: string,
    expectedNextFireAt: number,
    nextFireAt: number,
    lastFireAt: number,
    lastRunId: string,
    status: ScheduleStatus = 'active',
  ): Promise<boolean> {
    const claimed = await this.#schedules.change(id, old => {
      if (old?.status !== 'active' || old.nextFireAt !== expectedNextFireAt) return undefined;
      return { ...old, nextFireAt, lastFireAt, lastRunId, status, updatedAt: Date.now() };
    });
    return claimed !== undefined;
  }

  override async deleteSchedule(id: string): Promise<void> {
    await this.#triggers.deleteWhere({ scheduleId: id });
    await this.#schedules.delete(id);
  }

  override recordTrigger({
    id = randomUUID(),
    triggerKind = 'schedule-fire',
    ...trigger
  }: ScheduleTrigger): Promise<void> {
    return this.#triggers.save(id, { id, triggerKind, ...trigger });
  }

  override listTriggers(
    scheduleId: string,
    options: ScheduleTriggerListOptions = {},
  ): Promise<ScheduleTrigger[]> {
    const where = {
      scheduleId,
      ...given({ actualFireAt: range(options.fromActualFireAt, options.toActualFireAt) }),
    };
    return this.#triggers.list({ where, orderBy: 'actualFireAt', direction: 'DESC', perPage: options.limit });
  }
}
