import { MastraError } from '@mastra/core/error';
import * as core from '@mastra/core/storage';
import { Connection, type SpanhouseOptions } from '../connection.js';
import { hasCode } from '../errors.js';
import { batches, pageQuery, path, type Query, type Wire } from '../wire.js';
import { Analysis, type Question } from './events-analytics.js';
import {
  type Filters,
  feedbackToWire,
  filterQuery,
  ID,
  type Kind,
  READ,
  scoreToWire,
  withId,
} from './events-wire.js';

export const EVENT_FEATURES: readonly core.ObservabilityStorageFeature[] = [
  'logs',
  'metrics',
  'metric-discovery',
  'feedback',
  'feedback-replacement',
  'delta-polling',
];

interface ListArgs {
  mode: string;
  filters?: Filters;
  pagination: core.StoragePagination;
  orderBy: core.ListOrderBy<string>;
  after?: string;
  limit: number;
}

interface Listed {
  events: Wire[];
  pagination: core.PaginationInfo;
  hasMore: boolean;
  cursor: string;
}

interface Tenant {
  organizationId?: string;
  resourceId?: string;
}

const EVENTS = '/mastra/events';

/** The refusal with the id by which Mastra knows it, if it has that `code`. */
function renamed(error: unknown, code: string, id: Uppercase<string>): unknown {
  if (!hasCode(error, code)) return error;
  const { message: text, details } = error as MastraError;
  return new MastraError({ id, domain: 'MASTRA_OBSERVABILITY', category: 'USER', text, details });
}

/** The logs, metrics, score events and feedback of Mastra's observability domain. */
export class ObservabilityEvents extends core.ObservabilityStorage {
  readonly #api: Connection;

  constructor(options: SpanhouseOptions) {
    super();
    this.#api = new Connection(options);
  }

  /** Not a field, because Mastra copies the fields that it can see into spans and logs. */
  protected get api(): Connection {
    return this.#api;
  }

  override getFeatures(): readonly core.ObservabilityStorageFeature[] {
    return EVENT_FEATURES;
  }

  override dangerouslyClearAll(): Promise<void> {
    return this.#api.write('DELETE', EVENTS, { query: { all: true } });
  }

  override batchCreateLogs({ logs }: core.BatchCreateLogsArgs): Promise<void> {
    return this.#save('logs', logs);
  }

  override async listLogs(args: core.ListLogsArgs = {}): Promise<core.ListLogsResponse> {
    return this.#list('logs', core.listLogsArgsSchema.parse(args));
  }

  override batchCreateMetrics({ metrics }: core.BatchCreateMetricsArgs): Promise<void> {
    return this.#save('metrics', metrics);
  }

  override async listMetrics(args: core.ListMetricsArgs = {}): Promise<core.ListMetricsResponse> {
    return this.#list('metrics', core.listMetricsArgsSchema.parse(args));
  }

  override async getMetricAggregate(
    args: core.GetMetricAggregateArgs,
  ): Promise<core.GetMetricAggregateResponse> {
    return this.#ofMetrics(core.getMetricAggregateArgsSchema.parse(args)).total();
  }

  override async getMetricBreakdown(
    args: core.GetMetricBreakdownArgs,
  ): Promise<core.GetMetricBreakdownResponse> {
    return this.#ofMetrics(core.getMetricBreakdownArgsSchema.parse(args)).breakdown();
  }

  override async getMetricTimeSeries(
    args: core.GetMetricTimeSeriesArgs,
  ): Promise<core.GetMetricTimeSeriesResponse> {
    return this.#ofMetrics(core.getMetricTimeSeriesArgsSchema.parse(args)).timeSeries();
  }

  override async getMetricPercentiles(
    args: core.GetMetricPercentilesArgs,
  ): Promise<core.GetMetricPercentilesResponse> {
    return this.#ofMetrics(core.getMetricPercentilesArgsSchema.parse(args)).percentiles();
  }

  override async getMetricNames({
    prefix,
    limit,
  }: core.GetMetricNamesArgs = {}): Promise<core.GetMetricNamesResponse> {
    return { names: await this.#metricValues({ field: 'name', prefix, limit }) };
  }

  override async getMetricLabelKeys(
    args: core.GetMetricLabelKeysArgs,
  ): Promise<core.GetMetricLabelKeysResponse> {
    return { keys: await this.#metricValues({ field: 'labels', name: args.metricName }) };
  }

  override async getMetricLabelValues(
    args: core.GetMetricLabelValuesArgs,
  ): Promise<core.GetMetricLabelValuesResponse> {
    const { metricName: name, labelKey: label, prefix, limit } = args;
    return { values: await this.#metricValues({ label, name, prefix, limit }) };
  }

  override createScore({ score }: core.CreateScoreArgs): Promise<void> {
    return this.batchCreateScores({ scores: [score] });
  }

  override batchCreateScores({ scores }: core.BatchCreateScoresArgs): Promise<void> {
    return this.#save('scores', scores.map(scoreToWire));
  }

  override async listScores(args: core.ListScoresArgs = {}): Promise<core.ListScoresResponse> {
    return this.#list('scores', core.listScoresArgsSchema.parse(args));
  }

  override getScoreById(scoreId: string): Promise<core.ScoreRecord | null> {
    return this.#find('scores', scoreId);
  }

  override deleteScores({ scoreIds, ...tenant }: core.DeleteScoresArgs): Promise<void> {
    return this.#delete('scores', scoreIds, tenant);
  }

  override async getScoreAggregate(
    args: core.GetScoreAggregateArgs,
  ): Promise<core.GetScoreAggregateResponse> {
    return this.#ofScorer(core.getScoreAggregateArgsSchema.parse(args)).total();
  }

  override async getScoreBreakdown(
    args: core.GetScoreBreakdownArgs,
  ): Promise<core.GetScoreBreakdownResponse> {
    return this.#ofScorer(core.getScoreBreakdownArgsSchema.parse(args)).breakdown();
  }

  override async getScoreTimeSeries(
    args: core.GetScoreTimeSeriesArgs,
  ): Promise<core.GetScoreTimeSeriesResponse> {
    return this.#ofScorer(core.getScoreTimeSeriesArgsSchema.parse(args)).timeSeries();
  }

  override async getScorePercentiles(
    args: core.GetScorePercentilesArgs,
  ): Promise<core.GetScorePercentilesResponse> {
    return this.#ofScorer(core.getScorePercentilesArgsSchema.parse(args)).percentiles();
  }

  override createFeedback({ feedback, onConflict }: core.CreateFeedbackArgs): Promise<void> {
    return this.batchCreateFeedback({ feedbacks: [feedback], onConflict });
  }

  override batchCreateFeedback({ feedbacks, onConflict }: core.BatchCreateFeedbackArgs): Promise<void> {
    return this.#save('feedback', feedbacks.map(feedbackToWire), { onConflict });
  }

  protected override async writeFeedbackReplacement({ feedback }: core.CreateFeedbackArgs): Promise<void> {
    try {
      await this.#save('feedback', [feedbackToWire(feedback)], { onConflict: 'revise' });
    } catch (error) {
      throw renamed(error, 'feedback-identity-conflict', 'OBSERVABILITY_FEEDBACK_IDENTITY_CONFLICT');
    }
  }

  override async listFeedback(args: core.ListFeedbackArgs = {}): Promise<core.ListFeedbackResponse> {
    return this.#list('feedback', core.listFeedbackArgsSchema.parse(args));
  }

  override getFeedbackById(feedbackId: string): Promise<core.FeedbackRecord | null> {
    return this.#find('feedback', feedbackId);
  }

  override async updateFeedbackReviewStatus({
    feedbackId,
    reviewStatus,
  }: core.UpdateFeedbackReviewStatusArgs): Promise<core.FeedbackRecord> {
    try {
      const feedback = await this.#api.call('PATCH', path`/mastra/feedback/${feedbackId}`, {
        body: { reviewStatus },
      });
      return READ.feedback(feedback) as core.FeedbackRecord;
    } catch (error) {
      throw renamed(error, 'no-such-record', 'OBSERVABILITY_UPDATE_FEEDBACK_REVIEW_STATUS_NOT_FOUND');
    }
  }

  override deleteFeedback({ feedbackIds, ...tenant }: core.DeleteFeedbackArgs): Promise<void> {
    return this.#delete('feedback', feedbackIds, tenant);
  }

  override async getFeedbackAggregate(
    args: core.GetFeedbackAggregateArgs,
  ): Promise<core.GetFeedbackAggregateResponse> {
    return this.#ofFeedback(core.getFeedbackAggregateArgsSchema.parse(args)).total();
  }

  override async getFeedbackBreakdown(
    args: core.GetFeedbackBreakdownArgs,
  ): Promise<core.GetFeedbackBreakdownResponse> {
    return this.#ofFeedback(core.getFeedbackBreakdownArgsSchema.parse(args)).breakdown();
  }

  override async getFeedbackTimeSeries(
    args: core.GetFeedbackTimeSeriesArgs,
  ): Promise<core.GetFeedbackTimeSeriesResponse> {
    return this.#ofFeedback(core.getFeedbackTimeSeriesArgsSchema.parse(args)).timeSeries();
  }

  override async getFeedbackPercentiles(
    args: core.GetFeedbackPercentilesArgs,
  ): Promise<core.GetFeedbackPercentilesResponse> {
    return this.#ofFeedback(core.getFeedbackPercentilesArgsSchema.parse(args)).percentiles();
  }

  async #save(kind: Kind, events: Wire[], query?: Query): Promise<void> {
    for (const batch of batches(events.map(event => withId(kind, event))))
      await this.#api.write('POST', `${EVENTS}/${kind}`, { query, body: `{"events":${batch}}` });
  }

  async #list<Response>(
    kind: Kind,
    { mode, filters, pagination, orderBy, after, limit }: ListArgs,
  ): Promise<Response> {
    const isDelta = mode === 'delta';
    const query = {
      ...filterQuery(filters),
      ...(isDelta ? { after, limit } : pageQuery(pagination, orderBy)),
    };
    const listed = await this.#api.call<Listed>('GET', `${EVENTS}/${kind}${isDelta ? '/new' : ''}`, {
      query,
    });
    const place = isDelta ? { delta: { limit, hasMore: listed.hasMore } } : { pagination: listed.pagination };
    return { [kind]: listed.events.map(READ[kind]), ...place, deltaCursor: listed.cursor } as Response;
  }

  async #find<Event>(kind: Kind, id: string): Promise<Event | null> {
    // Without a value the filter would vanish.
    const query = { [ID[kind]]: id ?? '' };
    const [event] = (await this.#api.call<Listed>('GET', `${EVENTS}/${kind}`, { query })).events;
    return event ? (READ[kind](event) as Event) : null;
  }

  async #delete(kind: Kind, id: string[], { organizationId, resourceId }: Tenant): Promise<void> {
    if (id.length === 0) return;
    await this.#api.write('DELETE', `${EVENTS}/${kind}`, { body: { id, organizationId, resourceId } });
  }

  async #metricValues(query: Query): Promise<string[]> {
    return (await this.#api.call<{ values: string[] }>('GET', `${EVENTS}/metrics/values`, { query })).values;
  }

  #ofMetrics(args: Question & { name: string | string[] }): Analysis {
    return new Analysis(this.#api, 'metrics', { name: args.name }, args);
  }

  #ofScorer(args: Question & { scorerId: string; scoreSource?: string }): Analysis {
    const subject = { scorerId: args.scorerId, scoreSource: args.scoreSource || undefined };
    return new Analysis(this.#api, 'scores', subject, args);
  }

  #ofFeedback(args: Question & { feedbackType: string; feedbackSource?: string }): Analysis {
    const subject = { feedbackType: args.feedbackType, feedbackSource: args.feedbackSource || undefined };
    return new Analysis(this.#api, 'feedback', subject, args);
  }
}
