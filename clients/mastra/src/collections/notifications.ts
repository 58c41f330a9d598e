import { randomUUID } from 'node:crypto';
import {
  type CreateNotificationInput,
  type ListDueNotificationsInput,
  type ListNotificationsInput,
  type NotificationRecord,
  NotificationsStorage,
  type PruneOptions,
  type PruneResult,
  type RetentionTablesDescriptor,
  type UpdateNotificationInput,
} from '@mastra/core/storage';
import type { SpanhouseOptions } from '../connection.js';
import { type Collection, Documents, given, keyOf, oneOf, type Policies } from '../documents.js';
import { invalid } from '../errors.js';
import { reader } from '../wire.js';

/** When it came into the status of that name. */
const STAMPS = ['deliveredAt', 'seenAt', 'dismissedAt', 'archivedAt', 'discardedAt'];
const DUE = ['deliverAt', 'summaryAt'] as const;

const readNotification = reader<NotificationRecord>({
  dates: [...STAMPS, ...DUE, 'lastDeliveryAttemptAt'],
  optional: [...DUE],
});

function dueAt(record: NotificationRecord): number {
  return Math.min(...DUE.map(name => record[name]?.getTime() ?? Infinity));
}

function coalesced(old: NotificationRecord, input: CreateNotificationInput): NotificationRecord {
  return {
    ...old,
    summary: input.summary,
    payload: input.payload ?? old.payload,
    priority: input.priority ?? old.priority,
    deliverAt: input.deliverAt ?? old.deliverAt,
    summaryAt: input.summaryAt ?? old.summaryAt,
    deliveryReason: input.deliveryReason ?? old.deliveryReason,
    attributes: input.attributes ? { ...old.attributes, ...input.attributes } : old.attributes,
    metadata: input.metadata ? { ...old.metadata, ...input.metadata } : old.metadata,
    coalescedCount: (old.coalescedCount ?? 1) + 1,
    updatedAt: new Date(),
  };
}

/** What is waiting to be told to a thread's agent, and what has been. */
export class SpanhouseNotifications extends NotificationsStorage {
  static override readonly retentionTables: RetentionTablesDescriptor = {
    notifications: { table: 'notifications', column: 'createdAt', indexed: false },
  };

  readonly #documents: Documents;
  readonly #notifications: Collection<NotificationRecord>;

  constructor(options: SpanhouseOptions) {
    super();
    this.#documents = new Documents(options, 'notifications');
    this.#notifications = this.#documents.collection('notifications', readNotification);
  }

  async close(): Promise<void> {
    this.#documents.close();
  }

  override dangerouslyClearAll(): Promise<void> {
    return this.#documents.clear();
  }

  override prune(policies: Policies, options?: PruneOptions): Promise<PruneResult[]> {
    return this.#documents.prune(SpanhouseNotifications.retentionTables, policies, options);
  }

  override async createNotification(input: CreateNotificationInput): Promise<NotificationRecord> {
    const alike = await this.#pendingAlike(input);
    const merged =
      alike &&
      (await this.#notifications.change(keyOf(alike.threadId, alike.id), old =>
        old?.status === 'pending' ? coalesced(old, input) : undefined,
      ));
    if (merged) return merged;
    const { id = randomUUID(), priority = 'medium', createdAt = new Date() } = input;
    const counts = { coalescedCount: 1, deliveryAttempts: 0 };
    const record: NotificationRecord = {
      ...input,
      ...counts,
      id,
      priority,
      status: 'pending',
      createdAt,
      updatedAt: createdAt,
    };
    await this.#notifications.save(keyOf(input.threadId, id), record);
    return record;
  }

  async #pendingAlike(input: CreateNotificationInput): Promise<NotificationRecord | undefined> {
    const { threadId, source, kind, agentId = null, resourceId = null } = input;
    const keys = (['dedupeKey', 'coalesceKey'] as const).filter(name => input[name]);
    if (keys.length === 0) return undefined;
    const where = { threadId, source, kind, agentId, resourceId, status: 'pending' };
    const pending = await this.#notifications.list({ where, orderBy: 'updatedAt', direction: 'DESC' });
    return pending.find(other => keys.some(name => other[name] === input[name]));
  }

  override async listNotifications(input: ListNotificationsInput): Promise<NotificationRecord[]> {
    const [text, limit] = [input.search?.toLowerCase(), input.limit || undefined];
    const names = ['status', 'priority', 'source', 'resourceId', 'agentId'] as const;
    const where = {
      threadId: input.threadId,
      ...given(Object.fromEntries(names.map(name => [name, oneOf(input[name])]))),
    };
    const found = await this.#notifications.list({
      where,
      orderBy: 'updatedAt',
      direction: 'DESC',
      perPage: text ? undefined : limit,
    });
    if (!text) return found;
    return found
      .filter(({ summary, kind }) => [summary, kind].some(it => it.toLowerCase().includes(text)))
      .slice(0, limit);
  }

  override async listDueNotifications({
    now,
    agentId,
    resourceId,
    limit,
  }: ListDueNotificationsInput): Promise<NotificationRecord[]> {
    const pending = given({ status: 'pending', agentId: oneOf(agentId), resourceId: oneOf(resourceId) });
    const perPage = limit || undefined;
    const lists = DUE.map(orderBy =>
      this.#notifications.list({ where: { ...pending, [orderBy]: { lte: now } }, orderBy, perPage }),
    );
    const due = new Map((await Promise.all(lists)).flat().map(it => [keyOf(it.threadId, it.id), it]));
    return [...due.values()]
      .sort((a, b) => dueAt(a) - dueAt(b) || +a.updatedAt - +b.updatedAt)
      .slice(0, perPage);
  }

  override getNotification({
    threadId,
    id,
  }: {
    threadId: string;
    id: string;
  }): Promise<NotificationRecord | null> {
    return this.#notifications.get(keyOf(threadId, id));
  }

  override updateNotification(input: UpdateNotificationInput): Promise<NotificationRecord> {
    const { threadId, id, status } = input;
    return this.#notifications.change(keyOf(threadId, id), old => {
      if (!old) throw invalid(`Notification ${id} was not found for thread ${threadId}`);
      const updatedAt = new Date();
      const stamp = STAMPS.includes(`${status}At`) && { [`${status}At`]: updatedAt };
      return readNotification({ ...old, ...given(input), ...stamp, updatedAt });
    });
  }
}
