/** The server's three searches of spans, which take Mastra's planned predicates as they are. */

import { MastraError } from '@mastra/core/error';
import {
  buildPreview,
  type SpanRecord,
  TraceQueryCursorError,
  TraceQueryResourceLimitError,
  type TraceQueryTenantScope,
} from '@mastra/core/storage';
import type { Connection } from '../connection.js';

export type Condition = object;

export interface Selection {
  of: 'traces' | 'spans' | 'traceSpans' | 'scores' | 'feedback';
  from?: string;
  to?: string;
  scope?: TraceQueryTenantScope;
  where?: Condition;
}

export interface Order {
  field: string;
  descending?: boolean;
}

/** A span without the payloads that a list does not show. Its times are text. */
export type Summary = Omit<SpanRecord, 'startedAt' | 'endedAt'> & {
  startedAt: string;
  endedAt: string | null;
};

export interface Groups {
  rows: { keys: (string | null)[]; bucket: number; measures: (number | null)[]; units: string[] }[];
  hasMore: boolean;
}

export async function search<Answer>(api: Connection, route: string, question: object): Promise<Answer> {
  // What is stored has U+FFFD for a lone surrogate.
  const body = JSON.stringify(question, (_, it) => (typeof it === 'string' ? it.toWellFormed() : it));
  try {
    return await api.call<Answer>('POST', `/mastra/${route}`, { body });
  } catch (error) {
    const { status, field } = error instanceof MastraError ? (error.details ?? {}) : {};
    if (field === 'after') throw new TraceQueryCursorError('TRACE_QUERY_CURSOR_MALFORMED');
    if (status === 422) throw Object.assign(new TraceQueryResourceLimitError(), { cause: error });
    throw error;
  }
}

export function test(field: string, operator: string, value?: unknown): Condition {
  return { type: 'test', field, operator, value };
}

export function all(...args: (Condition | undefined)[]): Condition {
  return { type: 'boolean', operator: 'and', args: args.filter(Boolean) };
}

function any(...args: Condition[]): Condition {
  return { type: 'boolean', operator: 'or', args };
}

export function orderOf(
  { field, direction }: { field: string; direction: string },
  ...ties: string[]
): Order[] {
  return [{ field, descending: direction === 'desc' }, ...ties.map(tie => ({ field: tie }))];
}

/** The records that follow the one with these values. A missing value comes last. */
export function following([first, ...rest]: Order[], [value, ...others]: unknown[]): Condition {
  if (!first) return any();
  const [lacks, later] = [test(first.field, 'notExists'), following(rest, others)];
  if (value === null) return all(lacks, later);
  const beyond = test(first.field, first.descending ? 'lt' : 'gt', value);
  return any(beyond, lacks, all(test(first.field, 'eq', value), later));
}

/** A blank one that the span brought means that there is nothing to show. */
export function preview(span: Summary, of: 'input' | 'output' | 'error'): string | null {
  const own = span[`${of}Preview`];
  return own == null ? buildPreview(span[of]) : own.trim() || null;
}

/** An event has no end of its own, and a clock may have put an end before the start. */
export function endOf({ startedAt, endedAt }: Summary): string {
  return endedAt && endedAt > startedAt ? endedAt : startedAt;
}

export function statusOf(span: Summary): 'error' | 'success' {
  return span.error == null ? 'success' : 'error';
}

export function pick<Name extends keyof Summary>(
  span: Summary,
  names: readonly Name[],
): Record<Name, unknown> {
  return Object.fromEntries(names.map(name => [name, span[name] ?? null])) as Record<Name, unknown>;
}
