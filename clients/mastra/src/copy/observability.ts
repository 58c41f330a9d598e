/** Traces, and the logs, metrics, score events and feedback beside them. */

import { createHash } from 'node:crypto';
import type { ObservabilityStorage, SpanRecord } from '@mastra/core/storage';
import { toJson, type Wire } from '../wire.js';
import { each, nested, type Paging, pages, type Walk, type Walker } from './walk.js';

/** By the member that holds a list of them. */
const SIGNALS = {
  logs: { id: 'logId', list: 'listLogs', create: 'batchCreateLogs' },
  metrics: { id: 'metricId', list: 'listMetrics', create: 'batchCreateMetrics' },
  scores: { id: 'scoreId', list: 'listScores', create: 'batchCreateScores' },
  feedback: { id: 'feedbackId', list: 'listFeedback', create: 'batchCreateFeedback' },
} as const;
const ONE = { pagination: { page: 0, perPage: 1 } };

type Signal = keyof typeof SIGNALS;
type Listed = Record<Signal, Wire[]> & { pagination?: { total: number } };

/** Mastra's base class has every method, and throws from those that a store leaves out. */
async function isOffered(call: Promise<unknown> | undefined): Promise<boolean> {
  try {
    return (await call) !== undefined;
  } catch (error) {
    if (/_NOT_(IMPLEMENTED|SUPPORTED)$/.test(String((error as { id?: unknown }).id))) return false;
    throw error;
  }
}

async function walkSpans(store: ObservabilityStorage, walk: Walk): Promise<void> {
  /** The traces that are not listed exactly once, because they have no root or several. */
  const irregular = new Set<string>();
  async function walkTrace(traceId: string): Promise<void> {
    const records: SpanRecord[] = (await store.getTrace({ traceId }))?.spans ?? [];
    if (irregular.has(traceId)) return;
    if (records.filter(span => !span.parentSpanId).length !== 1) irregular.add(traceId);
    await walk.take('spans', records.length, to => to.stores.observability.batchCreateSpans({ records }));
    await walk.take('traces', 1);
  }

  const orderBy = { field: 'startedAt', direction: 'ASC' } as const;
  for await (const roots of pages(
    walk,
    'traces',
    nested('spans', pagination => store.listTraces({ pagination, orderBy })),
  )) {
    await each(roots, root => walkTrace(root.traceId));
  }
  if (!(await isOffered(walk.source.observability?.listBranches(ONE)))) {
    return walk.leave('Any trace without a root span, such as one that began in another service');
  }
  const list = nested('branches', pagination => store.listBranches({ pagination, orderBy }));
  for await (const branches of pages(walk, 'traces', list)) {
    await each(new Set(branches.flatMap(span => (span.parentSpanId ? span.traceId : []))), async traceId => {
      if (!irregular.has(traceId) && !(await store.getRootSpan({ traceId }))) await walkTrace(traceId);
    });
  }
  walk.leave('Any trace that has neither a root span nor a branch, such as the run of an agent or a tool');
}

async function walkSignal(store: ObservabilityStorage, walk: Walk, kind: Signal): Promise<void> {
  const { id, list, create } = SIGNALS[kind];
  if (!(await isOffered(walk.source.observability?.[list](ONE)))) return;
  if (!(await isOffered(walk.target.observability?.[list](ONE)))) {
    return walk.leave(`All ${kind}, which the target does not store`);
  }
  const orderBy = { field: 'timestamp', direction: 'ASC' } as const;
  const listPage = (pagination: Paging): Promise<Listed> => store[list]({ pagination, orderBy }) as never;
  let position = 0;
  for await (const found of pages(walk, kind, nested(kind, listPage))) {
    // The server drops a repeat by its id, so a record without one gets the same in every run.
    const madeId = (record: Wire): string =>
      createHash('sha256')
        .update(`${position++}${toJson(record)}`)
        .digest('hex');
    await walk.take(kind, found.length, to => {
      const records = found.map(record => ({ ...record, [id]: record[id] ?? madeId(record) }));
      const batch = { [kind === 'feedback' ? 'feedbacks' : kind]: records };
      return to.stores.observability[create](batch as never);
    });
  }
}

export const observability: Walker<'observability'> = async (store, walk) => {
  if (await isOffered(walk.source.observability?.listTraces(ONE))) await walkSpans(store, walk);
  else walk.leave('All traces, since the source does not list them');
  for (const kind of Object.keys(SIGNALS) as Signal[]) await walkSignal(store, walk, kind);
};
