/** Search by words. The server finds the records that have one, and they are ranked here. */

import {
  canonicalKnowledgeName,
  type KnowledgePage,
  type KnowledgePageSearchHit,
} from '@mastra/core/storage';
import { Reach } from './reach.js';
import { compare, narrowing, scanAmong } from './scan.js';
import { type Input, indexed, type Tables } from './tables.js';

const DEFAULT_LIMIT = 20;
const MAX_WORDS = 16;
/** A word earns the points of the first field that has it. */
const POINTS = [
  ['name', 3],
  ['description', 2],
  ['body', 1],
] as const;

interface Ranked {
  id: string;
  /** Higher is better, and the first that differs decides. */
  rank: number[];
  hit: KnowledgePageSearchHit;
}

/** The best `limit` of both. `idOrder` settles equal ranks. */
function best(kept: Ranked[], more: Ranked[], limit: number, idOrder: 1 | -1): Ranked[] {
  const distinct = [...new Map([...kept, ...more].map(it => [it.id, it])).values()];
  const byRank = (a: Ranked, b: Ranked): number | undefined =>
    b.rank.map((value, index) => value - (a.rank[index] ?? 0)).find(difference => difference !== 0);
  return distinct.sort((a, b) => byRank(a, b) ?? idOrder * compare(a.id, b.id)).slice(0, limit);
}

function rankPage(page: KnowledgePage, words: string[], phrase: string): Ranked[] {
  const fields = POINTS.map(([name, points]) => ({ text: page[name]?.toLowerCase() ?? '', points }));
  const earned = words.flatMap(word => fields.find(({ text }) => text.includes(word))?.points ?? []);
  if (earned.length === 0) return [];
  const isNamed = canonicalKnowledgeName(page.name).includes(phrase);
  const rank = [Number(isNamed), earned.length, earned.reduce<number>((a, b) => a + b, 0), +page.updatedAt];
  return [{ id: page.id, rank, hit: { type: 'page', page } }];
}

export async function searchPages(
  tables: Tables,
  input: Input<'searchPages'>,
): Promise<KnowledgePageSearchHit[]> {
  const phrase = input.query.trim().toLowerCase().replace(/\s+/g, ' ');
  if (!phrase) return [];
  const words = [...new Set(phrase.split(' '))].slice(0, MAX_WORDS);
  const [reach, limit] = [new Reach(tables, input.read), Math.max(1, input.limit ?? DEFAULT_LIMIT)];
  const [readable, needles] = [await reach.scopeIds(), words.map(indexed)];
  const isInScope = (page: KnowledgePage): boolean => input.scopeIds?.includes(page.scopeId) ?? true;

  let pages: Ranked[] = [];
  const ofPages = {
    isScope: false,
    deletedAt: null,
    ...narrowing('scopeId', 'in', input.scopeIds ?? readable),
  };
  for (const [name] of POINTS) {
    for await (const batch of scanAmong(tables.pages, needles, containsAny => ({
      ...ofPages,
      [name]: { containsAny },
    }))) {
      const visible = await reach.pages(batch.filter(isInScope));
      pages = best(
        pages,
        visible.flatMap(page => rankPage(page, words, phrase)),
        limit,
        1,
      );
    }
  }
  if (pages.length >= limit) return pages.map(({ hit }) => hit);

  let notes: Ranked[] = [];
  const ofNotes = { deletedAt: null, ...narrowing('stampScopeIds', 'hasAny', readable) };
  for await (const batch of scanAmong(tables.notes, needles, containsAny => ({
    ...ofNotes,
    text: { containsAny },
  }))) {
    const visible = await reach.notes(batch);
    const homes = await reach.livePagesById(visible.map(note => note.pageId));
    const ranked = visible.flatMap((note): Ranked[] => {
      const [page, text] = [homes.get(note.pageId), note.text.toLowerCase()];
      const found = words.filter(word => text.includes(word)).length;
      if (!page || !isInScope(page) || found === 0) return [];
      return [{ id: note.id, rank: [found, +note.updatedAt], hit: { type: 'note', note, page } }];
    });
    notes = best(notes, ranked, limit - pages.length, -1);
  }
  return [...pages, ...notes].map(({ hit }) => hit);
}
