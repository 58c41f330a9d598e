import type { ListScoresResponse, SaveScorePayload, ScoreRowData } from '@mastra/core/evals';
import {
  type ListScoresByEntityIdInput,
  type ListScoresByRunIdInput,
  type ListScoresByScorerIdInput,
  type ListScoresBySpanInput,
  type PruneOptions,
  type PruneResult,
  ScoresStorage,
  TABLE_SCORERS,
} from '@mastra/core/storage';
import { Connection, type SpanhouseOptions } from './connection.js';
import { type Policies, pruneTables, type Tables } from './prune.js';
import { pageQuery, path, type Query, reader, tenancy } from './wire.js';

const PRUNED: Tables = { scorers: { table: TABLE_SCORERS, column: 'createdAt', route: '/old/scores' } };

const readScore = reader<ScoreRowData>({
  optional: [
    'reason',
    'source',
    'entityId',
    'entityType',
    'traceId',
    'spanId',
    'threadId',
    'resourceId',
    'organizationId',
    'projectId',
    'batchId',
    'datasetId',
    'datasetItemId',
  ],
});

/** What scorers made of runs. */
export class SpanhouseScores extends ScoresStorage {
  readonly #api: Connection;

  constructor(options: SpanhouseOptions) {
    super();
    this.#api = new Connection(options);
  }

  async close(): Promise<void> {
    this.#api.close();
  }

  override dangerouslyClearAll(): Promise<void> {
    return this.#api.write('DELETE', '/state/domains/scores');
  }

  override prune(policies: Policies, options?: PruneOptions): Promise<PruneResult[]> {
    return pruneTables(this.#api, 'scores', PRUNED, policies, options);
  }

  override getScoreById({ id }: { id: string }): Promise<ScoreRowData | null> {
    return this.#api.find(path`/scores/${id}`, readScore);
  }

  override async saveScore(body: SaveScorePayload): Promise<{ score: ScoreRowData }> {
    return { score: readScore(await this.#api.call('POST', '/scores', { body })) };
  }

  override listScoresByScorerId(input: ListScoresByScorerIdInput): Promise<ListScoresResponse> {
    const { scorerId, entityId, entityType, source } = input;
    return this.#list(input, {
      scorerId,
      source,
      entityId: entityId || undefined,
      entityType: entityType || undefined,
    });
  }

  override listScoresByRunId(input: ListScoresByRunIdInput): Promise<ListScoresResponse> {
    return this.#list(input, { runId: input.runId });
  }

  override listScoresByEntityId(input: ListScoresByEntityIdInput): Promise<ListScoresResponse> {
    return this.#list(input, { entityId: input.entityId, entityType: input.entityType });
  }

  override listScoresBySpan(input: ListScoresBySpanInput): Promise<ListScoresResponse> {
    return this.#list(input, { traceId: input.traceId, spanId: input.spanId });
  }

  #list(
    { pagination, filters }: Omit<ListScoresByRunIdInput, 'runId'>,
    query: Query,
  ): Promise<ListScoresResponse> {
    return this.#api.list('/scores', 'scores', readScore, {
      ...query,
      ...pageQuery(pagination),
      ...tenancy(filters),
    });
  }
}
