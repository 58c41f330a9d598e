/**
 * A walk over all records of a domain, through Mastra's interfaces. The same code copies the source,
 * and then counts the source and the target.
 */

import type { StorageDomains } from '@mastra/core/storage';
import type { Target } from './target.js';

/** Keys of records that Mastra's interfaces can get, but cannot list. */
export interface KnownKeys {
  /** Resources that have no thread. */
  resourceIds?: string[];
  /** Threads that do not exist, but have messages, state or notifications. */
  threadIds?: string[];
  /** Types of thread state, besides Mastra's own. */
  stateTypes?: string[];
  /** For a source that lists scores only by their scorer. */
  scorerIds?: string[];
  /** Users who have favorites, and are neither an author nor a resource. */
  userIds?: string[];
  /** Chat platforms, besides the usual ones. */
  platforms?: string[];
}

export interface Walk {
  /** The store that is walked. */
  stores: StorageDomains;
  /** Decides where both walks look, for records that only another domain leads to. */
  source: StorageDomains;
  target: StorageDomains;
  known: KnownKeys;
  pageSize: number;
  /** Counts records and, in the walk that copies, saves them first. */
  take(kind: string, count: number, save?: (to: Target) => Promise<unknown>): Promise<void>;
  /** Reports what stays behind. The counts of one `what` add up. */
  leave(what: string, count?: number): void;
}

export type Walker<Name extends keyof StorageDomains> = (
  store: NonNullable<StorageDomains[Name]>,
  walk: Walk,
) => Promise<void>;

export interface Paging {
  page: number;
  perPage: number;
}

/** One page of a list, and the length of the whole list. */
type Fetch<T> = (paging: Paging) => Promise<[records: T[], total: number]>;

const CONCURRENCY = 8;

/** For Mastra's lists that nest their total. */
export function nested<
  Name extends string,
  List extends Record<Name, unknown[]> & { pagination?: { total: number } },
>(name: Name, list: (pagination: Paging) => Promise<List>): Fetch<List[Name][number]> {
  return async paging => {
    const page = await list(paging);
    return [page[name], page.pagination?.total ?? page[name].length];
  };
}

/** For Mastra's lists that have their total beside their records. */
export function flat<Name extends string, List extends Record<Name, unknown[]> & { total: number }>(
  name: Name,
  list: (paging: Paging) => Promise<List>,
): Fetch<List[Name][number]> {
  return async paging => {
    const page = await list(paging);
    return [page[name], page.total];
  };
}

/** Records that a list counts and does not give are counted as `kind`, so that the copy fails. */
export async function* pages<T>(
  walk: Walk,
  kind: string,
  fetch: Fetch<T>,
  onWithheld = (count: number): unknown => walk.take(kind, count),
): AsyncGenerator<T[]> {
  let [read, total] = [0, 1];
  for (let page = 0; page * walk.pageSize < total; page++) {
    const [records, length] = await fetch({ page, perPage: walk.pageSize });
    [read, total] = [read + records.length, length];
    if (records.length > 0) yield records;
  }
  if (read < total) await onWithheld(total - read);
}

/**
 * A newest-first list from its end. spanhouse orders records of equal times by their first write,
 * so it then lists them as the source does.
 */
export async function* oldestFirst<T>(walk: Walk, kind: string, fetch: Fetch<T>): AsyncGenerator<T[]> {
  const [first, total] = await fetch({ page: 0, perPage: walk.pageSize });
  let read = first.length;
  for (let page = Math.ceil(total / walk.pageSize) - 1; page > 0; page--) {
    const [records] = await fetch({ page, perPage: walk.pageSize });
    read += records.length;
    yield records.toReversed();
  }
  yield first.toReversed();
  if (read < total) await walk.take(kind, total - read);
}

/** A few at a time. After a failure nothing new starts, and what is under way ends first. */
export async function each<T>(items: Iterable<T>, work: (item: T) => Promise<unknown>): Promise<void> {
  const [queue, failures] = [[...items].reverse(), [] as unknown[]];
  async function worker(): Promise<void> {
    while (queue.length > 0 && failures.length === 0) {
      await work(queue.pop() as T).catch(error => failures.push(error));
    }
  }
  await Promise.all(Array.from({ length: CONCURRENCY }, worker));
  if (failures.length > 0) throw failures[0];
}

/** Like `each`, but those that were created at the same time keep their order. */
export function inOrder<T extends { createdAt: Date }>(
  records: T[],
  work: (record: T) => Promise<unknown>,
): Promise<void> {
  return each(Map.groupBy(records, record => +new Date(record.createdAt)).values(), async alike => {
    for (const record of alike) await work(record);
  });
}
