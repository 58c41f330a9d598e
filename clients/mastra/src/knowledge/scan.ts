/** Reading a collection in batches, each of which starts after the last key of the one before. */

import { MAX_KNOWLEDGE_PAGE_LIST_LIMIT } from '@mastra/core/storage';
import type { Collection, Where } from '../documents.js';
import { invalid } from '../errors.js';

/** By a member whose value no two documents share. */
export interface Order<T> {
  member: string;
  keyOf(record: T): string;
}

export interface Listing<T> {
  where: Where;
  order: Order<T>;
  direction?: 'ASC' | 'DESC';
}

export interface Position {
  cursor?: string;
  limit?: number;
}

export const BY_ID: Order<{ id: string }> = { member: 'id', keyOf: record => record.id };

const BATCH = 200;
/** Two lists of these sizes fit the server's limit on a filter, and a proxy's on a URL. */
export const MAX_VALUES = 90;
const MAX_ENCODED_LENGTH = 3500;

/** Distinct values, in lists that each fit one filter. */
export function chunks(values: Iterable<string>): string[][] {
  const all: string[][] = [];
  let [chunk, length]: [string[], number] = [[], Infinity];
  for (const value of new Set(values)) {
    const more = encodeURIComponent(`${JSON.stringify(value)},`).length;
    if (chunk.length === MAX_VALUES || length + more > MAX_ENCODED_LENGTH) {
      [chunk, length] = [[], 0];
      all.push(chunk);
    }
    chunk.push(value);
    length += more;
  }
  return all;
}

/** A filter that only saves reading, and so is left out if it does not fit. */
export function narrowing(member: string, operator: 'in' | 'hasAny', values: string[] | undefined): Where {
  if (values?.length === 0) return { [member]: { in: [] } };
  const [only, ...more] = chunks(values ?? []);
  return only && more.length === 0 ? { [member]: { [operator]: only } } : {};
}

/** Text that starts with `prefix`. */
export function startingWith(prefix: string): object {
  return { gte: prefix, lt: `${prefix}\u{10FFFF}\u{10FFFF}` };
}

export async function* scan<T extends object>(
  collection: Collection<T>,
  { where, order, direction = 'ASC' }: Listing<NoInfer<T>>,
  after?: string,
  firstSize = BATCH,
): AsyncGenerator<T[]> {
  for (let perPage = firstSize; ; perPage = BATCH) {
    const rest =
      after === undefined ? {} : { [order.member]: { [direction === 'ASC' ? 'gt' : 'lt']: after } };
    const batch = await collection.list({
      where: { ...where, ...rest },
      orderBy: order.member,
      direction,
      perPage,
    });
    yield batch;
    if (batch.length < perPage) return;
    after = order.keyOf(batch.at(-1) as T);
  }
}

/** What matches any of `values`. A record that matches several may come more than once. */
export async function* scanAmong<T extends { id: string }>(
  collection: Collection<T>,
  values: Iterable<string>,
  whereOf: (some: string[]) => Where,
): AsyncGenerator<T[]> {
  for (const some of chunks(values)) yield* scan(collection, { where: whereOf(some), order: BY_ID });
}

export async function collect<T>(batches: AsyncIterable<T[]>): Promise<T[]> {
  const all: T[] = [];
  for await (const batch of batches) all.push(...batch);
  return all;
}

function keyIn(cursor: string): string {
  const [mark, key] = Buffer.from(cursor, 'base64url')
    .toString()
    .split(/(?<=^after:)/);
  if (mark !== 'after:' || !key) throw invalid('Invalid Knowledge cursor');
  return key;
}

/** One page of what `select` makes of the records. It keeps their order, and drops the hidden ones. */
export async function pageOf<T extends object, Shown extends T>(
  collection: Collection<T>,
  listing: Listing<NoInfer<T>>,
  { cursor, limit = MAX_KNOWLEDGE_PAGE_LIST_LIMIT }: Position,
  select: (records: T[]) => Promise<Shown[]>,
): Promise<{ found: Shown[]; nextCursor?: string }> {
  const size = Math.max(1, Math.min(Math.floor(limit), MAX_KNOWLEDGE_PAGE_LIST_LIMIT));
  const found: Shown[] = [];
  for await (const batch of scan(
    collection,
    listing,
    cursor === undefined ? cursor : keyIn(cursor),
    size + 1,
  )) {
    found.push(...(await select(batch)));
    if (found.length <= size) continue;
    const nextCursor = Buffer.from(`after:${listing.order.keyOf(found[size - 1] as T)}`).toString(
      'base64url',
    );
    return { found: found.slice(0, size), nextCursor };
  }
  return { found };
}

/** As the server compares ids. */
export function compare(one: string, other: string): number {
  return Buffer.compare(Buffer.from(one), Buffer.from(other));
}
