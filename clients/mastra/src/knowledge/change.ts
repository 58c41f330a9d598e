import {
  createKnowledgeUlid,
  type KnowledgeNote,
  KnowledgeNotFoundError,
  type KnowledgePage,
  type KnowledgePageActivityAction,
  type KnowledgeProvenance,
  knowledgePositionBetween,
} from '@mastra/core/storage';
import { given, keyOf, type Other } from '../documents.js';
import { invalid } from '../errors.js';
import { compare } from './scan.js';
import {
  BY_POSITION,
  eventDocument,
  noteDocument,
  pageDocument,
  pinDocument,
  type StoredPin,
  type Tables,
} from './tables.js';

/** What the server saves in one transaction. */
export const MAX_CHANGED = 10_000;

export function tooLarge(): Error {
  return invalid(`One change to knowledge can rewrite at most ${MAX_CHANGED} pages, notes and pins`);
}

/**
 * One transaction. It is saved together with the domain's revision, and only over the revision that
 * it started from, so it runs again if any process changed anything meanwhile. Its reads of pages
 * see its own writes.
 */
export class Change {
  readonly tables: Tables;
  readonly now = new Date();
  readonly #documents = new Map<string, Other>();
  readonly #pages = new Map<string, KnowledgePage>();
  /** These have no stored children to look for. */
  readonly #created = new Set<string | null>();

  private constructor(tables: Tables) {
    this.tables = tables;
  }

  static async run<T>(tables: Tables, work: (change: Change) => Promise<T>): Promise<T> {
    let result: T | undefined;
    await tables.revisions.change('latest', async (old, alsoSave) => {
      const change = new Change(tables);
      result = await work(change);
      alsoSave.push(...change.#documents.values());
      return alsoSave.length === 0 ? undefined : { number: (old?.number ?? 0) + 1 };
    });
    return result as T;
  }

  #save<T extends object>(record: T, documentOf: (record: T) => Other): T {
    const document = documentOf(record);
    this.#documents.set(keyOf(document.collection, document.id), document);
    if (this.#documents.size > MAX_CHANGED) throw tooLarge();
    return given(record) as T;
  }

  savePage(page: KnowledgePage): KnowledgePage {
    const saved = this.#save(page, pageDocument);
    this.#pages.set(page.id, saved);
    return saved;
  }

  /** The first version of a page. */
  addPage(
    fields: Omit<KnowledgePage, 'version' | `${'created' | 'updated'}${'At' | 'By'}`>,
    by: KnowledgeProvenance,
  ): KnowledgePage {
    const made = { version: 1, createdBy: by, updatedBy: by, createdAt: this.now, updatedAt: this.now };
    const page = this.savePage({ ...fields, ...made });
    this.#created.add(page.id);
    this.log(page.isScope ? 'scope-created' : 'page-created', page, by);
    return page;
  }

  /** The next version of a page. */
  revisePage(page: KnowledgePage, fields: Partial<KnowledgePage>): KnowledgePage {
    return this.savePage({ ...page, ...fields, version: page.version + 1, updatedAt: this.now });
  }

  saveNote(note: KnowledgeNote): KnowledgeNote {
    return this.#save(note, noteDocument);
  }

  savePin(pin: StoredPin): StoredPin {
    return this.#save(pin, pinDocument);
  }

  log(
    action: KnowledgePageActivityAction,
    page: KnowledgePage,
    provenance: KnowledgeProvenance,
    noteId?: string,
  ): void {
    const about = { scopeId: page.scopeId, pageId: page.id, noteId };
    this.#save(
      { id: createKnowledgeUlid(), action, ...about, provenance, createdAt: this.now },
      eventDocument,
    );
  }

  async page(id: string): Promise<KnowledgePage | null> {
    return this.#pages.get(id) ?? this.tables.pages.get(id);
  }

  async livePage(id: string): Promise<KnowledgePage> {
    const page = await this.page(id);
    if (!page || page.deletedAt) throw new KnowledgeNotFoundError('page', id);
    return page;
  }

  /** The live page with these fields that is last by position. */
  async lastPage(fields: Partial<KnowledgePage>): Promise<KnowledgePage | undefined> {
    const matches = (page: KnowledgePage): boolean =>
      !page.deletedAt &&
      Object.entries(fields).every(([name, value]) => page[name as keyof KnowledgePage] === value);
    const found = [...this.#pages.values()].filter(matches);
    if (!this.#created.has(fields.parentId ?? null)) {
      const where = { ...fields, deletedAt: null };
      const stored = await this.tables.pages.first({ where, orderBy: BY_POSITION.member, direction: 'DESC' });
      if (stored && !this.#pages.has(stored.id)) found.push(stored);
    }
    return found.sort((one, other) => compare(one.position, other.position)).at(-1);
  }

  /** After the last of the scopes, or of the other pages, under `parentId`. */
  async nextPosition(parentId: string | null, isScope: boolean): Promise<string> {
    return knowledgePositionBetween((await this.lastPage({ parentId, isScope }))?.position);
  }

  /** `page` and the pages above it, nearest first, for as long as `goesOn`. */
  async lineage(page: KnowledgePage, goesOn: (page: KnowledgePage) => boolean): Promise<string[]> {
    // Reads that another process's move came between could form a circle.
    const ids = new Set<string>();
    let next: KnowledgePage | null = page;
    while (next && goesOn(next) && !ids.has(next.id)) {
      ids.add(next.id);
      next = next.parentId === null ? null : await this.page(next.parentId);
    }
    return [...ids];
  }
}
