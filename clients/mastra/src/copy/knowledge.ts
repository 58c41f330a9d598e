/** Knowledge: scopes, pages, notes, links, pins and activity, the deleted ones included. */

import {
  type KnowledgePage,
  type KnowledgePageBodyLink,
  type KnowledgeStorage,
  knowledgeLinkRefKey,
  MAX_KNOWLEDGE_PAGE_LINKS,
  parseKnowledgeWikilinks,
} from '@mastra/core/storage';
import { eventDocument, noteDocument, pageDocument, pinDocument } from '../knowledge/tables.js';
import { each, type Walk, type Walker } from './walk.js';

const read = 'all';

async function* cursored<Page extends { nextCursor?: string }>(
  { pageSize: limit }: Walk,
  list: (position: { cursor?: string; limit: number }) => Promise<Page>,
): AsyncGenerator<Page> {
  for (let page = await list({ limit }); ; page = await list({ cursor: page.nextCursor, limit })) {
    yield page;
    if (!page.nextCursor) return;
  }
}

/**
 * A store tells where a body's links lead, but not by which ref, so the target's id stands in for
 * that. Only the refs that lead nowhere are ever looked up.
 */
async function linksOf(
  store: KnowledgeStorage,
  { id, body }: KnowledgePage,
): Promise<KnowledgePageBodyLink[]> {
  const limit = MAX_KNOWLEDGE_PAGE_LINKS;
  const edges = await store.listPageLinks({ pageIds: [id], read, direction: 'out', kinds: ['body'], limit });
  const links: KnowledgePageBodyLink[] = edges.map(({ toPageId, count }) => ({
    ref: toPageId,
    toPageId,
    count,
  }));
  for (const ref of new Set(parseKnowledgeWikilinks(body ?? '').map(knowledgeLinkRefKey))) {
    if ((await store.listPageBodyLinkSources({ refs: [ref] })).includes(id))
      links.push({ ref, toPageId: null, count: 1 });
  }
  return links;
}

async function walkScopesUnder(store: KnowledgeStorage, walk: Walk, parentId: string | null): Promise<void> {
  for await (const { pages } of cursored(walk, position =>
    store.listChildScopes({ parentId, ...position }),
  )) {
    await walkPages(store, walk, pages);
  }
}

/** With their notes and links, and the scopes under them. */
async function walkPages(store: KnowledgeStorage, walk: Walk, pages: KnowledgePage[]): Promise<void> {
  await walk.take('pages', pages.length, to => to.saveDocuments(pages.map(pageDocument)));
  await each(pages, async page => {
    const of = { pageId: page.id, read, includeDeleted: true } as const;
    for await (const { notes } of cursored(walk, position => store.listNotes({ ...of, ...position }))) {
      await walk.take('notes', notes.length, to => to.saveDocuments(notes.map(noteDocument)));
    }
    const links = await linksOf(store, page);
    await walk.take('links', links.length, to =>
      to.stores.knowledge.replacePageBodyLinks({ pageId: page.id, links }),
    );
  });
  const counts = await store.countChildScopes({ parentIds: pages.map(page => page.id), read });
  for (const { id } of pages) if (counts[id]) await walkScopesUnder(store, walk, id);
}

export const knowledge: Walker<'knowledge'> = async (store, walk) => {
  // Starting an older schema would drop its tables, and the source must stay as it is.
  const schema = await store.inspectSchema();
  if (schema.status === 'uninitialized') return;
  if (schema.status !== 'compatible')
    return walk.leave(`The whole domain, whose schema cannot be read: ${schema.reason}`);
  await store.init();

  await walkScopesUnder(store, walk, null);
  for await (const { pages } of cursored(walk, position => store.listPages({ read, ...position }))) {
    await walkPages(store, walk, pages);
  }
  for await (const { events } of cursored(walk, position => store.listPageActivity({ read, ...position }))) {
    // Only these events name the pages that are gone.
    const endings = events.filter(({ action }) => action === 'page-deleted' || action === 'page-merged');
    const gone = await Promise.all(endings.map(({ pageId: id }) => store.getPage({ id, read })));
    await walkPages(
      store,
      walk,
      gone.flatMap(page => page ?? []),
    );
    await walk.take('events', events.length, to => to.saveDocuments(events.map(eventDocument)));
  }
  for await (const { pins } of cursored(walk, position =>
    store.listPins({ audience: 'all', read, ...position }),
  )) {
    await walk.take('pins', pins.length, to =>
      to.saveDocuments(pins.map(({ pageName, ...pin }) => pinDocument(pin))),
    );
  }
};
