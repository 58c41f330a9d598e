/** The server's collections of JSON documents, which hold the domains that have no routes of their own. */

import {
  executeRetentionPrune,
  type PruneOptions,
  type PruneResult,
  type RetentionTablesDescriptor,
  resolveRetentionTargets,
  retentionCutoffMs,
  type TableRetentionPolicy,
} from '@mastra/core/storage';
import { Connection, type SpanhouseOptions } from './connection.js';
import { hasCode } from './errors.js';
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

export type Policies = Record<string, TableRetentionPolicy>;

/** Keeps a URL short. */
const IDS_PER_REQUEST = 50;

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
    const [distinct, found]: [string[], T[]] = [[...new Set(ids)], []];
    for (let start = 0; start < distinct.length; start += IDS_PER_REQUEST) {
      found.push(...(await this.list({ id: distinct.slice(start, start + IDS_PER_REQUEST) })));
    }
    return found;
  }

  async search({ perPage, where, ...search }: Search): Promise<{ found: T[]; total: number }> {
    const query = { ...search, where: whereJson(where), perPage: perPage ?? Number.MAX_SAFE_INTEGER };
    type Page = { documents: Wire[]; total: number };
    const page = await this.#api.call<Page>('GET', path`/collections/${this.name}`, { query });
    return { found: page.documents.map(this.#read), total: page.total };
  }

  async list(search: Search): Promise<T[]> {
    return (await this.search(search)).found;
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
  async deleteWhere(where: Where, most = Number.MAX_SAFE_INTEGER): Promise<number> {
    let [total, hasMore] = [0, true];
    while (hasMore && total < most) {
      type Done = { deleted: number; hasMore: boolean };
      const query = { where: whereJson(where), limit: most - total };
      const done = await this.#api.call<Done>('DELETE', path`/collections/${this.name}`, { query });
      [total, hasMore] = [total + done.deleted, done.hasMore];
    }
    return total;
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
    return executeRetentionPrune({
      domain: this.#domain,
      targets: resolveRetentionTargets({ policies, descriptor, order: Object.keys(descriptor) }),
      options,
      cutoffFor: ({ policy, anchorType }, now) => {
        const cutoff = retentionCutoffMs(policy, now);
        return anchorType === 'epoch-ms' ? cutoff : new Date(cutoff);
      },
      deleteBatch: ({ table, column }, cutoff, limit) =>
        this.collection(table, data => data).deleteWhere({ [column]: { lt: cutoff } }, limit),
    });
  }
}
