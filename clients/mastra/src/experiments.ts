import {
  type AddExperimentResultInput,
  type CreateExperimentInput,
  type Experiment,
  type ExperimentResult,
  type ExperimentReviewCounts,
  ExperimentsStorage,
  type ExperimentTenancyFilters,
  type ListExperimentResultsInput,
  type ListExperimentResultsOutput,
  type ListExperimentsInput,
  type ListExperimentsOutput,
  type PruneOptions,
  type PruneResult,
  type RetentionTablesDescriptor,
  retentionCutoffMs,
  runRetentionBatches,
  type UpdateExperimentInput,
  type UpdateExperimentResultInput,
  type UpsertExperimentResultInput,
} from '@mastra/core/storage';
import { Connection, type SpanhouseOptions } from './connection.js';
import type { Policies } from './documents.js';
import { type Argument, pageQuery, path, reader, tenancy } from './wire.js';

interface ScopedId {
  id: string;
  filters?: ExperimentTenancyFilters;
}

const DEFAULT_PRUNE_BATCH = 1000;

const readExperiment = reader<Experiment>({
  dates: ['startedAt', 'completedAt'],
  optional: ['name', 'description', 'metadata'],
  nullable: ['provenance', 'runnerAttestation', 'scorerIds'],
});
const readResult = reader<ExperimentResult>({
  dates: ['startedAt', 'completedAt'],
  nullable: ['output', 'groundTruth', 'metadata', 'error', 'tags', 'toolMockReport'],
});

/** Runs over a dataset, and their result for each item. */
export class SpanhouseExperiments extends ExperimentsStorage {
  static override readonly retentionTables: RetentionTablesDescriptor = {
    experiments: { table: 'experiments', column: 'completedAt', indexed: false },
  };

  readonly #api: Connection;

  constructor(options: SpanhouseOptions) {
    super();
    this.#api = new Connection(options);
  }

  async close(): Promise<void> {
    this.#api.close();
  }

  override dangerouslyClearAll(): Promise<void> {
    return this.#api.write('DELETE', '/state/domains/experiments');
  }

  /** An experiment goes with all its results, and the limits of `options` count experiments. */
  override async prune({ experiments: policy }: Policies, options?: PruneOptions): Promise<PruneResult[]> {
    if (!policy) return [];
    const completedBefore = new Date(retentionCutoffMs(policy));
    let results = 0;
    const deleteBatch = async (most: number): Promise<number> => {
      let [total, hasMore] = [0, true];
      while (hasMore && total < most) {
        type Pruned = { deleted: number; deletedResults: number; hasMore: boolean };
        const query = { completedBefore, limit: most - total };
        const pruned = await this.#api.call<Pruned>('DELETE', '/experiments', { query });
        [total, results, hasMore] = [total + pruned.deleted, results + pruned.deletedResults, pruned.hasMore];
      }
      return total;
    };
    const batchSize = policy.batchSize ?? DEFAULT_PRUNE_BATCH;
    const { deleted, done } = await runRetentionBatches({ deleteBatch, batchSize, options });
    return [
      { domain: 'experiments', table: 'experiment_results', deleted: results, done },
      { domain: 'experiments', table: 'experiments', deleted, done },
    ];
  }

  override async createExperiment(body: CreateExperimentInput): Promise<Experiment> {
    return readExperiment(await this.#api.call('POST', '/experiments', { body }));
  }

  override async updateExperiment({ id, ...body }: UpdateExperimentInput): Promise<Experiment> {
    return readExperiment(await this.#api.call('PATCH', path`/experiments/${id}`, { body }));
  }

  override getExperimentById({ id, filters }: ScopedId): Promise<Experiment | null> {
    return this.#api.find(path`/experiments/${id}`, readExperiment, tenancy(filters));
  }

  override listExperiments({
    pagination,
    orderBy,
    filters,
    ...fields
  }: ListExperimentsInput): Promise<ListExperimentsOutput> {
    const query = { ...fields, ...pageQuery(pagination, orderBy), ...tenancy(filters) };
    return this.#api.list('/experiments', 'experiments', readExperiment, query);
  }

  override deleteExperiment({ id, filters }: ScopedId): Promise<void> {
    return this.#api.writeIfFound('DELETE', path`/experiments/${id}`, { query: tenancy(filters) });
  }

  override async addExperimentResult(body: AddExperimentResultInput): Promise<ExperimentResult> {
    return readResult(
      await this.#api.call('POST', path`/experiments/${body.experimentId}/results`, { body }),
    );
  }

  override async upsertExperimentResult(body: UpsertExperimentResultInput): Promise<ExperimentResult> {
    return readResult(await this.#api.call('PUT', path`/experiments/${body.experimentId}/results`, { body }));
  }

  override async updateExperimentResult({
    id,
    ...body
  }: UpdateExperimentResultInput): Promise<ExperimentResult> {
    return readResult(await this.#api.call('PATCH', path`/experiment-results/${id}`, { body }));
  }

  override getExperimentResultById({ id, filters }: ScopedId): Promise<ExperimentResult | null> {
    return this.#api.find(path`/experiment-results/${id}`, readResult, tenancy(filters));
  }

  override listExperimentResults(args: ListExperimentResultsInput): Promise<ListExperimentResultsOutput> {
    const { experimentId, traceId, status, tags: tag, pagination, orderBy, filters } = args;
    const query = { traceId, status, tag, ...pageQuery(pagination, orderBy), ...tenancy(filters) };
    return this.#api.list(path`/experiments/${experimentId}/results`, 'results', readResult, query);
  }

  override deleteExperimentResults(
    args: Argument<ExperimentsStorage['deleteExperimentResults']>,
  ): Promise<void> {
    return this.#api.writeIfFound('DELETE', path`/experiments/${args.experimentId}/results`, {
      query: tenancy(args.filters),
    });
  }

  override async getReviewSummary(): Promise<ExperimentReviewCounts[]> {
    return (await this.#api.call<{ counts: ExperimentReviewCounts[] }>('GET', '/review-summary')).counts;
  }
}
