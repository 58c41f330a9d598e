import {
  type PruneOptions,
  type PruneResult,
  type RetentionTablesDescriptor,
  ThreadStateStorage,
} from '@mastra/core/storage';
import type { SpanhouseOptions } from '../connection.js';
import { type Collection, Documents, keyOf, type Policies } from '../documents.js';
import { type Argument, reader } from '../wire.js';

type Key = Argument<ThreadStateStorage['deleteState']>;
type State = Key & { value: unknown; updatedAt: Date };

/** A thread's task list, goal and other state, each under its type. */
export class SpanhouseThreadState extends ThreadStateStorage {
  static override readonly retentionTables: RetentionTablesDescriptor = {
    threadState: { table: 'threadStates', column: 'updatedAt', indexed: false },
  };

  readonly #documents: Documents;
  readonly #states: Collection<State>;

  constructor(options: SpanhouseOptions) {
    super();
    this.#documents = new Documents(options, 'threadState');
    this.#states = this.#documents.collection('threadStates', reader({}));
  }

  override async init(): Promise<void> {}

  async close(): Promise<void> {
    this.#documents.close();
  }

  override dangerouslyClearAll(): Promise<void> {
    return this.#documents.clear();
  }

  override prune(policies: Policies, options?: PruneOptions): Promise<PruneResult[]> {
    return this.#documents.prune(SpanhouseThreadState.retentionTables, policies, options);
  }

  override async getState<T = unknown>({ threadId, type }: Key): Promise<T | undefined> {
    return (await this.#states.get(keyOf(threadId, type)))?.value as T | undefined;
  }

  override setState<T = unknown>({ threadId, type, value }: Key & { value: T }): Promise<void> {
    return this.#states.save(keyOf(threadId, type), {
      threadId,
      type,
      value: value ?? null,
      updatedAt: new Date(),
    });
  }

  override async deleteState({ threadId, type }: Key): Promise<void> {
    await this.#states.delete(keyOf(threadId, type));
  }
}
