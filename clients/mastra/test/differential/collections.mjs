import { at } from './transcript.mjs';

const ids = records => records.map(({ id }) => id);

/** Everything before `at(seconds)` is too old. The tables' names are each store's own. */
async function prune(store, table, seconds, options) {
  const results = await store.prune({ [table]: { maxAge: Date.now() - at(seconds), batchSize: 1 } }, options);
  return results.map(({ table, ...result }) => result);
}

export async function schedules({ schedules }, see, refuse) {
  const target = workflowId => ({ type: 'workflow', workflowId, inputData: { city: 'Oslo' } });
  const schedule = (id, nextFireAt, more) => ({
    id,
    target: target(id),
    cron: '0 * * * *',
    status: 'active',
    nextFireAt,
    createdAt: nextFireAt,
    updatedAt: 1,
    ...more,
  });
  const stamped = ({ updatedAt, ...rest }) => ({ ...rest, isUpdated: updatedAt > 1 });
  await see('create', schedules.createSchedule(schedule('a', 900, { timezone: 'UTC', metadata: { a: 1 } })));
  const agent = { type: 'agent', agentId: 'helper', prompt: 'Report.' };
  await schedules.createSchedule(
    schedule('b', 1000, { target: agent, ownerType: 'agent', ownerId: 'helper' }),
  );
  await schedules.createSchedule(schedule('c', 50, { status: 'paused', runAt: 50 }));
  await refuse('create again', schedules.createSchedule(schedule('a', 1)));
  for (const id of ['a', 'none']) await see(`get ${id}`, schedules.getSchedule(id));
  for (const filter of [
    undefined,
    { status: 'active' },
    { workflowId: 'a' },
    { ownerType: null },
    { ownerId: 'helper' },
  ]) {
    await see(`list ${JSON.stringify(filter)}`, schedules.listSchedules(filter));
  }
  for (const args of [[899], [900], [1000], [Number.MAX_SAFE_INTEGER, 1]]) {
    await see(`due ${args}`, schedules.listDueSchedules(...args), ids);
  }

  await see('update nothing', schedules.updateSchedule('a', {}));
  const patch = { cron: undefined, timezone: undefined, endAt: 5000, metadata: { b: 2 } };
  await see('update', schedules.updateSchedule('a', patch), stamped);
  await refuse('update none', schedules.updateSchedule('none', patch));
  const claims = [
    ['a', 900],
    ['a', 900],
    ['c', 50],
    ['none', 1],
    ['b', 1000, 'completed'],
  ];
  for (const [index, [id, expected, status]] of claims.entries()) {
    await see(
      `claim ${index}`,
      schedules.updateScheduleNextFire(id, expected, 2000, expected, 'run', status),
    );
  }
  await see('after claims', schedules.listSchedules(), found => found.map(stamped));

  for (const [scheduleId, seconds, more] of [
    ['a', 1],
    ['a', 3, { id: 'own', triggerKind: 'manual', runId: null }],
    ['a', 5],
    ['b', 7],
  ]) {
    const times = { scheduledFireAt: 0, actualFireAt: +at(seconds) };
    await schedules.recordTrigger({ scheduleId, runId: 'run', outcome: 'published', ...times, ...more });
  }
  for (const options of [undefined, { limit: 1 }, { fromActualFireAt: +at(3), toActualFireAt: +at(5) }]) {
    await see(`triggers ${JSON.stringify(options)}`, schedules.listTriggers('a', options));
  }
  await see('prune a little', prune(schedules, 'triggers', 4, { maxRows: 1 }));
  await see('prune', prune(schedules, 'triggers', 4));
  await see('after prune', schedules.listTriggers('a'));
  await see('delete', schedules.deleteSchedule('a'));
  await see(
    'after delete',
    Promise.all([schedules.getSchedule('a'), schedules.listTriggers('a'), schedules.listTriggers('b')]),
  );
  await schedules.dangerouslyClearAll();
  await see('after clear', Promise.all([schedules.listSchedules(), schedules.listTriggers('b')]));
}

export async function backgroundTasks({ backgroundTasks: tasks }, see) {
  const create = (id, seconds, more) =>
    tasks.createTask({
      id,
      status: 'pending',
      toolName: 'report',
      toolCallId: `call-${id}`,
      args: { pages: 2 },
      agentId: 'helper',
      runId: 'run',
      retryCount: 0,
      maxRetries: 1,
      timeoutMs: 1000,
      createdAt: at(seconds),
      ...more,
    });
  const listed = ({ tasks, total }) => [ids(tasks), total];
  await see('expiry', tasks.supportsTaskExpiry);
  await see('create', create('a', 1, { threadId: 't', resourceId: 'ada', metadata: { a: 1 } }));
  await create('b', 2, { status: 'running', agentId: 'other', startedAt: at(9), threadId: 'u' });
  await create('c', 3, { status: 'completed', completedAt: at(4), expiresAt: at(8), result: [1] });
  await create('d', 4, { status: 'failed', completedAt: at(6), error: { message: 'no' } });

  const lease = { status: 'running', ownerId: 'one', leaseExpiresAt: at(20), startedAt: at(5) };
  for (const [index, [update, expected]] of [
    [lease, { expectedStatus: 'pending', expectedOwnerId: null, expectedLeaseExpiresAt: null }],
    [{ ownerId: 'two' }, { expectedStatus: 'pending' }],
    [{ ownerId: 'two' }, { expectedOwnerId: null }],
    [{ ownerId: 'two' }, { expectedLeaseExpiresAt: at(19) }],
    [{ ownerId: 'two' }, { expectedSuspendedAt: at(1) }],
    [
      { ownerId: undefined, result: { done: 0 } },
      { expectedOwnerId: 'one', expectedLeaseExpiresAt: at(20) },
    ],
    [{}],
  ].entries()) {
    await see(`update ${index}`, tasks.updateTask('a', update, expected));
    await see(`after update ${index}`, tasks.getTask('a'));
  }
  await see('update none', tasks.updateTask('none', lease));
  await see('get none', tasks.getTask('none'));
  await see('list', tasks.listTasks({}));
  for (const filter of [
    { status: ['running', 'failed'], orderDirection: 'desc' },
    { status: 'running', orderBy: 'startedAt', orderDirection: 'desc' },
    { agentId: 'helper', runId: 'run', toolName: 'report', perPage: 2, page: 1 },
    { threadId: 't', resourceId: 'ada', toolCallId: 'call-a' },
    { fromDate: at(2), toDate: at(4) },
    { dateFilterBy: 'completedAt', toDate: at(6) },
    { dateFilterBy: 'expiresAt', toDate: at(9), hasExpiresAt: true },
    { hasExpiresAt: false },
  ]) {
    await see(`list ${JSON.stringify(filter)}`, tasks.listTasks(filter), listed);
  }
  await see('running', Promise.all([tasks.getRunningCount(), tasks.getRunningCountByAgent('other')]));
  await tasks.deleteTasks({});
  await tasks.deleteTasks({
    status: ['completed', 'failed'],
    hasExpiresAt: false,
    dateFilterBy: 'completedAt',
    toDate: at(7),
  });
  await see('left', tasks.listTasks({}), listed);
  await tasks.deleteTasks({ status: 'running', threadId: 'u' });
  await see('left after a delete by thread', tasks.listTasks({}), page => ids(page.tasks));
  await see('delete', tasks.deleteTask('a'));
  await see('prune', prune(tasks, 'backgroundTasks', 5));
  await create('e', 5);
  await tasks.dangerouslyClearAll();
  await see('after clear', tasks.listTasks({}));
}

export async function threadState({ threadState }, see) {
  const keys = [
    ['t', 'task'],
    ['t', 'goal'],
    ['t","task', ''],
  ].map(([threadId, type]) => ({ threadId, type }));
  const all = () => Promise.all(keys.map(key => threadState.getState(key)));
  await see('none', all());
  for (const [index, value] of [[{ id: '1' }], 0, null].entries())
    await threadState.setState({ ...keys[index], value });
  await see('set', all(), JSON.stringify);
  await threadState.setState({ ...keys[0], value: 'replaced' });
  await see('delete', threadState.deleteState(keys[1]));
  await see('prune', prune(threadState, 'threadState', 1));
  await see('changed', all());
  await threadState.dangerouslyClearAll();
  await see('after clear', all());
}

export async function blobs({ blobs }, see) {
  const blob = (hash, content) => ({ hash, content, size: content.length, createdAt: at(1) });
  await see('put', blobs.put({ ...blob('a', '名前'), mimeType: 'text/plain' }));
  await blobs.put(blob('a', 'other'));
  const many = Array.from({ length: 60 }, (_, index) => blob(`many-${index}`, 'x'));
  await see('put many', blobs.putMany(many));
  for (const hash of ['a', 'none']) await see(`get ${hash}`, Promise.all([blobs.get(hash), blobs.has(hash)]));
  await see('get many', blobs.getMany(['none', ...many.map(({ hash }) => hash)]), Object.fromEntries);
  for (const step of ['delete', 'delete again']) await see(step, blobs.delete('a'));
  await blobs.dangerouslyClearAll();
  await see('after clear', blobs.has('many-1'));
}

export async function channels({ channels }, see) {
  const save = (id, status, seconds, more) =>
    channels.saveInstallation({
      id,
      platform: 'slack',
      agentId: 'helper',
      status,
      data: { id },
      createdAt: at(seconds),
      updatedAt: at(seconds),
      ...more,
    });
  for (const [id, status, seconds] of [
    ['a', 'error', 1],
    ['b', 'active', 2],
    ['c', 'pending', 3],
    ['b', 'error', 9],
  ]) {
    await see(`save ${id} ${status}`, save(id, status, seconds, { webhookId: `hook-${id}` }));
    await see(`by agent after ${id} ${status}`, channels.getInstallationByAgent('slack', 'helper'));
  }
  await save('d', 'active', 4, { platform: 'other' });
  for (const id of ['hook-b', 'none']) await see(`by webhook ${id}`, channels.getInstallationByWebhookId(id));
  await see('delete', channels.deleteInstallation('a'));
  await see('list', Promise.all([channels.listInstallations('slack'), channels.getInstallation('a')]));
  for (const platform of ['slack', 'other'])
    await channels.saveConfig({ platform, data: { platform }, updatedAt: at(1) });
  await see('delete a config', channels.deleteConfig('other'));
  await see('configs', Promise.all(['slack', 'other'].map(platform => channels.getConfig(platform))));
  await channels.dangerouslyClearAll();
  await see('after clear', Promise.all([channels.getConfig('slack'), channels.getInstallation('b')]));
}

export async function harness({ harness }, see, refuse) {
  const save = (id, seconds) =>
    harness.saveSession({
      id,
      ownerId: 'ada',
      resourceId: 'ada',
      threadId: 't',
      origin: 'top-level',
      modeId: 'plan',
      modelId: 'small',
      createdAt: at(seconds),
      lastActivityAt: at(10 - seconds),
      closedAt: at(20),
      state: { a: 1 },
    });
  await see('save', Promise.all([save('a', 1), save('b', 3)]));
  await see('list', harness.listSessions());
  const item = {
    id: 'q',
    kind: 'question',
    status: 'pending',
    sessionId: 'b',
    createdAt: at(4),
    updatedAt: at(4),
  };
  await harness.appendPendingItem('b', item);
  await see('load', harness.loadSession('b'));
  await refuse('update none', harness.updateSession('none', {}));
  await see('prune', prune(harness, 'sessions', 2));
  await see('after prune', harness.listSessions(), ids);
  await harness.dangerouslyClearAll();
  await see('after clear', harness.loadSession('b'));
}

export async function notifications({ notifications }, see, refuse) {
  const create = (id, more) =>
    notifications.createNotification({
      id,
      threadId: 't',
      source: 'mail',
      kind: 'Letter',
      summary: `About ${id}`,
      ...more,
    });
  await see(
    'create',
    create('a', { dedupeKey: 'k', attributes: { a: 1 }, payload: [1], deliverAt: at(5), createdAt: at(1) }),
  );
  await see('coalesce', create('x', { dedupeKey: 'k', attributes: { b: 2 }, priority: 'high' }));
  await see(
    'of another agent',
    create('b', { dedupeKey: 'k', agentId: 'other', summaryAt: at(3), deliverAt: at(9) }),
  );
  await see(
    'in another thread',
    create('a', { threadId: 'u', coalesceKey: 'k', summaryAt: at(4), createdAt: at(3) }),
  );
  await see('without an id', create(undefined, { source: 'build', kind: 'failure', resourceId: 'ada' }));
  for (const args of [
    { now: at(2) },
    { now: at(4) },
    { now: at(9) },
    { now: at(9), limit: 2 },
    { now: at(9), agentId: 'other' },
  ]) {
    await see(`due ${JSON.stringify(args)}`, notifications.listDueNotifications(args));
  }
  const update = {
    threadId: 't',
    id: 'a',
    status: 'delivered',
    deliverAt: null,
    deliveryAttempts: 1,
    summary: undefined,
  };
  await see('update', notifications.updateNotification(update));
  await refuse('update none', notifications.updateNotification({ ...update, id: 'none' }));
  await see('no coalescing once delivered', create('c', { dedupeKey: 'k' }));
  await see(
    'mark some',
    notifications.updateNotificationsStatus({ threadId: 't', ids: ['b', 'none'], status: 'seen' }),
  );
  for (const args of [
    {},
    { status: ['seen', 'delivered'], limit: 1 },
    { priority: 'high' },
    { source: 'build', resourceId: 'ada' },
    { search: 'LETT', limit: 2 },
  ]) {
    await see(`list ${JSON.stringify(args)}`, notifications.listNotifications({ threadId: 't', ...args }));
  }
  await see('prune', prune(notifications, 'notifications', 2));
  const both = () =>
    Promise.all(['t', 'u'].map(threadId => notifications.getNotification({ threadId, id: 'a' })));
  await see('after prune', both());
  await notifications.dangerouslyClearAll();
  await see('after clear', both());
}

export async function toolProviderConnections({ toolProviderConnections: connections }, see) {
  const key = { authorId: 'ada', providerId: 'tools', connectionId: 'c' };
  await see(
    'create',
    connections.upsertConnection({ ...key, toolkit: 'mail', label: 'Work', scope: 'shared' }),
  );
  await see('replace', connections.upsertConnection({ ...key, toolkit: 'calendar' }));
  await see(
    'of another',
    connections.upsertConnection({ ...key, authorId: 'bob', toolkit: 'mail', label: null }),
  );
  for (const args of [
    {},
    { authorId: 'bob' },
    { providerId: 'tools', toolkit: 'calendar' },
    { scope: 'per-author' },
  ]) {
    await see(`list ${JSON.stringify(args)}`, connections.listConnectionsByAuthor(args));
  }
  await see('get', connections.getConnectionById(key));
  await see('delete', connections.deleteConnection(key));
  await see('after delete', connections.getConnectionById(key));
  await connections.dangerouslyClearAll();
  await see('after clear', connections.listConnectionsByAuthor({}));
}
