import type { MastraDBMessage } from '@mastra/core/agent';
import type { StorageThreadType } from '@mastra/core/memory';
import {
  type MemoryStorage,
  type PaginationInfo,
  type PruneOptions,
  type PruneResult,
  type RunFence,
  type StorageCloneThreadInput,
  type StorageCopyThreadOutput,
  type StorageListMessagesByResourceIdInput,
  type StorageListMessagesInput,
  type StorageListMessagesOutput,
  type StorageListThreadsInput,
  type StorageListThreadsOutput,
  type StorageResourceType,
  TABLE_MEMORY_RUN_FENCES,
  TABLE_MESSAGES,
  TABLE_RESOURCES,
  TABLE_THREADS,
} from '@mastra/core/storage';
import { Connection, type SpanhouseOptions } from './connection.js';
import { invalid } from './errors.js';
import { claimOf, type Fenced, fenceOf } from './fences.js';
import { ObservationalMemory } from './observational-memory.js';
import { type Policies, pruneTables, type Tables } from './prune.js';
import { type Argument, type Path, pageQuery, path, reader, undefinedKeys, type Wire } from './wire.js';

const PRUNED: Tables = {
  messages: { table: TABLE_MESSAGES, column: 'createdAt', route: '/old/messages' },
  resources: { table: TABLE_RESOURCES, column: 'createdAt', route: '/old/resources' },
  threads: { table: TABLE_THREADS, column: 'createdAt', route: '/old/threads' },
  runFences: { table: TABLE_MEMORY_RUN_FENCES, column: 'retiredAt', route: '/old/run-fences' },
};

const readThread = reader<StorageThreadType>({ optional: ['metadata'] });
const readClone = reader({ dates: ['clonedAt'] });
const readResource = reader<StorageResourceType>({ optional: ['workingMemory', 'metadata'] });
const readMessageFields = reader<MastraDBMessage>({ optional: ['resourceId', 'type'] });

/** Mastra names a message's type only where it is not the present format. */
function readMessage(message: Wire): MastraDBMessage {
  if (message.type === 'v2') message.type = null;
  return readMessageFields(message);
}

function isBlank(id: string | undefined): boolean {
  return typeof id !== 'string' || id.trim() === '';
}

/** Threads, messages, working memory and observational memory. */
export class SpanhouseMemory extends ObservationalMemory {
  override readonly supportsPartialThreadUpdate = true;
  override readonly supportsAtomicWorkingMemoryMerge = true;
  readonly #api: Connection;

  constructor(options: SpanhouseOptions) {
    const api = new Connection(options);
    super(api);
    this.#api = api;
  }

  async close(): Promise<void> {
    this.#api.close();
  }

  override dangerouslyClearAll(): Promise<void> {
    return this.#api.write('DELETE', '/state/domains/memory');
  }

  override prune(policies: Policies, options?: PruneOptions): Promise<PruneResult[]> {
    return pruneTables(this.#api, 'memory', PRUNED, policies, options);
  }

  override supportsRunFencing(): boolean {
    return true;
  }

  override raiseRunFence(fence: RunFence): Promise<boolean> {
    return this.#changeFence(path`/run-fences/${fence.runId}/raise`, fence);
  }

  override retireRunFence(fence: RunFence): Promise<boolean> {
    return this.#changeFence(path`/run-fences/${fence.runId}/retire`, fence);
  }

  async #changeFence(route: Path, fence: RunFence): Promise<boolean> {
    return (await this.#api.call<{ applied: boolean }>('POST', route, { body: claimOf(fence) })).applied;
  }

  override getThreadById({
    threadId,
    resourceId,
  }: Argument<MemoryStorage['getThreadById']>): Promise<StorageThreadType | null> {
    return this.#api.find(path`/threads/${threadId}`, readThread, { resourceId });
  }

  override async saveThread({
    thread,
    fence,
  }: Argument<MemoryStorage['saveThread']>): Promise<StorageThreadType> {
    const fenced = fenceOf(this, 'saveThread', { fence });
    return readThread(await this.#api.call('PUT', path`/threads/${thread.id}`, { body: thread, fenced }));
  }

  override updateThread({
    id,
    title,
    metadata,
    fence,
  }: Argument<MemoryStorage['updateThread']>): Promise<StorageThreadType> {
    return this.#patchThread(id, { title, metadata }, fenceOf(this, 'updateThread', { fence }));
  }

  override updateThreadMetadata(
    args: Argument<MemoryStorage['updateThreadMetadata']>,
  ): Promise<StorageThreadType | null> {
    const { id, resourceId, update } = args;
    const fenced = fenceOf(this, 'updateThreadMetadata', args);
    return this.#api.change(`thread ${id}`, async () => {
      const found = await this.#api.findVersioned(path`/threads/${id}`, readThread, { resourceId });
      if (!found) return null;
      const metadata = update(found.record);
      return metadata ? this.#patchThread(id, { metadata }, fenced, found.etag) : found.record;
    });
  }

  async #patchThread(
    id: string,
    patch: Partial<StorageThreadType>,
    fenced: Fenced | undefined,
    over?: string,
  ): Promise<StorageThreadType> {
    const body = { ...patch, removeMetadata: undefinedKeys(patch.metadata) };
    return readThread(await this.#api.call('PATCH', path`/threads/${id}`, { body, over, fenced }));
  }

  override deleteThread({ threadId }: Argument<MemoryStorage['deleteThread']>): Promise<void> {
    return this.#api.writeIfFound('DELETE', path`/threads/${threadId}`);
  }

  override async listThreads(args: StorageListThreadsInput = {}): Promise<StorageListThreadsOutput> {
    const { resourceId, metadata } = args.filter ?? {};
    const query = { ...pageQuery(args, args.orderBy), resourceId: resourceId || undefined, metadata };
    const page = await this.#api.call<PaginationInfo & { threads: Wire[] }>('GET', '/threads', { query });
    return { ...page, threads: page.threads.map(readThread) };
  }

  override async copyThread(args: StorageCloneThreadInput): Promise<StorageCopyThreadOutput> {
    const { sourceThreadId, newThreadId, resourceId, title, metadata, options } = args;
    const body = { newThreadId, resourceId, title, metadata, options };
    type Copy = { thread: Wire; messageIdMap: Record<string, string> };
    const copy = await this.#api.call<Copy>('POST', path`/threads/${sourceThreadId}/copies`, { body });
    const thread = readThread(copy.thread);
    readClone(thread.metadata?.clone as Wire);
    return { ...copy, thread };
  }

  override async listMessages(args: StorageListMessagesInput): Promise<StorageListMessagesOutput> {
    const threadId = [args.threadId ?? []].flat();
    // Without one, the server would list every thread of the resource.
    if (threadId.length === 0 || threadId.some(isBlank)) {
      throw invalid('threadId must be a non-empty string or array of non-empty strings');
    }
    return this.#searchMessages(args, threadId);
  }

  override listMessagesByResourceId(
    args: StorageListMessagesByResourceIdInput,
  ): Promise<StorageListMessagesOutput> {
    return this.#searchMessages(args);
  }

  async #searchMessages(
    args: Omit<StorageListMessagesInput, 'threadId'>,
    threadId?: string[],
  ): Promise<StorageListMessagesOutput> {
    const body = {
      ...pageQuery(args, args.orderBy),
      ...args.filter?.dateRange,
      threadId,
      resourceId: args.resourceId || undefined,
      metadata: args.filter?.metadata,
      include: args.include?.map(({ threadId: _ignored, ...window }) => window),
      includeTotal: args.includeTotal,
    };
    const page = await this.#api.call<PaginationInfo & { messages: Wire[] }>('POST', '/message-search', {
      body,
    });
    // Mastra wants a number even where it asked for no count.
    const total = page.total ?? page.page * (page.perPage || 0) + page.messages.length;
    return { ...page, total, messages: page.messages.map(readMessage) };
  }

  override async listMessagesById({
    messageIds,
  }: Argument<MemoryStorage['listMessagesById']>): Promise<{ messages: MastraDBMessage[] }> {
    if (messageIds.length === 0) return { messages: [] };
    return { messages: await this.#messages('POST', '/message-search', { id: messageIds }) };
  }

  override async saveMessages({
    messages,
    fence,
  }: Argument<MemoryStorage['saveMessages']>): Promise<{ messages: MastraDBMessage[] }> {
    if (messages.length === 0) return { messages };
    if (messages.some(({ threadId }) => isBlank(threadId))) throw invalid('Thread ID is required');
    // One that is left out is fine, as in Mastra's type.
    if (messages.some(({ resourceId }) => resourceId === null)) {
      throw invalid('Expected to find a resourceId for message, but it is null');
    }
    return {
      messages: await this.#messages(
        'POST',
        '/messages',
        { messages },
        fenceOf(this, 'saveMessages', { fence }),
      ),
    };
  }

  override updateMessages({
    messages,
    fence,
  }: Argument<MemoryStorage['updateMessages']>): Promise<MastraDBMessage[]> {
    return this.#messages('PATCH', '/messages', { messages }, fenceOf(this, 'updateMessages', { fence }));
  }

  async #messages(
    method: 'POST' | 'PATCH',
    route: string,
    body: object,
    fenced?: Fenced,
  ): Promise<MastraDBMessage[]> {
    const { messages } = await this.#api.call<{ messages: Wire[] }>(method, route, { body, fenced });
    return messages.map(readMessage);
  }

  override async deleteMessages(messageIds: string[], options?: { fence?: RunFence }): Promise<void> {
    const fenced = fenceOf(this, 'deleteMessages', options);
    if (messageIds.length > 0)
      await this.#api.write('DELETE', '/messages', { body: { id: messageIds }, fenced });
  }

  override getResourceById({
    resourceId,
  }: Argument<MemoryStorage['getResourceById']>): Promise<StorageResourceType | null> {
    return this.#api.find(path`/resources/${resourceId}`, readResource);
  }

  override async saveResource({
    resource,
  }: Argument<MemoryStorage['saveResource']>): Promise<StorageResourceType> {
    return readResource(await this.#api.call('PUT', path`/resources/${resource.id}`, { body: resource }));
  }

  override async updateResource(
    args: Argument<MemoryStorage['updateResource']>,
  ): Promise<StorageResourceType> {
    const { resourceId, workingMemory, metadata } = args;
    const body = { workingMemory, metadata, removeMetadata: undefinedKeys(metadata) };
    const fenced = fenceOf(this, 'updateResource', args);
    return readResource(await this.#api.call('PATCH', path`/resources/${resourceId}`, { body, fenced }));
  }

  override mergeResourceWorkingMemory(
    args: Argument<MemoryStorage['mergeResourceWorkingMemory']>,
  ): Promise<StorageResourceType> {
    const route = path`/resources/${args.resourceId}`;
    const fenced = fenceOf(this, 'mergeResourceWorkingMemory');
    return this.#api.change(`resource ${args.resourceId}`, async () => {
      const found = await this.#api.findVersioned(route, readResource);
      const body = { workingMemory: args.merge(found?.record.workingMemory) };
      return readResource(await this.#api.call('PATCH', route, { body, over: found?.etag ?? null, fenced }));
    });
  }
}
