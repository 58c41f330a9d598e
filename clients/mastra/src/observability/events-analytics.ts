/** Mastra's four questions about numbers, each asked of the one route for aggregates. */

import type { AggregationInterval, AggregationType, GetMetricAggregateArgs } from '@mastra/core/storage';
import type { Connection } from '../connection.js';
import type { Query } from '../wire.js';
import { type DateRange, type Filters, filterQuery } from './events-wire.js';

type ComparePeriod = GetMetricAggregateArgs['comparePeriod'];

/** The arguments of any of the questions, about any kind. */
export interface Question {
  filters?: Filters;
  aggregation?: AggregationType;
  distinctColumn?: string;
  comparePeriod?: ComparePeriod;
  groupBy?: string[];
  interval?: AggregationInterval;
  percentiles?: number[];
  limit?: number;
  orderDirection?: 'ASC' | 'DESC';
}

interface Row {
  dimensions: (string | null)[];
  start: string;
  values: [number, ...number[]];
  estimatedCost: number | null;
  costUnits: string[];
}

interface Cost {
  estimatedCost?: number | null;
  costUnit?: string | null;
}

interface Total extends Cost {
  value: number | null;
  previousValue?: number | null;
  changePercent?: number | null;
  previousEstimatedCost?: number | null;
  costChangePercent?: number | null;
}

interface Point extends Cost {
  timestamp: Date;
  value: number;
}

type Group = Cost & { dimensions: Record<string, string | null>; value: number };
type Series = Cost & { name: string; points: Point[] };

const DAY_MS = 86_400_000;

function earlier(range: DateRange | undefined, period: ComparePeriod): DateRange | undefined {
  if (!period || !range?.start || !range.end) return undefined;
  const [start, end] = [range.start.getTime(), range.end.getTime()];
  const shift = { previous_period: end - start, previous_day: DAY_MS, previous_week: 7 * DAY_MS }[period];
  return { ...range, start: new Date(start - shift), end: new Date(end - shift) };
}

function percentChange(now?: number | null, before?: number | null): number | null {
  return typeof now === 'number' && before ? ((now - before) / Math.abs(before)) * 100 : null;
}

function sharedUnit(rows: Row[]): string | null {
  const [unit = null, other] = new Set(rows.flatMap(row => row.costUnits));
  return other === undefined ? unit : null;
}

/** About the events of some metrics, one scorer or one type of feedback. */
export class Analysis {
  readonly #api: Connection;
  readonly #kind: 'metrics' | 'scores' | 'feedback';
  readonly #subject: Query;
  readonly #question: Question;

  /** `subject` has the fields that pick the events. Its values name a series that is not grouped. */
  constructor(api: Connection, kind: 'metrics' | 'scores' | 'feedback', subject: Query, question: Question) {
    this.#api = api;
    this.#kind = kind;
    this.#subject = subject;
    this.#question = question;
  }

  async total(): Promise<Total> {
    const { filters, comparePeriod } = this.#question;
    const timestamp = earlier(filters?.timestamp, comparePeriod);
    const [now, before] = await Promise.all([
      this.#total(filters),
      timestamp && this.#total({ ...filters, timestamp }),
    ]);
    if (!before) return now;
    return {
      ...now,
      previousValue: before.value,
      changePercent: percentChange(now.value, before.value),
      ...this.#ofMetrics({
        previousEstimatedCost: before.estimatedCost,
        costChangePercent: percentChange(now.estimatedCost, before.estimatedCost),
      }),
    };
  }

  async breakdown(): Promise<{ groups: Group[] }> {
    const names = this.#question.groupBy ?? [];
    const group = (row: Row): Group => ({
      dimensions: Object.fromEntries(names.map((name, index) => [name, row.dimensions[index] ?? null])),
      value: row.values[0],
      ...this.#ofMetrics({ estimatedCost: row.estimatedCost, costUnit: sharedUnit([row]) }),
    });
    return { groups: (await this.#rows()).map(group) };
  }

  async timeSeries(): Promise<{ series: Series[] }> {
    const rows = await this.#rows();
    if (!this.#question.groupBy) {
      const parts = Object.values(this.#subject).filter(Boolean);
      return { series: [this.#series(parts.join('|'), rows)] };
    }
    const groups = new Map<string, Row[]>();
    for (const row of rows) {
      const key = JSON.stringify(row.dimensions.map(value => value ?? ''));
      if (!groups.get(key)?.push(row)) groups.set(key, [row]);
    }
    return { series: [...groups].map(([key, rows]) => this.#series(JSON.parse(key).join('|'), rows)) };
  }

  async percentiles(): Promise<{ series: { percentile: number; points: Point[] }[] }> {
    const rows = await this.#rows();
    const points = (index: number): Point[] =>
      rows.map(row => ({ timestamp: new Date(row.start), value: row.values[index] as number }));
    const percentiles = this.#question.percentiles ?? [];
    return { series: percentiles.map((percentile, index) => ({ percentile, points: points(index) })) };
  }

  async #total(filters?: Filters): Promise<Total> {
    const rows = await this.#rows(filters);
    const ofNone = this.#question.aggregation === 'count_distinct' ? 0 : null;
    return {
      value: rows[0]?.values[0] ?? ofNone,
      ...this.#ofMetrics({ estimatedCost: rows[0]?.estimatedCost ?? null, costUnit: sharedUnit(rows) }),
    };
  }

  #series(name: string, rows: Row[]): Series {
    const points = rows.map(row => ({
      timestamp: new Date(row.start),
      value: row.values[0],
      ...this.#ofMetrics({ estimatedCost: row.estimatedCost }),
    }));
    return { name, ...this.#ofMetrics({ costUnit: sharedUnit(rows) }), points };
  }

  /** Only metrics have a cost. */
  #ofMetrics<T>(fields: T): T | undefined {
    return this.#kind === 'metrics' ? fields : undefined;
  }

  async #rows(filters = this.#question.filters): Promise<Row[]> {
    const { aggregation, distinctColumn, groupBy, interval, percentiles, limit, orderDirection } =
      this.#question;
    const query = {
      ...filterQuery(filters, this.#subject),
      ...{ aggregation, groupBy, interval, limit },
      distinct: distinctColumn,
      percentile: percentiles,
      direction: orderDirection,
    };
    const path = `/mastra/events/${this.#kind}/aggregates`;
    return (await this.#api.call<{ aggregates: Row[] }>('GET', path, { query })).aggregates;
  }
}
