import type { StorageDomains } from '@mastra/core/storage';
import { Connection, type SpanhouseOptions } from '../connection.js';
import type { Other } from '../documents.js';
import { SpanhouseStore } from '../store.js';
import { type Path, path, toJson } from '../wire.js';

/** In characters, and well below the server's default limit on a request. */
const REQUEST_SIZE = 4_000_000;
const RECORDS_PER_REQUEST = 500;

/** All of `records`, in order, in lists that each fit a request. */
export function* requests<T>(records: T[]): Generator<T[]> {
  let [start, size] = [0, 0];
  for (const [index, record] of records.entries()) {
    const { length } = toJson(record);
    if (index > start && (size + length > REQUEST_SIZE || index - start === RECORDS_PER_REQUEST)) {
      yield records.slice(start, index);
      [start, size] = [index, 0];
    }
    size += length;
  }
  if (start < records.length) yield records.slice(start);
}

/** The server that is copied to. Mastra's methods stamp many records anew, and these writes do not. */
export class Target {
  readonly api: Connection;
  readonly stores: Required<StorageDomains>;
  readonly #store: SpanhouseStore;

  constructor(options: SpanhouseOptions) {
    this.api = new Connection(options);
    this.#store = new SpanhouseStore({ ...options, id: 'copy' });
    this.stores = this.#store.stores as Required<StorageDomains>;
  }

  put(route: Path, body: object): Promise<void> {
    return this.api.write('PUT', route, { body });
  }

  /** They must be of one domain. */
  async saveDocuments(documents: Other[]): Promise<void> {
    for (const alsoSave of requests(documents)) {
      // The server writes this one after the others, and orders equals by their first write.
      const { collection, id, data } = alsoSave.pop() as Other;
      await this.put(path`/collections/${collection}/${id}`, { data, alsoSave });
    }
  }

  close(): Promise<void> {
    this.api.close();
    return this.#store.close();
  }
}
