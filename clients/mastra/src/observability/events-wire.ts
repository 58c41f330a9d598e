/** Mastra's events and filters as the API takes them, and back. */

import { randomUUID } from 'node:crypto';
import type { CreateFeedbackRecord, CreateScoreRecord } from '@mastra/core/storage';
import {
  feedbackRecordSchema,
  logRecordSchema,
  metricRecordSchema,
  scoreRecordSchema,
} from '@mastra/core/storage';
import { type Query, reader, type Wire } from '../wire.js';

export type Kind = 'logs' | 'metrics' | 'scores' | 'feedback';

export interface DateRange {
  start?: Date;
  end?: Date;
  startExclusive?: boolean;
  endExclusive?: boolean;
}

/** The filters of any kind. */
export interface Filters {
  timestamp?: DateRange;
  traceId?: string;
  traceIds?: string[];
  experimentId?: string;
  experimentIds?: string[];
  tags?: string[];
}

/** An empty list would vanish from a URL, and so match everything. */
const NO_SUCH_VALUE = '\0';

export const ID = { logs: 'logId', metrics: 'metricId', scores: 'scoreId', feedback: 'feedbackId' } as const;

function readerOf({ shape }: { shape: object }, source?: string): (event: Wire) => Wire {
  const read = reader<Wire>({ dates: ['timestamp'], nullable: Object.keys(shape) });
  return event => read(source ? { ...event, source: event[source] } : event);
}

/** Each gives a record with every field of its kind, and `null` in those that were not given. */
export const READ: Record<Kind, (event: Wire) => Wire> = {
  logs: readerOf(logRecordSchema),
  metrics: readerOf(metricRecordSchema),
  scores: readerOf(scoreRecordSchema, 'scoreSource'),
  feedback: readerOf(feedbackRecordSchema, 'feedbackSource'),
};

/** The id is made here, so that a retry of the request has the same one. */
export function withId(kind: Kind, event: Wire): Wire {
  return { ...event, [ID[kind]]: event[ID[kind]] ?? randomUUID() };
}

export function scoreToWire({ source, ...score }: CreateScoreRecord): Wire {
  return { ...score, scoreSource: score.scoreSource ?? source };
}

/** Older callers name the author in `userId`, or in the metadata. */
export function feedbackToWire({ source, ...feedback }: CreateFeedbackRecord): Wire {
  const inMetadata = typeof feedback.metadata?.userId === 'string' ? feedback.metadata.userId : null;
  const { feedbackUserId = feedback.userId ?? inMetadata } = feedback;
  return { ...feedback, feedbackSource: feedback.feedbackSource ?? source, feedbackUserId };
}

/** The events that meet `filters`, and also have one of the values of each field of `required`. */
export function filterQuery(filters: Filters = {}, required: Query = {}): Query {
  const { timestamp, traceIds, experimentIds, tags, ...fields } = filters;
  const query: Query = fields;
  for (const [name, values] of Object.entries({
    traceId: traceIds,
    experimentId: experimentIds,
    ...required,
  })) {
    if (values === undefined) continue;
    const others = query[name] === undefined ? undefined : [query[name]].flat();
    query[name] = [values].flat().filter(value => others?.includes(value) ?? true);
  }
  for (const [name, values] of Object.entries(query)) {
    if (Array.isArray(values) && values.length === 0) query[name] = NO_SUCH_VALUE;
  }
  // The API's bounds are inclusive, and times are whole milliseconds.
  const { start, end, startExclusive, endExclusive } = timestamp ?? {};
  return {
    ...query,
    tag: tags,
    from: start && start.getTime() + (startExclusive ? 1 : 0),
    to: end && end.getTime() - (endExclusive ? 1 : 0),
  };
}
