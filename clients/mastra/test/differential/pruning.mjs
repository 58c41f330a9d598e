import { ALL, at } from './transcript.mjs';

const HOUR = 3_600_000;
/** What is from before `at(seconds)` is too old. */
const before = (seconds, batchSize) => ({ maxAge: Date.now() - at(seconds), batchSize });
const ids = records => records.map(({ id }) => id);

export async function prunedMemory({ memory }, see, refuse) {
  for (const [id, seconds] of [
    ['old', 1],
    ['middle', 3],
    ['new', 9],
  ]) {
    const times = { createdAt: at(seconds), updatedAt: at(20) };
    await memory.saveResource({ resource: { id, ...times } });
    await memory.saveThread({ thread: { id, resourceId: 'ada', title: id, ...times } });
  }
  const content = { format: 2, parts: [] };
  const messages = [2, 1, 3, 7, 8].map(seconds => ({
    id: `m${seconds}`,
    threadId: seconds % 2 ? 'old' : 'new',
    resourceId: 'ada',
    role: 'user',
    content,
    createdAt: at(seconds),
  }));
  await memory.saveMessages({ messages });
  const { updatedAt } = await memory.getThreadById({ threadId: 'new' });
  const left = async () => ({
    threads: ids((await memory.listThreads(ALL)).threads),
    pages: await Promise.all(['old', 'new'].map(threadId => memory.listMessages({ threadId }))),
    byId: ids((await memory.listMessagesById({ messageIds: ids(messages) })).messages).sort(),
    resources: await Promise.all(
      ['old', 'new'].map(resourceId => memory.getResourceById({ resourceId }).then(Boolean)),
    ),
  });
  const prune = async (step, policies, options) => {
    await see(step, memory.prune(policies, options));
    await see(`left after: ${step}`, left());
  };

  await prune('no policy', {});
  await prune('nothing is so old', { messages: { maxAge: '9999w' } });
  await prune('aborted', { messages: before(5) }, { signal: AbortSignal.abort() });
  await prune('one row', { messages: before(5) }, { maxRows: 1 });
  await prune('one batch', { threads: before(5, 1) }, { maxBatches: 1 });
  await prune('all tables', { threads: before(5), resources: before(5, 2), messages: before(5, 1) });
  await see(
    'the thread is unchanged',
    memory.getThreadById({ threadId: 'new' }),
    it => +it.updatedAt === +updatedAt,
  );
  await refuse('a batch of none', memory.prune({ messages: before(5, 0) }));

  const fence = (runId, generation = 2) => ({ runId, generation, ownerId: 'ada' });
  const runs = ['running', 'retired', 'raised again'];
  for (const runId of runs) await memory.raiseRunFence(fence(runId));
  for (const runId of runs.slice(1)) await see(`retire ${runId}`, memory.retireRunFence(fence(runId)));
  await memory.raiseRunFence(fence('raised again'));
  await see('young fences', memory.prune({ runFences: { maxAge: '1h' } }));
  await see('fences', memory.prune({ runFences: { maxAge: 0 } }));
  for (const runId of runs) await see(`lower the fence of ${runId}`, memory.raiseRunFence(fence(runId, 1)));
  await memory.dangerouslyClearAll();
}

export async function prunedRuns({ workflows }, see) {
  const large = 'x'.repeat(3 << 19);
  for (const [runId, seconds, filler] of [
    ['old', 2],
    ['large', 3, large],
    ['active', 9],
  ]) {
    await workflows.persistWorkflowSnapshot({
      workflowName: 'pay',
      runId,
      snapshot: { runId, status: 'suspended', context: { filler } },
      createdAt: at(1),
      updatedAt: at(seconds),
    });
  }
  const claim = () => workflows.claimRunOwnership({ runId: 'old', ownerId: 'ada', leaseMs: HOUR });
  const { record } = await claim();
  const results = await workflows.prune({ workflowSnapshot: before(5, 1), runOwnership: { maxAge: '1h' } });
  const isJournal = ({ table }) => table === 'mastra_workflow_runs';
  await see(
    'runs',
    results.filter(result => !isJournal(result)),
  );
  await see('the run journal is reported', results.some(isJournal));
  await see('left', workflows.listWorkflowRuns());
  await see('a pruned run', workflows.loadWorkflowSnapshot({ workflowName: 'pay', runId: 'large' }));
  await see('owners', workflows.prune({ runOwnership: { maxAge: 0 } }));
  await see('a pruned owner', workflows.getRunOwnership({ runId: 'old' }));
  await see('a new claim outranks it', claim(), next => next.record.generation > record.generation);
  await workflows.dangerouslyClearAll();
}
