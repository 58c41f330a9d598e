/** Threads, messages, resources and observational memory. */

import type { StorageThreadType } from '@mastra/core/memory';
import type { MemoryStorage } from '@mastra/core/storage';
import { invalid } from '../errors.js';
import { path } from '../wire.js';
import { requests } from './target.js';
import { each, flat, inOrder, oldestFirst, pages, type Walk, type Walker } from './walk.js';

/** The source's threads, for the domains that are found by thread. */
export async function* sourceThreads(walk: Walk): AsyncGenerator<StorageThreadType[]> {
  const { memory } = walk.source;
  if (memory)
    yield* pages(
      walk,
      'threads',
      flat('threads', paging => memory.listThreads(paging)),
      () => {},
    );
}

/** Those of `threadIds` that are not among the threads of `memory`. */
export async function withoutThread(
  memory: MemoryStorage | undefined,
  threadIds: string[] = [],
): Promise<string[]> {
  const missing: string[] = [];
  await each(new Set(threadIds), async threadId => {
    if (!(await memory?.getThreadById({ threadId }))) missing.push(threadId);
  });
  return missing;
}

async function walkMessages(
  memory: MemoryStorage,
  walk: Walk,
  threadId: string,
  resourceIds: Set<string>,
): Promise<void> {
  const orderBy = { field: 'createdAt', direction: 'ASC' } as const;
  const list = flat('messages', paging => memory.listMessages({ threadId, orderBy, ...paging }));
  const hidden = (count: number): void =>
    walk.leave(
      'Messages that the source counts but does not give, as libsql does with system messages',
      count,
    );
  for await (const found of pages(walk, 'messages', list, hidden)) {
    for (const { resourceId } of found) if (resourceId) resourceIds.add(resourceId);
    await walk.take('messages', found.length, async to => {
      // Old rows have `null`, which is refused in a new message.
      const saved = found.map(message => ({ ...message, resourceId: message.resourceId ?? undefined }));
      for (const messages of requests(saved)) await to.api.write('POST', '/messages', { body: { messages } });
    });
  }
}

async function walkObservations(
  memory: MemoryStorage,
  walk: Walk,
  threadId: string | null,
  resourceId: string,
): Promise<void> {
  if (!walk.source.memory?.supportsObservationalMemory) return;
  let previousId: string | undefined;
  for (let offset = 0; ; offset += walk.pageSize) {
    const found = await memory.getObservationalMemoryHistory(threadId, resourceId, walk.pageSize, { offset });
    if (found.length === 0) return;
    if (found[0]?.id === previousId)
      throw invalid('The source does not page observations: raise pageSize or upgrade it');
    previousId = found[0]?.id;
    await walk.take('observations', found.length, async to => {
      for (const record of found) await to.put(path`/observational-memory/generations/${record.id}`, record);
    });
    if (found.length < walk.pageSize) return;
  }
}

export const memory: Walker<'memory'> = async (store, walk) => {
  const resourceIds = new Set(walk.known.resourceIds);
  const orderBy = { field: 'createdAt', direction: 'DESC' } as const;
  for await (const threads of oldestFirst(
    walk,
    'threads',
    flat('threads', paging => store.listThreads({ orderBy, ...paging })),
  )) {
    await each(threads, async ({ id, resourceId }) => {
      resourceIds.add(resourceId);
      await walkMessages(store, walk, id, resourceIds);
      await walkObservations(store, walk, id, resourceId);
    });
    // Last, because saving a message moves its thread's `updatedAt`.
    await walk.take('threads', threads.length, to =>
      inOrder(threads, thread => to.put(path`/threads/${thread.id}`, thread)),
    );
  }
  await each(await withoutThread(store, walk.known.threadIds), id =>
    walkMessages(store, walk, id, resourceIds),
  );
  await each(resourceIds, async resourceId => {
    await walkObservations(store, walk, null, resourceId);
    const resource = await store.getResourceById({ resourceId });
    if (resource) await walk.take('resources', 1, to => to.put(path`/resources/${resourceId}`, resource));
  });
  walk.leave('Any resource that no thread or message names, unless it is in known.resourceIds');
  walk.leave('Any messages whose thread does not exist, unless it is in known.threadIds');
};
