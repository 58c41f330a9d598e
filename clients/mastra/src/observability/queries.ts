import { EntityType } from '@mastra/core/observability';
import type * as core from '@mastra/core/storage';
import { aggregate } from './aggregates.js';
import { names, observedFields, observedValues } from './discovery.js';
import { ObservabilityEvents } from './events.js';
import { threadIds, threadRows } from './threads.js';
import { querySpans, queryTraces } from './traces.js';

const FEATURES: readonly core.ObservabilityStorageFeature[] = [
  'aggregate-time-to-first-measures',
  'entity-name-discovery',
  'entity-type-discovery',
  'environment-discovery',
  'service-name-discovery',
  'span-aggregate',
  'span-aggregate-model-dimensions',
  'span-aggregate-token-search',
  'span-query',
  'span-query-context-fields',
  'span-query-duration-sort',
  'span-query-model-fields',
  'span-query-model-provider-sort',
  'span-query-outcome-fields',
  'span-query-token-search',
  'tag-discovery',
  'thread-query',
  'thread-query-rows',
  'trace-aggregate',
  'trace-aggregate-token-search',
  'trace-query',
  'trace-query-context-fields',
  'trace-query-context-ids',
  'trace-query-discovery',
  'trace-query-outcome-fields',
  'trace-query-root-duration',
  'trace-query-root-entity-id',
  'trace-query-root-span-fields',
  'trace-query-tenant-scope',
  'trace-query-time-to-first-chunk',
  'trace-query-time-to-first-chunk-sort',
  'trace-query-time-to-first-token',
  'trace-query-time-to-first-token-sort',
  'trace-query-token-search',
];

/** The queries, aggregates and discovery of Mastra's observability domain. */
export class ObservabilityQueries extends ObservabilityEvents {
  override getFeatures(): readonly core.ObservabilityStorageFeature[] {
    return [...super.getFeatures(), ...FEATURES];
  }

  override queryTraces(plan: core.TrustedTraceQueryPlan): Promise<core.TraceQueryResponse> {
    return queryTraces(this.api, plan);
  }

  override querySpans(plan: core.TrustedSpanQueryPlan): Promise<core.SpanQueryResponse> {
    return querySpans(this.api, plan);
  }

  override queryThreads(plan: core.TrustedThreadQueryPlan): Promise<core.QueryThreadsResult>;
  override queryThreads(plan: core.TrustedThreadRowsQueryPlan): Promise<core.ThreadQueryResponse>;
  override queryThreads(
    plan: core.TrustedThreadQueryPlan | core.TrustedThreadRowsQueryPlan,
  ): Promise<core.QueryThreadsResult | core.ThreadQueryResponse> {
    if (plan.result === 'threadRows') return threadRows(this.api, plan);
    const { timeRange, where } = plan.traces;
    return threadIds(this.api, plan, { of: 'traces', ...timeRange, scope: plan.scope, where }, plan.where);
  }

  override aggregateTraces(plan: core.TrustedTraceAggregatePlan): Promise<core.TraceAggregateResponse> {
    return aggregate(this.api, plan);
  }

  override aggregateSpans(plan: core.TrustedSpanAggregatePlan): Promise<core.SpanAggregateResponse> {
    return aggregate(this.api, plan);
  }

  override getTraceQueryObservedFields(
    plan: core.TrustedTraceQueryObservedFieldsPlan,
  ): Promise<core.TraceQueryObservedFieldsResult> {
    return observedFields(this.api, plan);
  }

  override getTraceQueryValues(
    plan: core.TrustedTraceQueryValuesPlan,
  ): Promise<core.GetTraceQueryValuesResponse> {
    return observedValues(this.api, plan);
  }

  override async getEntityTypes(): Promise<core.GetEntityTypesResponse> {
    const found = await names(this.api, 'entityType');
    return {
      entityTypes: Object.values(EntityType)
        .filter(type => found.includes(type))
        .sort(),
    };
  }

  override async getEntityNames({
    entityType,
  }: core.GetEntityNamesArgs = {}): Promise<core.GetEntityNamesResponse> {
    return { names: await names(this.api, 'entityName', entityType) };
  }

  override async getServiceNames(): Promise<core.GetServiceNamesResponse> {
    return { serviceNames: await names(this.api, 'serviceName') };
  }

  override async getEnvironments(): Promise<core.GetEnvironmentsResponse> {
    return { environments: await names(this.api, 'environment') };
  }

  override async getTags({ entityType }: core.GetTagsArgs = {}): Promise<core.GetTagsResponse> {
    return { tags: await names(this.api, 'tags', entityType) };
  }
}
