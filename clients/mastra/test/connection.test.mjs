// What the adapter does about lost replies, refusals, races and awkward values.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { inspect } from 'node:util';
import { MastraError } from '@mastra/core/error';
import { DatasetItemIdentityConflictError } from '@mastra/core/storage';
import { SpanhouseStore } from 'spanhouse-mastra';
import { startProxy } from './support/proxy.mjs';
import { Server } from './support/server.mjs';

let server;
before(async () => {
  server = await Server.start();
});
after(() => server.stop());

const open = options => new SpanhouseStore({ id: 'test', url: server.url, ...options }).stores;
const times = (count, action) => Promise.all(Array.from({ length: count }, (_, index) => action(index)));

async function proxied(t, options) {
  const proxy = await startProxy(server.url);
  t.after(proxy.stop);
  return { proxy, ...open({ url: proxy.url, ...options }) };
}

async function newRun(runId, snapshot) {
  const key = { workflowName: 'pay', runId };
  await open().workflows.persistWorkflowSnapshot({ ...key, snapshot: { runId, context: {}, ...snapshot } });
  return key;
}
const claim = { status: 'running', expectedStatus: 'suspended' };

for (const fault of ['lose', 'stall', 'busy']) {
  test(`a claim is still won when its reply meets the fault "${fault}"`, async t => {
    const key = await newRun(fault, { status: 'suspended' });
    const { proxy, workflows } = await proxied(t, { timeoutMs: 3000 });
    proxy.faults.push(fault);
    assert.equal((await workflows.updateWorkflowState({ ...key, opts: claim }))?.status, 'running');
    assert.ok(proxy.requests.length > 1);
    assert.equal(new Set(proxy.requests.map(({ headers }) => headers['idempotency-key'])).size, 1);
    assert.equal(await workflows.updateWorkflowState({ ...key, opts: claim }), undefined);
  });
}

test('lost replies add no second dataset version, score or merge', async t => {
  const { proxy, datasets, scores, memory } = await proxied(t);
  const { id: datasetId } = await datasets.createDataset({ name: 'once' });
  proxy.spares = 'GET';
  const twiceLost = async write => {
    proxy.faults.push('lose', 'lose');
    const result = await write();
    assert.deepEqual(proxy.faults, []);
    return result;
  };

  const item = await twiceLost(() => datasets.addItem({ datasetId, input: 'Hi' }));
  assert.deepEqual(await datasets.getItemsByVersion({ datasetId, version: 1 }), [item]);
  assert.equal((await datasets.getDatasetById({ id: datasetId })).version, 1);

  const { score } = await twiceLost(() => scores.saveScore({ scorerId: 's', runId: 'once', score: 1 }));
  assert.deepEqual((await scores.listScoresByRunId({ runId: 'once', pagination: {} })).scores, [score]);

  const merge = (text = '') => `${text}x`;
  const resource = await twiceLost(() => memory.mergeResourceWorkingMemory({ resourceId: 'once', merge }));
  assert.equal(resource.workingMemory, 'x');
});

test('of 50 claims from 50 stores, one wins', async () => {
  const key = await newRun('claims', { status: 'suspended' });
  const claims = await times(50, () => open().workflows.updateWorkflowState({ ...key, opts: claim }));
  assert.equal(claims.filter(Boolean).length, 1);
});

test('of 20 claims of a firing, a task, a guarded write or a version number, one wins', async () => {
  const { schedules, backgroundTasks, agents } = open();
  const target = { type: 'workflow', workflowId: 'w' };
  await schedules.createSchedule({ id: 's', target, cron: '* * * * *', status: 'active', nextFireAt: 1 });
  await backgroundTasks.createTask({ id: 't', status: 'pending', createdAt: new Date() });
  await agents.create({ agent: { id: 'a', name: 'A' } });
  const key = await newRun('guarded', { status: 'suspended' });
  for (const attempt of [
    stores => stores.schedules.updateScheduleNextFire('s', 1, 2, 1, 'run'),
    stores => stores.backgroundTasks.updateTask('t', { status: 'running' }, { expectedStatus: 'pending' }),
    stores =>
      stores.workflows.persistWorkflowSnapshot({
        ...key,
        snapshot: { status: 'running' },
        expectedStatus: 'suspended',
      }),
    (stores, index) =>
      stores.agents.createVersion({ id: `v${index}`, agentId: 'a', versionNumber: 2 }).catch(() => false),
  ]) {
    const claims = await times(20, index => attempt(open(), index));
    assert.equal(claims.filter(Boolean).length, 1, String(attempt));
  }
});

test('a server that has answered before is waited for beyond ten retries', async t => {
  const { proxy, memory, scores } = await proxied(t);
  await scores.getScoreById({ id: 'none' });
  proxy.faults.push(...Array(11).fill('lose'));
  assert.equal(await memory.getThreadById({ threadId: 'none' }), null);
  assert.equal(proxy.requests.length, 13);
});

test('a missing id matches no document', async () => {
  const { schedules } = open();
  await schedules.recordTrigger({ scheduleId: 'kept', actualFireAt: 1 });
  assert.deepEqual(await schedules.listTriggers(undefined), []);
  await schedules.deleteSchedule(undefined);
  assert.equal((await schedules.listTriggers('kept')).length, 1);
});

test("messages without a thread, or with a null resource, are refused whole in libsql's words", async () => {
  const { memory } = open();
  const good = { id: 'good', threadId: 'whole', resourceId: 'r', role: 'user', content: {} };
  for (const threadId of ['', '  ', [], ['whole', '']]) {
    await assert.rejects(memory.listMessages({ threadId }), /threadId must be a non-empty string or array/);
  }
  for (const [bad, why] of [
    [{ threadId: ' ' }, /Thread ID is required/],
    [{ resourceId: null }, /resourceId/],
  ]) {
    await assert.rejects(memory.saveMessages({ messages: [good, { ...good, id: 'bad', ...bad }] }), why);
  }
  assert.equal((await memory.listMessages({ threadId: 'whole' })).total, 0);
});

test('changes from several stores at once lose nothing', async () => {
  const stores = [open(), open(), open()];
  const each = action => times(30, index => action(stores[index % 3], index));
  const { memory, workflows } = open();

  const key = await newRun('steps', { status: 'running' });
  const result = { status: 'success' };
  await each((store, step) =>
    store.workflows.updateWorkflowResults({ ...key, stepId: `s${step}`, result, requestContext: {} }),
  );
  assert.equal(Object.keys((await workflows.loadWorkflowSnapshot(key)).context).length, 30);

  await each(store =>
    store.memory.mergeResourceWorkingMemory({ resourceId: 'shared', merge: (text = '') => `${text}x` }),
  );
  assert.equal((await memory.getResourceById({ resourceId: 'shared' })).workingMemory, 'x'.repeat(30));

  await memory.saveThread({ thread: { id: 'shared', resourceId: 'shared', metadata: { count: 0 } } });
  const update = ({ metadata }) => ({ count: metadata.count + 1 });
  await each(store => store.memory.updateThreadMetadata({ id: 'shared', update }));
  assert.equal((await memory.getThreadById({ threadId: 'shared' })).metadata.count, 30);
});

test('observations from several stores at once survive reflections, which make one line of generations', async () => {
  const stores = [open().memory, open().memory, open().memory];
  const input = { threadId: 'busy', resourceId: 'r', scope: 'thread', config: {} };
  const firsts = await times(3, index => stores[index].initializeObservationalMemory(input));
  assert.equal(new Set(firsts.map(({ id }) => id)).size, 1);

  const [currentRecord] = firsts;
  await times(30, index => {
    const memory = stores[index % 3];
    if (index % 10 === 5)
      return memory.createReflectionGeneration({ currentRecord, reflection: 'short', tokenCount: 1 });
    const chunk = { cycleId: `c${index}`, observations: 'seen', messageIds: [], lastObservedAt: new Date() };
    return memory.appendBufferedObservations({ id: currentRecord.id, chunk });
  });
  const [current, ...older] = await stores[0].getObservationalMemoryHistory('busy', 'r');
  assert.equal(current.bufferedObservationChunks.length, 27);
  assert.deepEqual(
    older.map(old => [old.id, old.supersededBy]),
    [[currentRecord.id, current.id]],
  );
});

test('any string is an id', async () => {
  const { memory, workflows, observability } = open();
  const ids = ['a/b', '.', '..', '~..', '名前', '%2e', 'a?b#c&d=+', `'"\\ \n`, 'status'];
  for (const id of ids) {
    await memory.saveThread({ thread: { id, resourceId: id, title: id } });
    await workflows.persistWorkflowSnapshot({
      workflowName: id,
      runId: id,
      snapshot: { status: 'running', id },
    });
    const span = {
      traceId: id,
      spanId: id,
      threadId: id,
      name: id,
      spanType: 'generic',
      startedAt: new Date(),
    };
    await observability.createSpan({ span });
  }
  for (const id of ids) {
    assert.equal((await memory.getThreadById({ threadId: id, resourceId: id })).title, id);
    assert.equal((await workflows.getWorkflowRunById({ runId: id })).snapshot.id, id);
    assert.equal(await workflows.loadWorkflowRunStatus({ workflowName: id, runId: id }), 'running');
    const { span } = await observability.getSpan({ traceId: id, spanId: id });
    assert.deepEqual([span.traceId, span.spanId], [id, id]);
    assert.equal((await observability.listTraces({ filters: { threadId: id } })).spans[0].name, id);
  }
  for (const id of ['', '\ud83d']) {
    assert.equal(await memory.getThreadById({ threadId: id }), null);
    await assert.rejects(memory.saveThread({ thread: { id, resourceId: 'r' } }), /an id must be/);
  }
});

test('a snapshot may be 20 MB, and hold cycles and bigints', async () => {
  const context = { text: '名'.repeat(7e6), big: 10n };
  context.self = context;
  const snapshot = await open().workflows.loadWorkflowSnapshot(await newRun('large', { context }));
  assert.ok(snapshot.context.text === context.text);
  assert.deepEqual([snapshot.context.big, snapshot.context.self], ['10', '[Circular]']);
});

test("a refusal is Mastra's error with the server's reason, and is not retried", async t => {
  const { proxy, memory, datasets } = await proxied(t);
  const error = await memory
    .saveMessages({ messages: [{ threadId: 't', role: 'wizard', content: {} }] })
    .catch(error => error);
  assert.ok(error instanceof MastraError);
  assert.match(error.message, /messages\[0\]\.role must be one of user, assistant/);
  assert.deepEqual(
    [error.domain, error.category, error.details],
    ['STORAGE', 'USER', { status: 400, field: 'messages[0].role' }],
  );
  assert.equal(proxy.requests.length, 1);

  await datasets.createDataset({ id: 'taken', name: 'A' });
  await assert.rejects(datasets.createDataset({ id: 'taken', name: 'A', projectId: 'p' }), {
    id: 'DATASET_ID_CONFLICT',
  });
  const { id } = await datasets.addItem({ datasetId: 'taken', externalId: 'e', input: 1 });
  const conflict = await datasets
    .addItem({ datasetId: 'taken', externalId: 'e', input: 2 })
    .catch(error => error);
  assert.ok(conflict instanceof DatasetItemIdentityConflictError);
  assert.deepEqual(conflict.conflicts, [
    { index: 0, externalId: 'e', existingItemId: id, reason: 'payload_mismatch' },
  ]);
});

test('a wrong or silent address is an error, never a missing record', async t => {
  const read = ({ memory }) => memory.getThreadById({ threadId: 'none' });
  await assert.rejects(read(open({ url: `${server.url}/elsewhere` })), /404: no such route/);
  await assert.rejects(read(open({ url: server.endpoints.otlpHttp })), /with 404/);
  assert.throws(() => open({ url: 'localhost:4319' }), /url must be the address/);
  assert.throws(() => open({ url: undefined }), /url must be the address/);

  const stalled = await proxied(t, { timeoutMs: 50, maxRetries: 0 });
  stalled.proxy.faults.push('stall');
  await assert.rejects(read(stalled), { category: 'THIRD_PARTY', message: /silent for 50 ms/ });

  const busy = await proxied(t, { maxRetries: 2 });
  busy.proxy.faults.push('busy', 'busy', 'busy', 'busy');
  await assert.rejects(read(busy), { category: 'THIRD_PARTY', message: /503: busy/ });
  assert.equal(busy.proxy.requests.length, 3);
});

test('requests share a connection and carry the token, which nothing else can see', async t => {
  const { proxy, ...stores } = await proxied(t, { token: 'sesame' });
  for (let count = 0; count < 5; count++) await stores.memory.getThreadById({ threadId: 'none' });
  assert.equal(proxy.connections, 1);
  assert.equal(proxy.requests[4].headers.authorization, 'Bearer sesame');
  assert.doesNotMatch(inspect(stores, { depth: 8, showHidden: true }), /sesame/);
});
