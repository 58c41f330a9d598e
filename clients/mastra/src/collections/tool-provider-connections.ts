import {
  type StorageListToolProviderConnectionsInput,
  type StorageToolProviderConnection,
  type StorageToolProviderConnectionKey,
  type StorageUpsertToolProviderConnectionInput,
  ToolProviderConnectionsStorage,
} from '@mastra/core/storage';
import type { SpanhouseOptions } from '../connection.js';
import { type Collection, Documents, given, keyOf, oneOf } from '../documents.js';
import { reader } from '../wire.js';

function idOf({ authorId, providerId, connectionId }: StorageToolProviderConnectionKey): string {
  return keyOf(authorId, providerId, connectionId);
}

/** The accounts that users have connected to providers of tools. */
export class SpanhouseToolProviderConnections extends ToolProviderConnectionsStorage {
  readonly #documents: Documents;
  readonly #connections: Collection<StorageToolProviderConnection>;

  constructor(options: SpanhouseOptions) {
    super();
    this.#documents = new Documents(options, 'toolProviderConnections');
    this.#connections = this.#documents.collection('toolProviderConnections', reader({}));
  }

  override async init(): Promise<void> {}

  async close(): Promise<void> {
    this.#documents.close();
  }

  override dangerouslyClearAll(): Promise<void> {
    return this.#documents.clear();
  }

  override getConnectionById(
    key: StorageToolProviderConnectionKey,
  ): Promise<StorageToolProviderConnection | null> {
    return this.#connections.get(idOf(key));
  }

  override upsertConnection(
    input: StorageUpsertToolProviderConnectionInput,
  ): Promise<StorageToolProviderConnection> {
    return this.#connections.change(idOf(input), old => {
      const [updatedAt, scope] = [new Date(), input.scope ?? old?.scope ?? 'per-author'];
      return {
        ...input,
        label: input.label ?? null,
        scope,
        createdAt: old?.createdAt ?? updatedAt,
        updatedAt,
      };
    });
  }

  override listConnectionsByAuthor(
    input: StorageListToolProviderConnectionsInput,
  ): Promise<StorageToolProviderConnection[]> {
    const { authorId, providerId, toolkit, scope } = input;
    return this.#connections.list({
      where: given({ authorId, providerId: oneOf(providerId), toolkit: oneOf(toolkit), scope }),
    });
  }

  override async deleteConnection(key: StorageToolProviderConnectionKey): Promise<void> {
    await this.#connections.delete(idOf(key));
  }
}
