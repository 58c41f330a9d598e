import {
  type BatchCreateSpansArgs,
  type BatchDeleteTracesArgs,
  type BatchUpdateSpansArgs,
  type BatchUpdateUnendedSpansResponse,
  BRANCH_SPAN_TYPES,
  type CreateSpanArgs,
  type GetRootSpanArgs,
  type GetRootSpanResponse,
  type GetSpanArgs,
  type GetSpanResponse,
  type GetSpansArgs,
  type GetSpansResponse,
  type GetStructureResponse,
  type GetTraceArgs,
  type GetTraceResponse,
  type ListBranchesArgs,
  type ListBranchesResponse,
  type ListTracesArgs,
  type ListTracesResponse,
  listBranchesArgsSchema,
  listTracesArgsSchema,
  type ObservabilityStorage,
  type PruneOptions,
  type PruneResult,
  type RetentionTablesDescriptor,
  type SpanRecord,
  toTraceSpan,
  type UpdateSpanArgs,
} from '@mastra/core/storage';
import type { Page } from './connection.js';
import { ObservabilityQueries } from './observability/queries.js';
import { prune, RETENTION } from './observability/retention.js';
import type { Policies } from './prune.js';
import { batches, pageQuery, path, type Query, reader, undefinedKeys, type Wire } from './wire.js';

type ListArgs = ReturnType<typeof listTracesArgsSchema.parse>;
type Range = NonNullable<ListArgs['filters']>['startedAt'];

const SPANS = '/mastra/spans';
/** Longer lists of ids would not fit a URL, so the whole trace is read instead. */
const MAX_IDS_IN_QUERY = 500;

const readSpan = reader<SpanRecord>({ dates: ['startedAt', 'endedAt'] });

/** Mastra's exporter gives `undefined` for a payload that the span no longer has. */
function emptied(updates: object): Record<string, null> {
  const names = undefinedKeys(updates)?.filter(name => name === 'input' || name === 'output') ?? [];
  return Object.fromEntries(names.map(name => [name, null]));
}

/** The API's bounds are inclusive, and times are whole milliseconds. */
function rangeQuery(name: 'started' | 'ended', range: Range): Query {
  return {
    [`${name}From`]: range?.start && range.start.getTime() + (range.startExclusive ? 1 : 0),
    [`${name}To`]: range?.end && range.end.getTime() - (range.endExclusive ? 1 : 0),
  };
}

/** Traces, in the same table as those that arrive over OTLP. */
export class SpanhouseObservability extends ObservabilityQueries {
  static override readonly retentionTables: RetentionTablesDescriptor = RETENTION;

  async close(): Promise<void> {
    this.api.close();
  }

  override async dangerouslyClearAll(): Promise<void> {
    await this.api.write('DELETE', SPANS, { query: { all: true } });
    await super.dangerouslyClearAll();
  }

  override prune(policies: Policies, options?: PruneOptions): Promise<PruneResult[]> {
    return prune(this.api, policies, options);
  }

  override get persistenceLocation(): 'remote' {
    return 'remote';
  }

  /** An update must read the span first, so whole spans are cheapest. */
  override get observabilityStrategy(): ObservabilityStorage['observabilityStrategy'] {
    return {
      preferred: 'insert-only',
      supported: ['insert-only', 'event-sourced', 'batch-with-updates', 'realtime'],
    };
  }

  override createSpan({ span }: CreateSpanArgs): Promise<void> {
    return this.batchCreateSpans({ records: [span] });
  }

  override async batchCreateSpans({ records }: BatchCreateSpansArgs): Promise<void> {
    for (const spans of batches(records)) await this.api.write('POST', SPANS, { body: `{"spans":${spans}}` });
  }

  override updateSpan(args: UpdateSpanArgs): Promise<void> {
    return this.batchUpdateSpans({ records: [args] });
  }

  override async batchUpdateSpans(args: BatchUpdateSpansArgs): Promise<void> {
    await this.#update(args, false);
  }

  override batchUpdateUnendedSpans(args: BatchUpdateSpansArgs): Promise<BatchUpdateUnendedSpansResponse> {
    return this.#update(args, true);
  }

  async #update(
    { records }: BatchUpdateSpansArgs,
    onlyRunning: boolean,
  ): Promise<BatchUpdateUnendedSpansResponse> {
    const patches = records.map(({ traceId, spanId, updates }) => ({
      ...updates,
      ...emptied(updates),
      traceId,
      spanId,
    }));
    const replies: BatchUpdateUnendedSpansResponse[] = [];
    for (const spans of batches(patches)) {
      replies.push(
        await this.api.call('PATCH', SPANS, { body: `{"spans":${spans},"onlyRunning":${onlyRunning}}` }),
      );
    }
    return { updated: replies.flatMap(reply => reply.updated) };
  }

  override batchDeleteTraces({
    traceIds: id,
    organizationId,
    resourceId,
  }: BatchDeleteTracesArgs): Promise<void> {
    return this.api.write('DELETE', '/mastra/traces', { body: { id, organizationId, resourceId } });
  }

  #spansOf(traceId: string, query?: Query): Promise<SpanRecord[] | null> {
    return this.api.find(path`/mastra/traces/${traceId}`, ({ spans }) => (spans as Wire[]).map(readSpan), {
      ...query,
      otlp: true,
    });
  }

  override async getSpan({ traceId, spanId }: GetSpanArgs): Promise<GetSpanResponse | null> {
    const span = (await this.#spansOf(traceId, { spanId }))?.[0];
    return span ? { span } : null;
  }

  override async getRootSpan({ traceId }: GetRootSpanArgs): Promise<GetRootSpanResponse | null> {
    const span = (await this.#spansOf(traceId, { root: true }))?.[0];
    return span ? { span } : null;
  }

  override async getSpans({ traceId, spanIds }: GetSpansArgs): Promise<GetSpansResponse> {
    const found = await this.#spansOf(traceId, spanIds.length > MAX_IDS_IN_QUERY ? {} : { spanId: spanIds });
    const byId = new Map(found?.map(span => [span.spanId, span]));
    return { traceId, spans: spanIds.flatMap(id => byId.get(id) ?? []) };
  }

  override async getTrace({ traceId }: GetTraceArgs): Promise<GetTraceResponse | null> {
    const spans = await this.#spansOf(traceId);
    return spans && { traceId, spans };
  }

  override async getStructure({ traceId }: GetTraceArgs): Promise<GetStructureResponse | null> {
    const spans = await this.#spansOf(traceId, { light: true });
    return (
      spans && {
        traceId,
        spans: spans.map(({ input, output, attributes, links, requestContext, ...light }) => light),
      }
    );
  }

  override async listTraces(args: ListTracesArgs = {}): Promise<ListTracesResponse> {
    return this.#list(listTracesArgsSchema.parse(args), { root: true });
  }

  override async listBranches(args: ListBranchesArgs = {}): Promise<ListBranchesResponse> {
    const parsed = listBranchesArgsSchema.parse(args);
    const wanted = parsed.filters?.spanType;
    const types = BRANCH_SPAN_TYPES.filter(type => wanted === undefined || type === wanted);
    // A type that starts no branch must match nothing, and no span has the empty type.
    const { spans, ...place } = await this.#list(parsed, { spanType: types.length > 0 ? types : '' });
    return { branches: spans, ...place };
  }

  async #list(
    { mode, filters, pagination, orderBy, after, limit }: ListArgs,
    which: Query,
  ): Promise<ListTracesResponse> {
    const { startedAt, endedAt, hasChildError: traceHasError, tags: tag, ...fields } = filters ?? {};
    const ranges = { ...rangeQuery('started', startedAt), ...rangeQuery('ended', endedAt) };
    // The first poll only asks for a cursor.
    const part = mode === 'delta' ? { after, perPage: after ? limit : 0 } : pageQuery(pagination, orderBy);
    const query = { ...fields, ...ranges, traceHasError, tag, ...part, ...which };
    const page = await this.api.call<Page<'spans', Wire> & { cursor: string }>('GET', SPANS, { query });
    const [spans, deltaCursor] = [page.spans.map(span => toTraceSpan(readSpan(span))), page.cursor];
    if (mode !== 'delta') return { spans, pagination: page.pagination, deltaCursor };
    return { spans, delta: { limit, hasMore: page.pagination.hasMore && Boolean(after) }, deltaCursor };
  }
}
