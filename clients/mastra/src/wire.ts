/** Mastra's values as the API takes them, and back. */

import type { ListOrderBy, StoragePagination } from '@mastra/core/storage';
import { safeStringify } from '@mastra/core/utils';

/** `undefined` for a path with an id that no record can have. */
export type Path = string | undefined;

export type Query = Record<string, unknown>;

/** A record as JSON has it. */
export type Wire = Record<string, unknown>;

/** A template whose values are ids. */
export function path(parts: TemplateStringsArray, ...ids: string[]): Path {
  if (ids.some(id => typeof id !== 'string' || id === '' || !id.isWellFormed())) return undefined;
  // HTTP clients and proxies remove the segments `.` and `..`.
  const segment = (id: string): string => (/^~*\.\.?$/.test(id) ? `~${id}` : encodeURIComponent(id));
  return String.raw(parts, ...ids.map(segment));
}

export function queryString(query: Query = {}): string {
  const parameters = new URLSearchParams();
  for (const [name, given] of Object.entries(query)) {
    for (const value of [given].flat()) {
      if (value === undefined || value === null) continue;
      if (value instanceof Date) parameters.append(name, String(value.getTime()));
      else parameters.append(name, typeof value === 'object' ? toJson(value) : String(value));
    }
  }
  return parameters.size === 0 ? '' : `?${parameters}`;
}

export function pageQuery(
  pagination: Partial<StoragePagination> = {},
  orderBy: ListOrderBy<string> = {},
): Query {
  return {
    page: pagination.page,
    perPage: pagination.perPage,
    orderBy: orderBy.field,
    direction: orderBy.direction,
  };
}

export function tenancy(filters?: { organizationId?: string; projectId?: string }): Query {
  return { organizationId: filters?.organizationId, projectId: filters?.projectId };
}

/** Snapshots and traces hold whatever an app passed around, cycles and bigints included. */
export function toJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    return safeStringify(value);
  }
}

/** In characters, and well below the server's default limit on a request. */
const BATCH_SIZE = 4_000_000;

/** JSON arrays that hold all of `records`, in order. */
export function* batches(records: object[]): Generator<string> {
  let batch: string[] = [];
  let size = 0;
  for (const record of records) {
    const json = toJson(record);
    if (batch.length > 0 && size + json.length > BATCH_SIZE) {
      yield `[${batch.join()}]`;
      [batch, size] = [[], 0];
    }
    batch.push(json);
    size += json.length;
  }
  if (batch.length > 0) yield `[${batch.join()}]`;
}

/** JSON cannot say `undefined`, which in a patch removes the key. */
export function undefinedKeys(patch: object | undefined): string[] | undefined {
  const keys = Object.entries(patch ?? {}).flatMap(([key, value]) => (value === undefined ? [key] : []));
  return keys.length === 0 ? undefined : keys;
}

interface Shape {
  /** Times, besides `createdAt` and `updatedAt`. */
  dates?: string[];
  /** Fields that Mastra leaves out where the API has `null`. */
  optional?: string[];
  /** Fields that Mastra has as `null` where the API leaves them out. */
  nullable?: string[];
}

/** Makes the function that turns one kind of record into Mastra's type, in place. */
export function reader<T>({ dates = [], optional = [], nullable = [] }: Shape): (record: Wire) => T {
  const times = ['createdAt', 'updatedAt', ...dates];
  return record => {
    for (const name of times) if (typeof record[name] === 'string') record[name] = new Date(record[name]);
    for (const name of optional) if (record[name] === null) delete record[name];
    for (const name of nullable) record[name] ??= null;
    return record as T;
  };
}

/** The one argument of a method of Mastra's, where its type has no name. */
export type Argument<Method> = Method extends (argument: infer Given) => unknown ? Given : never;
