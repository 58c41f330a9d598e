import { at } from './transcript.mjs';

const snapshot = (runId, status, context = {}) => ({
  runId,
  status,
  context,
  value: {},
  activePaths: [],
  timestamp: 1,
});

export async function workflows({ workflows }, see, refuse) {
  const key = { workflowName: 'pay', runId: 'r1' };
  const persist = (workflowName, runId, status, fields) =>
    workflows.persistWorkflowSnapshot({ workflowName, runId, snapshot: snapshot(runId, status), ...fields });
  const reads = async (step, key) => {
    await see(`snapshot ${step}`, workflows.loadWorkflowSnapshot(key), JSON.stringify);
    await see(`status ${step}`, workflows.loadWorkflowRunStatus(key));
    await see(`run ${step}`, workflows.getWorkflowRunById(key));
  };

  await see('concurrent updates', workflows.supportsConcurrentUpdates());
  await reads('of none', key);
  await see(
    'persist',
    persist('pay', 'r1', 'running', { resourceId: 'ada', createdAt: at(1), updatedAt: at(2) }),
  );
  await persist('pay', 'r1', 'suspended', { createdAt: at(9) });
  await reads('after a second persist', key);
  await persist('pay', 'r2', 'success', { createdAt: at(2) });
  await persist('ship', 'r1', 'suspended', { createdAt: at(3), resourceId: 'bob' });
  await see('run without a name', workflows.getWorkflowRunById({ runId: 'r1' }));
  await see('run of the run journal', workflows.getWorkflowRunById({ ...key, storageVersion: 2 }));

  for (const args of [
    undefined,
    { workflowName: 'pay' },
    { status: 'suspended' },
    { resourceId: 'bob' },
    { fromDate: at(2), toDate: at(3) },
    { perPage: 2 },
    { perPage: 2, page: 1 },
    { perPage: false, page: 0 },
    { summary: true },
  ]) {
    await see(`list ${JSON.stringify(args)}`, workflows.listWorkflowRuns(args));
  }

  const update = opts => workflows.updateWorkflowState({ ...key, opts });
  await see(
    'claim',
    update({ status: 'running', expectedStatus: ['waiting', 'suspended'], result: { a: 1 } }),
  );
  await see('claim again', update({ status: 'running', expectedStatus: 'suspended' }));
  await see('claim in no status', update({ status: 'failed', expectedStatus: [] }));
  await see('remove a key', update({ status: 'running', result: undefined }));
  await see(
    'claim none',
    workflows.updateWorkflowState({ ...key, runId: 'none', opts: { status: 'running' } }),
  );

  const result = (stepId, output, more) =>
    workflows.updateWorkflowResults({
      ...key,
      stepId,
      result: { status: 'success', output },
      requestContext: { [stepId]: 1 },
      ...more,
    });
  await see('result', result('one', { a: 1 }, { state: { s: 1 } }));
  await see('first of a list', result('each', ['done', null]));
  await see('late marker', result('each', [{ __mastra_pending__: true }, null]));
  await see('second of a list', result('each', [null, 'too']));
  await see('result of none', result('one', 1, { runId: 'none' }));
  await reads('after results', key);

  await workflows.deleteWorkflowRunById({ ...key, storageVersion: 2 });
  await see('status after a delete in the run journal', workflows.loadWorkflowRunStatus(key));
  await see('delete', workflows.deleteWorkflowRunById(key));
  await see('delete again', workflows.deleteWorkflowRunById(key));
  await reads('after delete', key);
  await see('list after delete', workflows.listWorkflowRuns());

  await see('guards', workflows.supportsGuardedSnapshotWrites());
  for (const [status, expectedStatus] of [
    ['running', 'failed'],
    ['success', 'suspended'],
    ['failed', []],
    ['canceled', ['waiting', 'running']],
  ]) {
    await see(`persist ${status} under a guard`, persist('pay', 'guarded', status, { expectedStatus }));
    await see(`status after ${status}`, workflows.loadWorkflowRunStatus({ ...key, runId: 'guarded' }));
  }
  const memoryInfo = { threadId: "it's" };
  const waits = status => ({
    step: { status, suspendPayload: { __streamState: { messageList: { memoryInfo } } } },
  });
  const contexts = {
    suspended: waits('suspended'),
    resumed: waits('success'),
    durable: { input: { messageListState: { memoryInfo } } },
  };
  for (const [index, [runId, context]] of Object.entries(contexts).entries()) {
    await persist('chat', runId, 'running', {
      snapshot: snapshot(runId, 'running', context),
      createdAt: at(20 + index),
    });
  }
  for (const threadId of ["it's", 'none'])
    await see(`list by thread ${threadId}`, workflows.listWorkflowRuns({ threadId }));
  await refuse('list a negative page', workflows.listWorkflowRuns({ page: 0, perPage: -1 }));
  await see('clear', workflows.dangerouslyClearAll());
  await see('list after clear', workflows.listWorkflowRuns());
}

export async function workflowDefinitions({ workflowDefinitions: definitions }, see, refuse) {
  const parts = {
    inputSchema: { type: 'object' },
    outputSchema: {},
    graph: [{ type: 'tool', id: 's', toolId: 't' }],
  };
  const byId = list => ({
    ...list,
    definitions: list.definitions.toSorted((a, b) => a.id.localeCompare(b.id)),
  });
  const created = await see(
    'create',
    definitions.upsert({
      id: 'a',
      ...parts,
      metadata: { a: 1 },
      schedule: { cron: '0 * * * *' },
      authorId: 'ada',
    }),
    ({ schedule, ...rest }) => rest,
  );
  await see('schedule', created.schedule);
  await see('create plainly', definitions.upsert({ id: 'b', ...parts }));
  await refuse('create without a graph', definitions.upsert({ id: 'c', ...parts, graph: undefined }));
  await see(
    'update',
    definitions.upsert({ id: 'a', description: 'A', metadata: { b: 2 }, schedule: null, status: 'archived' }),
  );
  for (const id of ['a', 'none']) await see(`get ${id}`, definitions.get(id));
  for (const args of [
    undefined,
    { status: 'active' },
    { authorId: 'ada' },
    { status: 'active', authorId: 'ada' },
  ]) {
    await see(`list ${JSON.stringify(args)}`, definitions.list(args), byId);
  }
  for (const id of ['a', 'none']) await see(`delete ${id}`, definitions.delete(id));
  await see('list after delete', definitions.list());
  await see('clear', definitions.dangerouslyClearAll());
  await see('list after clear', definitions.list());
}
