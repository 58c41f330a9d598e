import { BlobStore, type StorageBlobEntry } from '@mastra/core/storage';
import type { SpanhouseOptions } from '../connection.js';
import { type Collection, Documents } from '../documents.js';
import { reader } from '../wire.js';

/** The files of skills, by the hash of their content. */
export class SpanhouseBlobs extends BlobStore {
  readonly #documents: Documents;
  readonly #blobs: Collection<StorageBlobEntry>;

  constructor(options: SpanhouseOptions) {
    super();
    this.#documents = new Documents(options, 'blobs');
    this.#blobs = this.#documents.collection('blobs', reader({}));
  }

  override async init(): Promise<void> {}

  async close(): Promise<void> {
    this.#documents.close();
  }

  override dangerouslyClearAll(): Promise<void> {
    return this.#documents.clear();
  }

  /** The first entry of a hash stays. */
  override async put(entry: StorageBlobEntry): Promise<void> {
    await this.#blobs.create(entry.hash, { ...entry, createdAt: entry.createdAt ?? new Date() });
  }

  override async putMany(entries: StorageBlobEntry[]): Promise<void> {
    await Promise.all(entries.map(entry => this.put(entry)));
  }

  override get(hash: string): Promise<StorageBlobEntry | null> {
    return this.#blobs.get(hash);
  }

  override async getMany(hashes: string[]): Promise<Map<string, StorageBlobEntry>> {
    return new Map((await this.#blobs.getMany(hashes)).map(entry => [entry.hash, entry]));
  }

  override async has(hash: string): Promise<boolean> {
    return (await this.#blobs.count({ id: [hash] })) > 0;
  }

  override delete(hash: string): Promise<boolean> {
    return this.#blobs.delete(hash);
  }
}
