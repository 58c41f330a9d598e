/** The server's collections of JSON documents, which hold the domains that have no routes of their own. */

import type {
  PruneOptions,
  PruneResult,
  RetentionPruneTarget,
  RetentionTablesDescriptor,
} from '@mastra/core/storage';
import { Connection, idBatches, type SpanhouseOptions } from './connection.js';
import { hasCode } from './errors.js';
import { deleteUpTo, type Policies, pruneWith } from './prune.js';
import { type Path, path, type Wire } from './wire.js';

/**
 * By top-level members: a value, `null`, or operators such as `{ lt: 5 }`. An id that is missing by
 * mistake must not match everything, so `undefined` counts as `null`.
 */
export type Where = Record<string, unknown>;

export interface Search {
  where?: Where;
  id?: string[];
  orderBy?: string;
  direction?: 'ASC' | 'DESC';
  page?: number;
  /** By default, all. */
  perPage?: number;
}

/** A document of the same domain, which is saved in the same transaction. */
export interface Other {
  collection: string;
  id: string;
  data: object;
}

export type { Policies };

/** The id of a record whose key has several parts. */
export function keyOf(...parts: string[]): string {
  return JSON.stringify(parts);
}

/** Without the members that are `undefined`. */
export function given(members: object): Wire {
  return Object.fromEntries(Object.entries(members).filter(([, value]) => value !== undefined));
}

function whereJson(where: Where = {}): Wire {
  return Object.fromEntries(Object.entries(where).map(([name, value]) => [name, value ?? null]));
}

/** One value or a list, where an absent one is no condition. */
export function oneOf(values: string | string[] | undefined): object | undefined {
  return values ? { in: [values].flat() } : undefined;
}

/** From `gte` and before `lt`, where either may be absent. */
export function range(gte: unknown, lt: unknown): object | undefined {
  return gte == null && lt == null ? undefined : { gte: gte ?? undefined, lt: lt ?? undefined };
}

export class Collection<T extends object> {
  readonly name: string;
  readonly #api: Connection;
  readonly #read: (document: Wire) => T;

  constructor(api: Connection, name: string, read: (data: Wire) => T) {
    this.name = name;
    this.#api = api;
    this.#read = document => read(document.data as Wire);
  }

  #path(id: string): Path {
    return path`/collections/${this.name}/${id}`;
  }

  get(id: string): Promise<T | null> {
    return this.#api.find(this.#path(id), this.#read);
  }

  /** Those that exist, in any order. */
  async getMany(ids: string[]): Promise<T[]> {
    const found: T[] = [];
    for (const id of idBatches(ids)) found.push(...(await this.list({ id })));
    return found;
  }

  search(search: Search): Promise<{ found: T[]; total: number }> {
    return this.#page(search, true);
  }

  async list(search: Search): Promise<T[]> {
    return (await this.#page(search, false)).found;
  }

  /** Counting costs a second query wherever there is more than a page. */
  async #page(
    { perPage, where, ...search }: Search,
    includeTotal: boolean,
  ): Promise<{ found: T[]; total: number }> {
    const query = {
      ...search,
      where: whereJson(where),
      perPage: perPage ?? Number.MAX_SAFE_INTEGER,
      includeTotal,
    };
    type Page = { documents: Wire[]; total: number };
    const page = await this.#api.call<Page>('GET', path`/collections/${this.name}`, { query });
    return { found: page.documents.map(this.#read), total: page.total };
  }

  async first(search: Search): Promise<T | null> {
    return (await this.list({ ...search, perPage: 1 }))[0] ?? null;
  }

  async count(search: Search): Promise<number> {
    return (await this.search({ ...search, perPage: 0 })).total;
  }

  save(id: string, data: T): Promise<void> {
    return this.#api.write('PUT', this.#path(id), { body: { data } });
  }

  /** False, and nothing is saved, if the id is taken. */
  create(id: string, data: T, alsoSave?: Other[]): Promise<boolean> {
    return isApplied(this.#api.write('PUT', this.#path(id), { body: { data, alsoSave }, over: null }));
  }

  /**
   * Atomic across processes: `change` runs again if another write came between. It gives the new
   * record, or `undefined` to save nothing, and may add to `alsoSave`.
   */
  change<Result extends T | undefined>(
    id: string,
    change: (old: T | undefined, alsoSave: Other[]) => Result | Promise<Result>,
  ): Promise<Result> {
    return this.#api.change(`${this.name} ${id}`, async () => {
      const [old, alsoSave] = [await this.#api.findVersioned(this.#path(id), this.#read), []];
      const data = await change(old?.record, alsoSave);
      if (!data) return data;
      await this.#api.write('PUT', this.#path(id), { body: { data, alsoSave }, over: old?.etag ?? null });
      return data;
    });
  }

  /** Whether it existed. */
  async delete(id: string): Promise<boolean> {
    const target = this.#path(id);
    return target !== undefined && isApplied(this.#api.write('DELETE', target, { over: '*' }));
  }

  /** Gives how many it deleted. */
  deleteWhere(where: Where, most = Number.MAX_SAFE_INTEGER): Promise<number> {
    return deleteUpTo(this.#api, path`/collections/${this.name}`, { where: whereJson(where) }, most);
  }
}

async function isApplied(conditionalWrite: Promise<void>): Promise<boolean> {
  try {
    await conditionalWrite;
    return true;
  } catch (error) {
    if (hasCode(error, 'version-mismatch')) return false;
    throw error;
  }
}

/** One domain's way to the server. */
export class Documents {
  readonly #api: Connection;
  readonly #domain: string;

  constructor(options: SpanhouseOptions, domain: string) {
    this.#api = new Connection(options);
    this.#domain = domain;
  }

  collection<T extends object>(name: string, read: (data: Wire) => T): Collection<T> {
    return new Collection(this.#api, name, read);
  }

  clear(): Promise<void> {
    return this.#api.write('DELETE', path`/state/domains/${this.#domain}`);
  }

  close(): void {
    this.#api.close();
  }

  /** In `descriptor`, a table is a collection and a column is a member. */
  prune(
    descriptor: RetentionTablesDescriptor,
    policies: Policies,
    options?: PruneOptions,
  ): Promise<PruneResult[]> {
    const deleteBatch = (
      { table, column, anchorType }: RetentionPruneTarget,
      before: number,
      limit: number,
    ): Promise<number> => {
      const lt = anchorType === 'epoch-ms' ? before : new Date(before);
      return this.collection(table, data => data).deleteWhere({ [column]: { lt } }, limit);
    };
    return pruneWith(deleteBatch, this.#domain, descriptor, policies, options);
  }
}
