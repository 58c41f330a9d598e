/** The domains whose records become documents as they are. */

import type { SchedulesStorage, ScheduleTrigger } from '@mastra/core/storage';
import { keyOf } from '../documents.js';
import { sourceThreads, withoutThread } from './memory.js';
import { each, flat, pages, type Walk, type Walker } from './walk.js';

const STATE_TYPES = ['task', 'goal', 'workspace-reads'];
const PLATFORMS = ['slack', 'discord', 'telegram', 'teams', 'whatsapp', 'gchat', 'github', 'linear'];
const END_OF_TIME = new Date('9999-01-01');

/** Under the name of its collection. */
function takeDocuments<T extends object>(
  walk: Walk,
  collection: string,
  records: T[],
  idOf: (record: T) => string,
): Promise<void> {
  return walk.take(collection, records.length, to =>
    to.saveDocuments(records.map(data => ({ collection, id: idOf(data), data }))),
  );
}

/** Every thread of the source, and each of `others`, once. */
async function eachThreadId(
  walk: Walk,
  others: string[],
  work: (threadId: string) => Promise<void>,
): Promise<void> {
  for await (const threads of sourceThreads(walk)) await each(threads, thread => work(thread.id));
  await each(await withoutThread(walk.source.memory, [...others, ...(walk.known.threadIds ?? [])]), work);
}

export const threadState: Walker<'threadState'> = async (store, walk) => {
  const types = new Set([...STATE_TYPES, ...(walk.known.stateTypes ?? [])]);
  await eachThreadId(walk, [], async threadId => {
    for (const type of types) {
      const value = await store.getState({ threadId, type });
      if (value === undefined) continue;
      await walk.take('threadStates', 1, to => to.stores.threadState.setState({ threadId, type, value }));
    }
  });
  walk.leave(`Any state of a type other than ${[...types].join(', ')}, which known.stateTypes adds to`);
  walk.leave('Any state of a thread that does not exist, unless it is in known.threadIds');
};

export const notifications: Walker<'notifications'> = async (store, walk) => {
  const scheduled = (await walk.source.notifications?.listDueNotifications({ now: END_OF_TIME })) ?? [];
  await eachThreadId(
    walk,
    scheduled.map(it => it.threadId),
    async threadId => {
      const found = await store.listNotifications({ threadId });
      await takeDocuments(walk, 'notifications', found.toReversed(), ({ id }) => keyOf(threadId, id));
    },
  );
  walk.leave(
    'Any notifications of a thread that does not exist and has none scheduled, unless it is in known.threadIds',
  );
};

export const backgroundTasks: Walker<'backgroundTasks'> = async (store, walk) => {
  const list = flat('tasks', paging =>
    store.listTasks({ ...paging, orderBy: 'createdAt', orderDirection: 'asc' }),
  );
  for await (const tasks of pages(walk, 'backgroundTasks', list)) {
    await takeDocuments(walk, 'backgroundTasks', tasks, task => task.id);
  }
};

/** They are paged by time, so those that share the time at a page's end are read together. */
async function* triggersOf(
  store: SchedulesStorage,
  scheduleId: string,
  limit: number,
): AsyncGenerator<ScheduleTrigger[]> {
  for (let before: number | undefined; ; ) {
    const found = await store.listTriggers(scheduleId, { limit, toActualFireAt: before });
    const last = found[limit - 1]?.actualFireAt;
    yield found.filter(trigger => trigger.actualFireAt !== last);
    if (last === undefined) return;
    yield await store.listTriggers(scheduleId, { fromActualFireAt: last, toActualFireAt: last + 1 });
    before = last;
  }
}

export const schedules: Walker<'schedules'> = async (store, walk) => {
  const all = await store.listSchedules();
  await takeDocuments(walk, 'schedules', all, schedule => schedule.id);
  await each(all, async ({ id: scheduleId }) => {
    for await (const triggers of triggersOf(store, scheduleId, walk.pageSize)) {
      const idOf = ({ id, runId, actualFireAt }: ScheduleTrigger): string =>
        id ?? keyOf(scheduleId, `${runId}`, `${actualFireAt}`);
      await takeDocuments(walk, 'scheduleTriggers', triggers.toReversed(), idOf);
    }
  });
};

export const channels: Walker<'channels'> = async (store, walk) => {
  const platforms = new Set([...PLATFORMS, ...(walk.known.platforms ?? [])]);
  await each(platforms, async platform => {
    const [installations, config] = [
      await store.listInstallations(platform),
      await store.getConfig(platform),
    ];
    await takeDocuments(
      walk,
      'channelInstallations',
      installations.toReversed(),
      installation => installation.id,
    );
    await takeDocuments(walk, 'channelConfigs', config ? [config] : [], () => platform);
  });
  walk.leave(`Anything of a platform other than ${[...platforms].join(', ')}, which known.platforms adds to`);
};

export const harness: Walker<'harness'> = async (store, walk) =>
  takeDocuments(walk, 'harnessSessions', (await store.listSessions()).toReversed(), session => session.id);

export const toolProviderConnections: Walker<'toolProviderConnections'> = async (store, walk) =>
  takeDocuments(walk, 'toolProviderConnections', await store.listConnectionsByAuthor({}), it =>
    keyOf(it.authorId, it.providerId, it.connectionId),
  );
