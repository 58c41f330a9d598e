/** Links between pages: those in their bodies, and the mentions in their notes. */

import { type KnowledgePageLinkEdge, MAX_KNOWLEDGE_PAGE_LINKS } from '@mastra/core/storage';
import { keyOf, type Where } from '../documents.js';
import { invalid } from '../errors.js';
import { Reach } from './reach.js';
import { chunks, compare, type Order, scan, scanAmong } from './scan.js';
import { type BodyLinks, type Input, linksDocument, type Output, type Tables } from './tables.js';

const DEFAULT_LIMIT = 1000;
const BY_PAGE: Order<BodyLinks> = { member: 'pageId', keyOf: links => links.pageId };

/** The links of a page are one document, which no other change reads. */
export async function replacePageBodyLinks(tables: Tables, input: BodyLinks): Promise<void> {
  const { pageId, links } = input;
  if (new Set(links.map(link => link.ref)).size < links.length)
    throw invalid(`The links of ${pageId} repeat a ref`);
  if (links.length === 0) await tables.links.delete(pageId);
  else await tables.links.save(pageId, linksDocument(input).data as BodyLinks);
}

async function* linksAmong(
  tables: Tables,
  values: string[],
  whereOf: (some: string[]) => Where,
): AsyncGenerator<BodyLinks> {
  for (const some of chunks(values)) {
    for await (const batch of scan(tables.links, { where: whereOf(some), order: BY_PAGE })) yield* batch;
  }
}

export async function listPageBodyLinkSources(
  tables: Tables,
  { refs: unresolvedRefs = [], toPageIds = [] }: Input<'listPageBodyLinkSources'>,
): Promise<string[]> {
  const sources = new Set<string>();
  for (const [member, values] of Object.entries({ unresolvedRefs, toPageIds })) {
    for await (const { pageId } of linksAmong(tables, values, hasAny => ({ [member]: { hasAny } })))
      sources.add(pageId);
  }
  return [...sources].sort(compare);
}

/** For each end that is asked about, the filter for records whose page or `targets` are at it. */
function endsOf(direction: string, targets: string): ((some: string[]) => Where)[] {
  const from = (some: string[]): Where => ({ pageId: { in: some } });
  const to = (some: string[]): Where => ({ [targets]: { hasAny: some } });
  return { out: [from], in: [to] }[direction] ?? [from, to];
}

/** The visible ones, in order, and one for each pair of pages and kind. */
async function edgesOf(tables: Tables, input: Input<'listPageLinks'>): Promise<KnowledgePageLinkEdge[]> {
  const { pageIds, direction = 'both', kinds = ['body', 'note'] } = input;
  const [reach, asked] = [new Reach(tables, input.read), new Set(pageIds)];
  const [edges, counted] = [new Map<string, KnowledgePageLinkEdge>(), new Set<string>()];

  /** A record may be found by either end, and counts once. */
  function add(
    kind: 'body' | 'note',
    id: string,
    fromPageId: string,
    targets: [string | null, number][],
  ): void {
    if (counted.has(keyOf(kind, id))) return;
    counted.add(keyOf(kind, id));
    for (const [toPageId, count] of targets) {
      if (toPageId === null || toPageId === fromPageId) continue;
      if (!((direction !== 'in' && asked.has(fromPageId)) || (direction !== 'out' && asked.has(toPageId))))
        continue;
      const key = keyOf(fromPageId, toPageId, kind);
      edges.set(key, { fromPageId, toPageId, kind, count: count + (edges.get(key)?.count ?? 0) });
    }
  }

  for (const end of kinds.includes('body') ? endsOf(direction, 'toPageIds') : []) {
    for await (const { pageId, links } of linksAmong(tables, pageIds, end)) {
      add(
        'body',
        pageId,
        pageId,
        links.map(link => [link.toPageId, link.count]),
      );
    }
  }
  for (const end of kinds.includes('note') ? endsOf(direction, 'mentions') : []) {
    for await (const batch of scanAmong(tables.notes, pageIds, some => ({ ...end(some), deletedAt: null }))) {
      for (const { id, pageId, mentions } of await reach.notes(
        batch.filter(note => note.mentions.length > 0),
      )) {
        add(
          'note',
          id,
          pageId,
          mentions.map(mention => [mention, 1]),
        );
      }
    }
  }
  const all = [...edges.values()];
  const pages = await reach.livePagesById(all.flatMap(edge => [edge.fromPageId, edge.toPageId]));
  return all
    .filter(edge => pages.has(edge.fromPageId) && pages.has(edge.toPageId))
    .sort(
      (a, b) =>
        compare(a.fromPageId, b.fromPageId) || compare(a.toPageId, b.toPageId) || compare(a.kind, b.kind),
    );
}

export async function listPageLinks(tables: Tables, input: Input<'listPageLinks'>): Output<'listPageLinks'> {
  const { limit = DEFAULT_LIMIT } = input;
  if (!Number.isInteger(limit) || limit < 1)
    throw new RangeError('The limit of links must be a whole number from 1');
  return (await edgesOf(tables, input)).slice(0, Math.min(limit, MAX_KNOWLEDGE_PAGE_LINKS));
}

export async function countPageLinks(
  tables: Tables,
  input: Input<'countPageLinks'>,
): Output<'countPageLinks'> {
  const others = new Map(input.pageIds.map(id => [id, { in: new Set(), out: new Set() }]));
  for (const { fromPageId, toPageId } of await edgesOf(tables, input)) {
    others.get(fromPageId)?.out.add(toPageId);
    others.get(toPageId)?.in.add(fromPageId);
  }
  return Object.fromEntries([...others].map(([id, sets]) => [id, { in: sets.in.size, out: sets.out.size }]));
}
