import {
  type CreateIndexParams,
  type DeleteIndexParams,
  type DeleteVectorParams,
  type DeleteVectorsParams,
  type DescribeIndexParams,
  type IndexStats,
  MastraVector,
  type QueryResult,
  type QueryVectorParams,
  type UpdateVectorParams,
  type UpsertVectorParams,
} from '@mastra/core/vector';
import type { OperatorValueMap, VectorFieldValue, VectorFilter } from '@mastra/core/vector/filter';
import { Connection, type Page, type SpanhouseOptions } from './connection.js';
import { hasCode, invalid } from './errors.js';
import { checkedFilter, encodeVector, MAX_PER_REQUEST, upsertBodies } from './vector-wire.js';
import { type Path, path } from './wire.js';

type AnyValueOperator = '$eq' | '$ne' | '$in' | '$nin' | '$all' | '$contains';
type Operators = Omit<OperatorValueMap, '$regex' | '$options' | AnyValueOperator> &
  Record<AnyValueOperator, VectorFieldValue | Record<string, unknown>> & { $size: number };

export type SpanhouseVectorFilter = VectorFilter<keyof Operators, Operators>;

export interface SpanhouseVectorOptions extends SpanhouseOptions {
  /** Names this store within Mastra. */
  id: string;
}

interface Query extends QueryVectorParams<SpanhouseVectorFilter> {
  /** A match scores more than this. */
  minScore?: number;
}

type Match = QueryResult & { embedding?: number[] };

const INDEXES_PER_PAGE = 1000;
const NO_SPARSE_VECTORS = 'spanhouse has no sparse vectors';

/** Mastra's vector store, on a spanhouse server. Every search is exact. */
export class SpanhouseVector extends MastraVector<SpanhouseVectorFilter> {
  readonly #connection: Connection;
  readonly #warnedIndexes = new Set<string>();

  constructor(options: SpanhouseVectorOptions) {
    super({ id: options.id });
    this.#connection = new Connection(options);
  }

  async createIndex({ indexName, dimension, metric }: CreateIndexParams): Promise<void> {
    const body = { dimension, metric };
    const index = await this.#connection.call('PUT', path`/vector-indexes/${indexName}`, { body });
    // Mastra's memory calls this on every turn.
    if (!metric || index.metric === metric || this.#warnedIndexes.has(indexName)) return;
    this.#warnedIndexes.add(indexName);
    this.logger.warn(`The index ${indexName} keeps its metric ${index.metric}. Delete it to use ${metric}.`);
  }

  async listIndexes(): Promise<string[]> {
    const names: string[] = [];
    for (let page = 0; ; page++) {
      const { indexes, pagination } = await this.#connection.call<Page<'indexes', { name: string }>>(
        'GET',
        '/vector-indexes',
        { query: { page, perPage: INDEXES_PER_PAGE } },
      );
      names.push(...indexes.map(index => index.name));
      if (!pagination.hasMore) return names;
    }
  }

  async describeIndex({ indexName }: DescribeIndexParams): Promise<IndexStats> {
    const stats = await this.#connection.call<IndexStats>('GET', path`/vector-indexes/${indexName}`);
    return { dimension: stats.dimension, count: stats.count, metric: stats.metric };
  }

  async deleteIndex({ indexName }: DeleteIndexParams): Promise<void> {
    try {
      await this.#deleteAll(path`/vector-indexes/${indexName}`);
    } catch (error) {
      if (!hasCode(error, 'no-such-record')) throw error;
    }
  }

  async upsert(params: UpsertVectorParams<SpanhouseVectorFilter>): Promise<string[]> {
    const { indexName, vectors, metadata, sparseVectors } = params;
    if (sparseVectors?.length) throw invalid(NO_SPARSE_VECTORS);
    if (!Array.isArray(vectors) || vectors.length === 0) throw invalid('vectors must not be empty');
    if (params.ids && params.ids.length !== vectors.length) throw invalid('ids must be as many as vectors');
    if (metadata?.length && metadata.length !== vectors.length) {
      throw invalid('metadata must have as many items as vectors');
    }
    const { ids, bodies } = upsertBodies(params);
    for (const body of bodies) {
      await this.#connection.write('POST', path`/vector-indexes/${indexName}/vectors`, { body });
    }
    return ids;
  }

  async query(query: Query): Promise<QueryResult[]> {
    const { indexName, queryVector, topK, minScore } = query;
    if (query.sparseVector) throw invalid(NO_SPARSE_VECTORS);
    // JSON would turn these into null, which asks for the default.
    if (topK !== undefined && !Number.isInteger(topK)) throw invalid('topK must be a whole number');
    if (minScore !== undefined && !(minScore < Infinity)) throw invalid('minScore must be a number');
    const body = {
      embedding: queryVector && encodeVector('queryVector', queryVector),
      filter: checkedFilter(query.filter),
      topK,
      minScore,
      includeEmbedding: query.includeVector,
    };
    const target = path`/vector-indexes/${indexName}/query`;
    const { matches } = await this.#connection.call<{ matches: Match[] }>('POST', target, { body });
    return matches.map(({ embedding, ...match }) => (embedding ? { ...match, vector: embedding } : match));
  }

  async updateVector({
    indexName,
    id,
    filter,
    update,
  }: UpdateVectorParams<SpanhouseVectorFilter>): Promise<void> {
    const body = {
      ids: id === undefined ? undefined : [id],
      filter: checkedFilter(filter),
      embedding: update.vector && encodeVector('update.vector', update.vector),
      metadata: update.metadata,
    };
    await this.#connection.write('PATCH', path`/vector-indexes/${indexName}/vectors`, { body });
  }

  deleteVector({ indexName, id }: DeleteVectorParams): Promise<void> {
    return this.deleteVectors({ indexName, ids: [id] });
  }

  async deleteVectors({ indexName, ids, filter }: DeleteVectorsParams<SpanhouseVectorFilter>): Promise<void> {
    const target = path`/vector-indexes/${indexName}/vectors`;
    let start = 0;
    do {
      const some = ids?.slice(start, start + MAX_PER_REQUEST);
      await this.#deleteAll(target, { ids: some, filter: checkedFilter(filter) });
      start += MAX_PER_REQUEST;
    } while (ids && start < ids.length);
  }

  /** Closes idle connections. The store can still be used. */
  async close(): Promise<void> {
    this.#connection.close();
  }

  async #deleteAll(target: Path, body?: object): Promise<void> {
    for (let hasMore = true; hasMore; ) {
      ({ hasMore } = await this.#connection.call<{ hasMore: boolean }>('DELETE', target, { body }));
    }
  }
}
