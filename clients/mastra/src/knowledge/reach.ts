import {
  type KnowledgeNote,
  type KnowledgePage,
  type KnowledgeReadScope,
  knowledgeScopeReadable,
} from '@mastra/core/storage';
import type { Where } from '../documents.js';
import { chunks, MAX_VALUES, startingWith } from './scan.js';
import { byId, type Tables } from './tables.js';

/** A reader with more rules than this is not worth a query for each. */
const MAX_RULES = 16;

/**
 * What one call may read. Only pages know their scope, so that a move need not rewrite notes, pins
 * or activity, and every record is checked here against the pages as they are now.
 */
export class Reach {
  readonly #tables: Tables;
  readonly #read: KnowledgeReadScope;
  readonly #isReadable = new Map<string, boolean>();

  constructor(tables: Tables, read: KnowledgeReadScope) {
    this.#tables = tables;
    this.#read = read;
  }

  /** The ids of all readable scopes, if they are few enough to narrow a query. */
  async scopeIds(): Promise<string[] | undefined> {
    if (this.#read === 'all') return undefined;
    const { addresses, prefixes, children } = this.#read;
    const rules: Where[] = [
      ...chunks(addresses).map(some => ({ address: { in: some } })),
      ...prefixes.map(({ declaration, prefix }) => ({ declaration, address: startingWith(prefix) })),
      ...children.map(({ declaration, parentId }) => ({ declaration, parentId })),
    ];
    if (rules.length > MAX_RULES) return undefined;
    const found = await Promise.all(
      rules.map(where => this.#tables.pages.list({ where, perPage: MAX_VALUES + 1 })),
    );
    const ids = new Set(found.flat().map(scope => scope.id));
    return ids.size > MAX_VALUES ? undefined : [...ids];
  }

  async #test(scopeIds: string[]): Promise<(scopeId: string) => boolean> {
    if (this.#read === 'all') return () => true;
    const unknown = scopeIds.filter(id => !this.#isReadable.has(id));
    const scopes = await byId(this.#tables.pages, unknown);
    for (const id of unknown) {
      const scope = scopes.get(id);
      this.#isReadable.set(id, scope?.isScope === true && knowledgeScopeReadable(scope, this.#read));
    }
    return id => this.#isReadable.get(id) === true;
  }

  async pages(pages: KnowledgePage[]): Promise<KnowledgePage[]> {
    for (const page of pages) {
      if (page.isScope) this.#isReadable.set(page.id, knowledgeScopeReadable(page, this.#read));
    }
    const isReadable = await this.#test(pages.map(page => page.scopeId));
    return pages.filter(page => isReadable(page.scopeId));
  }

  /** The readable ones, whether deleted or not. */
  async pagesById(ids: string[]): Promise<Map<string, KnowledgePage>> {
    const found = await byId(this.#tables.pages, ids);
    return new Map((await this.pages([...found.values()])).map(page => [page.id, page]));
  }

  async livePagesById(ids: string[]): Promise<Map<string, KnowledgePage>> {
    return new Map([...(await this.pagesById(ids))].filter(([, page]) => !page.deletedAt));
  }

  /** Those whose page, one of whose stamps, and all of whose mentions are readable. */
  async notes(notes: KnowledgeNote[]): Promise<KnowledgeNote[]> {
    if (this.#read === 'all') return notes;
    const isReadable = await this.#test(notes.flatMap(note => note.stampScopeIds));
    const stamped = notes.filter(note => note.stampScopeIds.some(isReadable));
    const pageIdsOf = (note: KnowledgeNote): string[] => [note.pageId, ...note.mentions];
    const pages = await this.pagesById(stamped.flatMap(pageIdsOf));
    return stamped.filter(note => pageIdsOf(note).every(id => pages.has(id)));
  }
}
