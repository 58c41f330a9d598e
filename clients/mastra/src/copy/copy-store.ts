import { MastraError } from '@mastra/core/error';
import { createStorageErrorId, type MastraCompositeStore, type StorageDomains } from '@mastra/core/storage';
import type { SpanhouseOptions } from '../connection.js';
import { invalid, unfinished } from '../errors.js';
import { datasets, experiments } from './datasets.js';
import { blobs, favorites, versioned } from './editor.js';
import { knowledge } from './knowledge.js';
import { memory } from './memory.js';
import { observability } from './observability.js';
import { scores, workflowDefinitions, workflows } from './runs.js';
import * as small from './small-domains.js';
import { Target } from './target.js';
import type { KnownKeys, Walk, Walker } from './walk.js';

type Domain = keyof StorageDomains;

export interface CopyOptions {
  /** Any Mastra store. Nothing may write to it meanwhile. */
  from: MastraCompositeStore;
  /** The spanhouse server. */
  to: SpanhouseOptions;
  /** By default, all. */
  domains?: Domain[];
  known?: KnownKeys;
  /** How many records are read at once, from 1 to 100. The default is 100. */
  pageSize?: number;
  /** Accepts a target that has more records than the source, as one that was in use before does. */
  allowExtra?: boolean;
  /** `count` is how many of that kind the stage has done so far. Throwing stops the copy. */
  onProgress?: (progress: { stage: Stage; domain: Domain; kind: string; count: number }) => unknown;
}

export interface CopyReport {
  /** Of each kind of record that either store has. */
  counts: { domain: Domain; kind: string; source: number; target: number }[];
  /** With a `count`, records that stay behind. Without one, what cannot be listed, if there is any. */
  notCopied: { domain: string; what: string; count?: number }[];
}

type Stage = 'copy' | 'count-source' | 'count-target';

/** Mastra's lists of traces take no more. */
const MAX_PAGE_SIZE = 100;

/** In order: experiments need the purges of datasets, and favorites their agents and skills. */
const WALKERS: { [Name in Domain]-?: Walker<Name> } = {
  memory,
  workflows,
  workflowDefinitions,
  scores,
  datasets,
  experiments,
  agents: versioned('agents'),
  mcpClients: versioned('mcpClients'),
  mcpServers: versioned('mcpServers'),
  promptBlocks: versioned('promptBlocks'),
  scorerDefinitions: versioned('scorerDefinitions'),
  skills: versioned('skills'),
  workspaces: versioned('workspaces'),
  blobs,
  favorites,
  ...small,
  knowledge,
  observability,
};

class Copy {
  readonly report: CopyReport = { counts: [], notCopied: [] };
  readonly #options: CopyOptions;
  readonly #source: StorageDomains;
  readonly #target: Target;

  constructor(options: CopyOptions, source: StorageDomains, target: Target) {
    [this.#options, this.#source, this.#target] = [options, source, target];
  }

  leave(domain: string, what: string, count?: number): void {
    const known = this.report.notCopied.find(it => it.domain === domain && it.what === what);
    if (!known) this.report.notCopied.push(count === undefined ? { domain, what } : { domain, what, count });
    else if (count) known.count = (known.count ?? 0) + count;
  }

  /** Gives the count of each kind. */
  async walk(domain: Domain, stage: Stage): Promise<Map<string, number>> {
    const { known = {}, pageSize = MAX_PAGE_SIZE, onProgress } = this.#options;
    const [counts, stores] = [
      new Map<string, number>(),
      stage === 'count-target' ? this.#target.stores : this.#source,
    ];
    const walk: Walk = {
      stores,
      source: this.#source,
      target: this.#target.stores,
      known,
      pageSize,
      take: async (kind, more, save) => {
        if (stage === 'copy') await save?.(this.#target);
        if (more === 0) return;
        const count = (counts.get(kind) ?? 0) + more;
        counts.set(kind, count);
        await onProgress?.({ stage, domain, kind, count });
      },
      leave: (what, count) => {
        if (stage === 'copy') this.leave(domain, what, count);
      },
    };
    try {
      await WALKERS[domain](stores[domain] as never, walk);
    } catch (error) {
      throw unfinished(
        `The copy stopped in ${domain}, and can be run again: ${(error as Error)?.message}`,
        error,
      );
    }
    return counts;
  }

  /** The source is counted anew, which notices an app that still writes to it. */
  async compare(domain: Domain): Promise<void> {
    const [source, target] = [
      await this.walk(domain, 'count-source'),
      await this.walk(domain, 'count-target'),
    ];
    for (const kind of [...new Set([...source.keys(), ...target.keys()])].sort()) {
      this.report.counts.push({ domain, kind, source: source.get(kind) ?? 0, target: target.get(kind) ?? 0 });
    }
  }
}

function check({ from, to, domains = [], pageSize = MAX_PAGE_SIZE }: CopyOptions): StorageDomains {
  if (!from?.stores) throw invalid('from must be a Mastra store');
  if (typeof to?.url !== 'string') throw invalid("to must be the server's options, such as { url, token }");
  if (!Number.isInteger(pageSize) || pageSize < 1 || pageSize > MAX_PAGE_SIZE) {
    throw invalid(`pageSize must be a whole number from 1 to ${MAX_PAGE_SIZE}`);
  }
  const wrong = domains.filter(domain => !(Object.hasOwn(WALKERS, domain) && from.stores?.[domain]));
  if (wrong.length > 0)
    throw invalid(`domains names what the two stores do not both have: ${wrong.join(', ')}`);
  return from.stores;
}

function checkCounts(report: CopyReport, allowExtra = false): void {
  const wrong = report.counts.filter(
    ({ source, target }) => target < source || (target > source && !allowExtra),
  );
  if (wrong.length === 0) return;
  const list = wrong.map(
    it => `${it.domain} ${it.kind}: ${it.source} in the source, ${it.target} in the target`,
  );
  const advice = wrong.some(({ source, target }) => target < source)
    ? 'Stop whatever writes to the source, and run the copy again with another pageSize'
    : 'If the target was in use before, set allowExtra';
  const id = createStorageErrorId('SPANHOUSE', 'COPY', 'MISMATCH');
  const text = `The counts differ after the copy. ${list.join('; ')}. ${advice}`;
  throw Object.assign(new MastraError({ id, domain: 'STORAGE', category: 'USER', text }), { report });
}

/**
 * Copies an app's data from another store to spanhouse, with its ids and times, and then compares
 * counts. Every write replaces the record of its id, so the copy can be run again.
 */
export async function copyStore(options: CopyOptions): Promise<CopyReport> {
  const source = check(options);
  const chosen = (Object.keys(WALKERS) as Domain[]).filter(
    it => source[it] && (options.domains?.includes(it) ?? true),
  );
  if (chosen.length === 0) throw invalid('There is no domain to copy');
  const target = new Target(options.to);
  try {
    // So that a wrong address or token is reported even if the source is empty.
    await target.api.call('GET', '/state');
    if (!options.from.disableInit) await options.from.init();
    const copy = new Copy(options, source, target);
    for (const [name, store] of Object.entries(source)) {
      if (!store || chosen.includes(name as Domain)) continue;
      copy.leave(
        name,
        `The whole domain, which ${name in WALKERS ? 'is not in domains' : 'spanhouse does not have'}`,
      );
    }
    copy.leave('vectors', 'Any vectors, which are in a store of their own that cannot be paged through');
    for (const domain of chosen) await copy.walk(domain, 'copy');
    for (const domain of chosen) await copy.compare(domain);
    checkCounts(copy.report, options.allowExtra);
    return copy.report;
  } finally {
    await target.close();
  }
}
