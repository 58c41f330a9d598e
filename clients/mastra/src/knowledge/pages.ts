/** Finding pages, and what happened to them. */

import {
  canonicalKnowledgeName,
  type KnowledgePage,
  type KnowledgePageActivityEvent,
} from '@mastra/core/storage';
import { given, type Where } from '../documents.js';
import { Reach } from './reach.js';
import { BY_ID, MAX_VALUES, narrowing, pageOf, startingWith } from './scan.js';
import { BY_AGE, BY_NAME, byId, type Input, indexed, type Output, type Tables } from './tables.js';

export async function getPage(tables: Tables, { id, read }: Input<'getPage'>): Output<'getPage'> {
  return (await new Reach(tables, read).pagesById([id])).get(id) ?? null;
}

export async function getPages(tables: Tables, { ids, read }: Input<'getPages'>): Output<'getPages'> {
  return [...(await new Reach(tables, read).livePagesById(ids)).values()];
}

export async function getPageByPath(tables: Tables, input: Input<'getPageByPath'>): Output<'getPageByPath'> {
  let page: KnowledgePage | null = null;
  for (const key of input.path) {
    page = await tables.pages.first({
      where: { parentId: page ? page.id : input.scopeId, key, deletedAt: null },
    });
    if (!page) return null;
  }
  // All pages of a path have one scope.
  return page && ((await new Reach(tables, input.read).pages([page]))[0] ?? null);
}

export async function findPagesByName(
  tables: Tables,
  input: Input<'findPagesByName'>,
): Output<'findPagesByName'> {
  const [reach, name] = [new Reach(tables, input.read), canonicalKnowledgeName(input.name.toWellFormed())];
  const where = { canonicalName: indexed(name), deletedAt: null, ...given({ scopeId: input.scopeId }) };
  const select = (batch: KnowledgePage[]): Promise<KnowledgePage[]> =>
    reach.pages(batch.filter(page => canonicalKnowledgeName(page.name) === name));
  return (await pageOf(tables.pages, { where, order: BY_AGE, direction: 'DESC' }, input, select)).found;
}

/** A filter for the pages of one scope, or else of about those that can be read. */
async function inScope(reach: Reach, scopeId: string | undefined): Promise<Where> {
  return scopeId === undefined ? narrowing('scopeId', 'in', await reach.scopeIds()) : { scopeId };
}

export async function listPages(tables: Tables, input: Input<'listPages'>): Output<'listPages'> {
  const [reach, prefix] = [new Reach(tables, input.read), canonicalKnowledgeName(input.namePrefix ?? '')];
  const where: Where = { isScope: false, deletedAt: null, ...(await inScope(reach, input.scopeId)) };
  if (prefix) where.canonicalName = startingWith(indexed(prefix));
  const { found, ...next } = await pageOf(tables.pages, { where, order: BY_NAME }, input, batch =>
    reach.pages(batch.filter(page => canonicalKnowledgeName(page.name).startsWith(prefix))),
  );
  return { pages: found, ...next };
}

/** Events do not know the present scope of their page, but a small reader's pages can be named. */
async function aboutPagesIn(tables: Tables, reach: Reach, scopeId: string | undefined): Promise<Where> {
  const where = await inScope(reach, scopeId);
  if (Object.keys(where).length === 0) return {};
  const pages = await tables.pages.list({ where, perPage: MAX_VALUES + 1 });
  return narrowing(
    'pageId',
    'in',
    pages.map(page => page.id),
  );
}

export async function listPageActivity(
  tables: Tables,
  input: Input<'listPageActivity'>,
): Output<'listPageActivity'> {
  const [reach, { pageId, scopeId }] = [new Reach(tables, input.read), input];
  const where = pageId === undefined ? await aboutPagesIn(tables, reach, scopeId) : { pageId };
  async function select(events: KnowledgePageActivityEvent[]): Promise<KnowledgePageActivityEvent[]> {
    const pages = await reach.pagesById(events.map(event => event.pageId));
    const ofPages = events.filter(event => {
      const page = pages.get(event.pageId);
      return page && (scopeId === undefined || page.scopeId === scopeId);
    });
    const notes = await byId(
      tables.notes,
      ofPages.flatMap(event => event.noteId ?? []),
    );
    const visible = new Set((await reach.notes([...notes.values()])).map(note => note.id));
    return ofPages.filter(({ noteId }) => !noteId || visible.has(noteId));
  }
  const { found, ...next } = await pageOf(
    tables.activity,
    { where, order: BY_ID, direction: 'DESC' },
    input,
    select,
  );
  return { events: found, ...next };
}
