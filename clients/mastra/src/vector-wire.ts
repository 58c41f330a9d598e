/** Vectors and filters as the API takes them. */

import { randomUUID } from 'node:crypto';
import type { UpsertVectorParams } from '@mastra/core/vector';
import { invalid } from './errors.js';
import { toJson } from './wire.js';

/** The server's limit for one request. */
export const MAX_PER_REQUEST = 10_000;
/** A character takes up to three bytes, and a body up to 64 MiB. */
const MAX_REQUEST_CHARACTERS = 20 << 20;

/** Base64 of little-endian floats, which is a quarter of the size of JSON's numbers. */
export function encodeVector(name: string, vector: ArrayLike<number>): string {
  if (typeof vector?.length !== 'number') throw invalid(`${name} must be an array of numbers`);
  const view = new DataView(new ArrayBuffer(4 * vector.length));
  for (let at = 0; at < vector.length; at++) {
    const number = vector[at];
    if (typeof number !== 'number' || !Number.isFinite(Math.fround(number))) {
      throw invalid(`${name}[${at}] is ${number}, which is not a finite 32-bit float`);
    }
    view.setFloat32(4 * at, number, true);
  }
  return Buffer.from(view.buffer).toString('base64');
}

/** Refuses what JSON would drop or change, since a filter without one of its tests matches too much. */
export function checkedFilter<Filter>(filter: Filter): Filter {
  if (filter === undefined) return filter;
  JSON.stringify(filter, function (this: Record<string, unknown>, key: string, value: unknown): unknown {
    const given = this[key];
    const isLost =
      ['undefined', 'function', 'symbol', 'bigint'].includes(typeof value) ||
      [RegExp, Set, Map].some(type => given instanceof type) ||
      ((typeof given === 'number' || given instanceof Date) && !Number.isFinite(Number(given)));
    if (isLost) throw invalid(`a filter cannot test for ${String(given)}, as it does at "${key}"`);
    return value;
  });
  return filter;
}

/** The ids of an upsert, and the bodies of its requests. Several are needed only past the limits of one. */
export function upsertBodies(params: UpsertVectorParams<unknown>): { ids: string[]; bodies: string[] } {
  const { vectors, metadata, deleteFilter } = params;
  const ids = params.ids ?? vectors.map(() => randomUUID());
  const batches: string[][] = [[]];
  let characters = 0;
  for (const [at, vector] of vectors.entries()) {
    const embedding = encodeVector(`vectors[${at}]`, vector);
    if (vector.length !== vectors[0]?.length) {
      throw invalid(
        `vectors[${at}] has dimension ${vector.length}, but vectors[0] has ${vectors[0]?.length}`,
      );
    }
    const json = toJson({ id: ids[at], embedding, metadata: metadata?.[at] });
    const isFull = batches.at(-1)?.length === MAX_PER_REQUEST || characters > MAX_REQUEST_CHARACTERS;
    // With a filter it must stay one transaction, or be refused.
    if (isFull && !deleteFilter) {
      batches.push([]);
      characters = 0;
    }
    batches.at(-1)?.push(json);
    characters += json.length;
  }
  const filter = toJson(checkedFilter(deleteFilter) ?? null);
  return { ids, bodies: batches.map(batch => `{"vectors":[${batch.join(',')}],"deleteFilter":${filter}}`) };
}
