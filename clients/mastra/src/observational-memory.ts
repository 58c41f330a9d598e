import {
  type CreateObservationalMemoryInput,
  type CreateReflectionGenerationInput,
  type ObservationalMemoryRecord as Generation,
  InMemoryDB,
  InMemoryMemory,
  MemoryStorage,
  type ObservationalMemoryHistoryOptions,
  runOutsideRunFenceScope,
  type SwapBufferedReflectionToActiveInput,
  type SwapBufferedToActiveInput,
  type SwapBufferedToActiveResult,
  type UpdateActiveObservationsInput,
  type UpdateActiveObservationsResult,
  type UpdateBufferedObservationsInput,
  type UpdateBufferedObservationsResult,
  type UpdateBufferedReflectionInput,
  type UpdateObservationalMemoryConfigInput,
} from '@mastra/core/storage';
import type { Connection, Versioned } from './connection.js';
import { invalid } from './errors.js';
import { fenceOf } from './fences.js';
import { type Path, path, reader, toJson, type Wire } from './wire.js';

const CURRENT = '/observational-memory';

const readChunk = reader({ dates: ['lastObservedAt'] });
const readFields = reader<Generation>({
  dates: ['lastObservedAt', 'lastBufferedAtTime'],
  optional: ['lastObservedAt', 'bufferedObservationChunks'],
});

function readGeneration(generation: Wire): Generation {
  (generation.bufferedObservationChunks as Wire[] | undefined)?.forEach(readChunk);
  return readFields(generation);
}

function generationPath(id: string): Path {
  return path`/observational-memory/generations/${id}`;
}

function newRules(): MemoryStorage {
  return new InMemoryMemory({ db: new InMemoryDB() });
}

/**
 * The observational half of the memory domain.
 *
 * Its rules are many, and change with Mastra. So each change runs on core's own in-memory store,
 * loaded with the records that it concerns, and the outcome is written back under `If-Match`.
 */
export abstract class ObservationalMemory extends MemoryStorage {
  override readonly supportsObservationalMemory = true;
  override readonly supportsObservationalMemoryHistorySearch = true;
  readonly #api: Connection;

  protected constructor(api: Connection) {
    super();
    this.#api = api;
  }

  /** The generation `id` and, if it is superseded, the current one, to which some changes go. */
  async #load(id: string): Promise<Versioned<Generation>[]> {
    const named = await this.#api.findVersioned(generationPath(id), readGeneration);
    if (!named?.record.supersededBy) return named ? [named] : [];
    const { threadId, resourceId } = named.record;
    const current = await this.#api.findVersioned(CURRENT, readGeneration, { threadId, resourceId });
    // Without a current one, the memory was cleared between the two reads.
    if (!current) return [];
    return current.record.id === id ? [named] : [named, current];
  }

  /** A change of observations or reflections gives its `operation`, and is then fenced. */
  #apply<T>(id: string, change: (rules: MemoryStorage) => Promise<T>, operation?: string): Promise<T> {
    const fenced = operation ? fenceOf(this, operation) : undefined;
    return this.#api.change(`observations ${id}`, async () => {
      const [loaded, rules] = [await this.#load(id), newRules()];
      for (const { record } of loaded) await rules.insertObservationalMemoryRecord(structuredClone(record));
      const result = await runOutsideRunFenceScope(() => change(rules)).catch((error: Error) => {
        throw invalid(error.message, error);
      });
      let isWritten = false;
      // A change concerns one generation, and may add its successor.
      for (const { record, etag } of loaded) {
        const history = await rules.getObservationalMemoryHistory(record.threadId, record.resourceId);
        const body = history.findLast(other => other.id === record.id);
        // Only a write finds out whether the fence holds, so one is made even if nothing changed.
        const isNeeded = fenced && record === loaded.at(-1)?.record && !isWritten;
        if (!isNeeded && toJson(body) === toJson(record)) continue;
        const successor = record.supersededBy
          ? undefined
          : history.find(other => other.id === body?.supersededBy);
        await this.#api.write('PUT', generationPath(record.id), {
          body: { ...body, successor },
          over: etag,
          fenced,
        });
        isWritten = true;
      }
      return result;
    });
  }

  override getObservationalMemory(threadId: string | null, resourceId: string): Promise<Generation | null> {
    return this.#api.find(CURRENT, readGeneration, { threadId, resourceId });
  }

  override async getObservationalMemoryHistory(
    threadId: string | null,
    resourceId: string,
    limit?: number,
    { recordId: id, sortDirection: direction, ...filters }: ObservationalMemoryHistoryOptions = {},
  ): Promise<Generation[]> {
    const query = { ...filters, threadId, resourceId, limit, id, direction };
    const list = await this.#api.call<{ generations: Wire[] }>('GET', `${CURRENT}/generations`, { query });
    return list.generations.map(readGeneration);
  }

  override async initializeObservationalMemory(input: CreateObservationalMemoryInput): Promise<Generation> {
    const body = await newRules().initializeObservationalMemory(input);
    return readGeneration(await this.#api.call('POST', CURRENT, { body }));
  }

  override insertObservationalMemoryRecord(record: Generation): Promise<void> {
    return this.#api.write('PUT', generationPath(record.id), { body: record, over: null });
  }

  override clearObservationalMemory(threadId: string | null, resourceId: string): Promise<void> {
    return this.#api.write('DELETE', CURRENT, { query: { threadId, resourceId } });
  }

  override updateActiveObservations(input: UpdateActiveObservationsInput): Promise<void> {
    return this.#apply(input.id, rules => rules.updateActiveObservations(input), 'updateActiveObservations');
  }

  override commitActiveObservations(
    input: UpdateActiveObservationsInput,
  ): Promise<UpdateActiveObservationsResult> {
    return this.#apply(input.id, rules => rules.commitActiveObservations(input), 'commitActiveObservations');
  }

  override updateBufferedObservations(input: UpdateBufferedObservationsInput): Promise<void> {
    return this.#apply(
      input.id,
      rules => rules.updateBufferedObservations(input),
      'updateBufferedObservations',
    );
  }

  override appendBufferedObservations(
    input: UpdateBufferedObservationsInput,
  ): Promise<UpdateBufferedObservationsResult> {
    return this.#apply(
      input.id,
      rules => rules.appendBufferedObservations(input),
      'appendBufferedObservations',
    );
  }

  override swapBufferedToActive(input: SwapBufferedToActiveInput): Promise<SwapBufferedToActiveResult> {
    return this.#apply(input.id, rules => rules.swapBufferedToActive(input), 'swapBufferedToActive');
  }

  override createReflectionGeneration(input: CreateReflectionGenerationInput): Promise<Generation> {
    return this.#apply(
      input.currentRecord.id,
      rules => rules.createReflectionGeneration(input),
      'createReflectionGeneration',
    );
  }

  override updateBufferedReflection(input: UpdateBufferedReflectionInput): Promise<void> {
    return this.#apply(input.id, rules => rules.updateBufferedReflection(input), 'updateBufferedReflection');
  }

  override swapBufferedReflectionToActive(input: SwapBufferedReflectionToActiveInput): Promise<Generation> {
    return this.#apply(
      input.currentRecord.id,
      rules => rules.swapBufferedReflectionToActive(input),
      'swapBufferedReflectionToActive',
    );
  }

  override updateObservationalMemoryConfig(input: UpdateObservationalMemoryConfigInput): Promise<void> {
    return this.#apply(input.id, rules => rules.updateObservationalMemoryConfig(input));
  }

  override setReflectingFlag(id: string, isReflecting: boolean): Promise<void> {
    return this.#apply(id, rules => rules.setReflectingFlag(id, isReflecting));
  }

  override setObservingFlag(id: string, isObserving: boolean): Promise<void> {
    return this.#apply(id, rules => rules.setObservingFlag(id, isObserving));
  }

  override setBufferingObservationFlag(id: string, isBuffering: boolean, atTokens?: number): Promise<void> {
    return this.#apply(id, rules => rules.setBufferingObservationFlag(id, isBuffering, atTokens));
  }

  override setBufferingReflectionFlag(id: string, isBuffering: boolean): Promise<void> {
    return this.#apply(id, rules => rules.setBufferingReflectionFlag(id, isBuffering));
  }

  override setPendingMessageTokens(id: string, tokenCount: number): Promise<void> {
    return this.#apply(id, rules => rules.setPendingMessageTokens(id, tokenCount));
  }
}
