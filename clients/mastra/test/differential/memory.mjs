import { at } from './transcript.mjs';

const thread = (id, seconds, fields) => ({
  id,
  resourceId: 'ada',
  title: id,
  createdAt: at(seconds),
  updatedAt: at(100 - seconds),
  ...fields,
});
const message = (id, threadId, seconds, metadata) => ({
  id,
  threadId,
  resourceId: 'ada',
  role: 'user',
  createdAt: at(seconds),
  content: { format: 2, parts: [{ type: 'text', text: id, createdAt: 1 }], ...(metadata && { metadata }) },
});
const ids = list => list.map(({ id }) => id);
const pageOfIds = page => ({ ...page, messages: ids(page.messages) });

export async function threads({ memory }, see, refuse) {
  await see(
    'save',
    memory.saveThread({ thread: thread('a', 1, { metadata: { n: 1, deep: { x: [1] }, tag: 'x' } }) }),
  );
  await see('save without metadata', memory.saveThread({ thread: thread('b', 2, { title: '' }) }));
  await memory.saveThread({ thread: thread('c', 3, { resourceId: 'bob', metadata: { n: '1', tag: 'x' } }) });
  for (const threadId of ['a', 'b', 'none']) await see(`get ${threadId}`, memory.getThreadById({ threadId }));
  await see('get as another resource', memory.getThreadById({ threadId: 'a', resourceId: 'bob' }));

  for (const args of [
    {},
    { perPage: 2 },
    { perPage: 2, page: 1 },
    { perPage: 2, page: 5 },
    { perPage: false },
    { orderBy: { field: 'updatedAt' } },
    { orderBy: { direction: 'ASC' } },
    { filter: { resourceId: 'bob' } },
    { filter: { metadata: { tag: 'x' } } },
    { filter: { metadata: { tag: 'x', n: 1 } } },
  ]) {
    await see(`list ${JSON.stringify(args)}`, memory.listThreads(args));
  }
  await refuse(
    'list by a nested value',
    memory.listThreads({ filter: { metadata: { deep: { x: [1] } } } }),
    page => ids(page.threads),
  );
  await refuse('list a negative page', memory.listThreads({ page: -1 }));
  await refuse('list a fraction', memory.listThreads({ perPage: 1.5 }));

  await see(
    'update metadata',
    memory.updateThread({ id: 'a', metadata: { deep: { y: 0 }, n: undefined, no: false } }),
  );
  await see('patch title', memory.patchThread({ id: 'a', title: 'New' }));
  await refuse('update none', memory.updateThread({ id: 'none', title: 'x' }));
  await see('change metadata', memory.updateThreadMetadata({ id: 'a', update: ({ title }) => ({ title }) }));
  await see('change nothing', memory.updateThreadMetadata({ id: 'b', update: () => undefined }));
  await see(
    'change as another resource',
    memory.updateThreadMetadata({ id: 'a', resourceId: 'bob', update: () => ({}) }),
  );
  await memory.saveThread({ thread: thread('a', 0) });
  await see('get after an older save', memory.getThreadById({ threadId: 'a' }));

  await memory.saveMessages({ messages: [1, 2, 3].map(n => message(`a${n}`, 'a', n)) });
  await see('copy', memory.copyThread({ sourceThreadId: 'a', newThreadId: 'copy', metadata: { m: 1 } }));
  await see('list the copy', memory.listMessages({ threadId: 'copy' }));
  for (const options of [
    { messageLimit: 2 },
    { messageFilter: { messageIds: ['a1'] } },
    { messageFilter: { startDate: at(2), endDate: at(2) } },
  ]) {
    const clone = memory.cloneThread({ sourceThreadId: 'a', resourceId: 'bob', title: 'T', options });
    await see(`clone ${JSON.stringify(options)}`, clone, ({ thread, clonedMessages }) => [
      thread.title,
      clonedMessages,
    ]);
  }
  await refuse('copy none', memory.copyThread({ sourceThreadId: 'none' }));
  await refuse('copy onto another', memory.copyThread({ sourceThreadId: 'a', newThreadId: 'b' }));
  await see('hand over', memory.updateThreadResourceId({ threadId: 'a', resourceId: 'eve' }));
  await see('list what was handed over', memory.listMessages({ threadId: 'a' }));

  await see('delete', memory.deleteThread({ threadId: 'a' }));
  await see('delete none', memory.deleteThread({ threadId: 'none' }));
  await memory.saveThread({ thread: thread('a', 1) });
  await see('list after reuse', memory.listMessages({ threadId: 'a' }));
  await see('clear', memory.dangerouslyClearAll());
  await see('list after clear', memory.listThreads({}));
}

export async function messages({ memory }, see, refuse) {
  for (const id of ['t', 'u']) await memory.saveThread({ thread: thread(id, 1) });
  const saved = [1, 2, 3, 4, 5, 6].map(n => message(`t${n}`, 't', n, { even: n % 2 === 0, n }));
  await see('save', memory.saveMessages({ messages: saved }));
  await see('save none', memory.saveMessages({ messages: [] }));
  await memory.saveMessages({ messages: ['c', 'a', 'b'].map(id => message(id, 'u', 10)) });
  await see('thread after a save', memory.getThreadById({ threadId: 't' }));
  await see('list', memory.listMessages({ threadId: 't' }));

  const window = { id: 't4', withPreviousMessages: 1, withNextMessages: 1 };
  for (const args of [
    { threadId: 'u' },
    { threadId: 'none' },
    { threadId: ['t', 'u'], perPage: 7 },
    { perPage: 4, page: 1 },
    { perPage: 0 },
    { perPage: false },
    { perPage: 2, orderBy: { field: 'createdAt', direction: 'DESC' } },
    { resourceId: 'bob' },
    { filter: { dateRange: { start: at(2), end: at(4) } } },
    { filter: { dateRange: { start: at(2), end: at(4), startExclusive: true, endExclusive: true } } },
    { filter: { metadata: { even: true } }, perPage: 2 },
    { filter: { metadata: { n: '2' } } },
    { filter: { metadata: { missing: null } } },
    { perPage: 1, include: [window, { id: 'none' }] },
    { perPage: 3, include: [{ id: 't6', threadId: 't', withPreviousMessages: 2 }] },
    { threadId: 'u', include: [window] },
  ]) {
    await see(`list ${JSON.stringify(args)}`, memory.listMessages({ threadId: 't', ...args }), pageOfIds);
  }
  await see('only windows', memory.listMessages({ threadId: 't', perPage: 0, include: [window] }), page =>
    ids(page.messages),
  );
  await see(
    'total of only windows',
    memory.listMessages({ threadId: 't', perPage: 0, include: [window] }),
    page => page.total,
  );
  const uncounted = { threadId: 't', perPage: 2, includeTotal: false };
  await see('list without a total', memory.listMessages(uncounted), page => [
    ids(page.messages),
    page.hasMore,
  ]);
  await see('total that was not asked for', memory.listMessages(uncounted), page => page.total);
  await see(
    'list by resource',
    memory.listMessagesByResourceId({ resourceId: 'ada', perPage: 3, page: 1 }),
    pageOfIds,
  );
  await see('list by id', memory.listMessagesById({ messageIds: ['t2', 'none', 't1'] }));
  await see('list by no id', memory.listMessagesById({ messageIds: [] }));
  for (const threadId of ['', ' ', []])
    await refuse(
      `list thread ${JSON.stringify(threadId)}`,
      memory.listMessages({ threadId, resourceId: 'ada' }),
    );
  await refuse(
    'list by a forbidden key',
    memory.listMessages({ threadId: 't', filter: { metadata: { constructor: 1 } } }),
  );
  await refuse('list page 1 of all', memory.listMessages({ threadId: 't', perPage: false, page: 1 }));

  const content = { content: 'new', metadata: { n: 0, added: true } };
  await see(
    'update',
    memory.updateMessages({
      messages: [
        { id: 't1', role: 'assistant', content },
        { id: 'none', content },
      ],
    }),
  );
  await see('update none', memory.updateMessages({ messages: [] }));
  await see('move by update', memory.updateMessages({ messages: [{ id: 't2', threadId: 'u' }] }));
  await memory.saveMessages({
    messages: [message('t3', 'u', 50, { text: 'half \ud83d \u0000', nothing: null })],
  });
  await see('move by save', memory.listMessagesById({ messageIds: ['t3'] }), ({ messages }) => [
    messages,
    JSON.stringify(messages[0].content),
  ]);
  await see('delete', memory.deleteMessages(['t4', 'a', 'none']));
  await see('delete none', memory.deleteMessages([]));
  for (const threadId of ['t', 'u'])
    await see(`${threadId} in the end`, memory.listMessages({ threadId }), pageOfIds);

  await memory.saveMessages({ messages: [{ ...message('s', 'system', 1), role: 'system' }] });
  await see('list a system message', memory.listMessages({ threadId: 'system' }), page => ids(page.messages));
  await refuse(
    'save without a resource',
    memory.saveMessages({ messages: [{ ...message('r', 't', 1), resourceId: undefined }] }),
  );
  await refuse('save without a thread', memory.saveMessages({ messages: [message('r', undefined, 1)] }));
}

export async function resources({ memory }, see, refuse) {
  const resourceId = 'ada';
  await see('get none', memory.getResourceById({ resourceId }));
  const resource = {
    id: resourceId,
    workingMemory: '{"a":1}',
    metadata: { a: 1, b: 2 },
    createdAt: at(1),
    updatedAt: at(2),
  };
  await see('save', memory.saveResource({ resource }));
  await see('get', memory.getResourceById({ resourceId }));
  await see('update metadata', memory.updateResource({ resourceId, metadata: { b: undefined, c: 3 } }));
  await see('empty the working memory', memory.updateResource({ resourceId, workingMemory: '' }));
  await see('get after updates', memory.getResourceById({ resourceId }));
  await see('create by update', memory.updateResource({ resourceId: 'new', workingMemory: 'text' }));
  const merged = memory.mergeResourceWorkingMemory({ resourceId: 'new', merge: text => `${text}!` });
  await refuse('merge', merged, resource => resource.workingMemory);
}
