/** What the editor stores, and the blobs and favorites that only it leads to. */

import type { SkillVersionTree, StorageDomains } from '@mastra/core/storage';
import type { Wire } from '../wire.js';
import { sourceThreads } from './memory.js';
import { each, oldestFirst, type Paging, pages, type Walk, type Walker } from './walk.js';

/** The member by which a version names its entity. */
const PARENTS = {
  agents: 'agentId',
  mcpClients: 'mcpClientId',
  mcpServers: 'mcpServerId',
  promptBlocks: 'blockId',
  scorerDefinitions: 'scorerDefinitionId',
  skills: 'skillId',
  workspaces: 'workspaceId',
} as const;
const STATUSES = ['draft', 'published', 'archived'];

type Domain = keyof typeof PARENTS;
type Entity = { id: string; status?: string; authorId?: string; favoriteCount?: number };
type Version = { id: string; tree?: SkillVersionTree };

/** What the seven domains have in common. */
interface Versioned {
  list(listing: Paging & Wire): Promise<Wire & { total: number }>;
  listVersions(listing: Paging & Wire): Promise<{ versions: Version[]; total: number }>;
}

/** Some lists default to one status, and some ignore the filter. */
export async function* editorEntities(
  walk: Walk,
  domain: Domain,
  stores: StorageDomains,
): AsyncGenerator<Entity[]> {
  const store = stores[domain] as unknown as Versioned | undefined;
  if (!store) return;
  for (const status of STATUSES) {
    const listed = oldestFirst(walk, domain, async paging => {
      const page = await store.list({ status, ...paging });
      return [page[domain] as Entity[], page.total];
    });
    for await (const found of listed) yield found.filter(entity => entity.status === status);
  }
}

function versionsOf(
  walk: Walk,
  domain: Domain,
  stores: StorageDomains,
  id: string,
): AsyncGenerator<Version[]> {
  return pages(walk, 'versions', async paging => {
    const page = await (stores[domain] as unknown as Versioned).listVersions({
      [PARENTS[domain]]: id,
      ...paging,
    });
    return [page.versions, page.total];
  });
}

export function versioned(domain: Domain): (store: unknown, walk: Walk) => Promise<void> {
  const collection = `${domain.slice(0, -1)}Versions`;
  return async (_, walk) => {
    for await (const entities of editorEntities(walk, domain, walk.stores)) {
      await each(entities, async ({ id }) => {
        for await (const versions of versionsOf(walk, domain, walk.stores, id)) {
          const documents = versions.map(data => ({ collection, id: data.id, data }));
          await walk.take('versions', versions.length, to => to.saveDocuments(documents));
        }
      });
      const documents = entities.map(({ favoriteCount, ...data }) => ({
        collection: domain,
        id: data.id,
        data,
      }));
      await walk.take(domain, entities.length, to => to.saveDocuments(documents));
    }
  };
}

export const blobs: Walker<'blobs'> = async (store, walk) => {
  const hashes = new Set<string>();
  for await (const skills of editorEntities(walk, 'skills', walk.source)) {
    for (const { id } of skills) {
      for await (const versions of versionsOf(walk, 'skills', walk.source, id)) {
        for (const { blobHash } of versions.flatMap(({ tree }) => Object.values(tree?.entries ?? {})))
          hashes.add(blobHash);
      }
    }
  }
  await each(hashes, async hash => {
    const blob = await store.get(hash);
    if (blob) await walk.take('blobs', 1, to => to.stores.blobs.put(blob));
    else walk.leave('Blobs that a skill names, and this store of blobs does not have', 1);
  });
  walk.leave('Any blob that no version of a skill names');
};

/** They are listed by user, and nothing lists users. But each entity knows how many it has. */
export const favorites: Walker<'favorites'> = async (store, walk) => {
  const [authors, tried] = [new Set(walk.known.userIds), new Set<string>()];
  let missing = 0;
  for (const domain of ['agents', 'skills'] as const) {
    for await (const entities of editorEntities(walk, domain, walk.source)) {
      for (const { authorId, favoriteCount = 0 } of entities) {
        missing += favoriteCount;
        if (authorId) authors.add(authorId);
      }
    }
  }
  async function walkUser(userId: string): Promise<void> {
    if (tried.has(userId)) return;
    tried.add(userId);
    for (const entityType of ['agent', 'skill'] as const) {
      const ids = await store.listFavoritedIds({ userId, entityType });
      missing -= ids.length;
      await walk.take('favorites', ids.length, async to => {
        for (const entityId of ids.toReversed())
          await to.stores.favorites.favorite({ userId, entityType, entityId });
      });
    }
  }
  await each(authors, walkUser);
  for await (const threads of sourceThreads(walk)) {
    if (missing <= 0) return;
    await each(threads, thread => walkUser(thread.resourceId));
  }
  if (missing > 0)
    walk.leave('Favorites of users who are not an author, a resource or in known.userIds', missing);
};
