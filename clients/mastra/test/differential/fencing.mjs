import { AsyncLocalStorage } from 'node:async_hooks';
import { RunFenceConflictError, setRunFenceContext } from '@mastra/core/storage';
import { at } from './transcript.mjs';

const HOUR = 3_600_000;
const scopes = new AsyncLocalStorage();
const context = setRunFenceContext({
  current: () => scopes.getStore(),
  run: (scope, call) => scopes.run(scope, call),
});

/** As within a durable run, whose writes are given no fence but find it. */
const within = (fence, call) => context.run({ fenceFor: () => fence }, call);

const outcome = write =>
  write.then(
    () => 'written',
    error => {
      if (!(error instanceof RunFenceConflictError)) throw error;
      return `refused for ${error.details.ownerId}`;
    },
  );

export async function runOwners({ workflows }, see) {
  await see('supported', workflows.supportsRunFencing());
  const start = Date.now();
  const { record } = await workflows.claimRunOwnership({ runId: 'a/1', ownerId: 'ada', leaseMs: HOUR });
  await see(
    'the first generation is the time',
    record.generation >= start && record.generation <= Date.now(),
  );

  const shown = owner =>
    owner && {
      ...owner,
      generation: owner.generation - record.generation,
      leaseExpiresAt: owner.leaseExpiresAt && Math.round((owner.leaseExpiresAt - start) / HOUR),
    };
  const fence = (ownerId, later) => ({ runId: 'a/1', ownerId, generation: record.generation + later });
  const attempt = (step, answer) =>
    see(step, answer, result => ({ ...result, record: shown(result.record) }));
  const claim = (step, args) =>
    attempt(step, workflows.claimRunOwnership({ runId: 'a/1', ownerId: 'bob', leaseMs: HOUR, ...args }));
  const renew = (step, held, leaseMs = 2 * HOUR) =>
    attempt(step, workflows.renewRunOwnership({ ...held, leaseMs }));
  const get = step => see(step, workflows.getRunOwnership({ runId: 'a/1' }), shown);

  await get('get');
  await see('get none', workflows.getRunOwnership({ runId: 'none' }));
  await claim('claim what is held');
  await claim('claim what one holds', { ownerId: 'ada' });
  await renew('renew', fence('ada', 0));
  await renew('renew as another', fence('bob', 0));
  await renew('renew none', { ...fence('ada', 0), runId: 'none' });
  await claim('force with a wrong generation', { force: true, expectedGeneration: 0 });
  await claim('claim none with a generation', { runId: 'none', expectedGeneration: 1 });
  await claim('force', { force: true, expectedGeneration: record.generation });
  await renew('renew what was taken', fence('ada', 0));
  await see('release what was taken', workflows.releaseRunOwnership(fence('ada', 0)));
  await renew('let a lease run out', fence('bob', 1), 0);
  await renew('renew what ran out', fence('bob', 1), 0);
  await claim('claim what ran out', { ownerId: 'cy' });
  for (const step of ['release', 'release again'])
    await see(step, workflows.releaseRunOwnership(fence('cy', 2)));
  await get('get what is released');
  await renew('renew what is released', fence('cy', 2));
  await claim('claim what is released');

  await workflows.claimRunOwnership({
    runId: '__proto__',
    ownerId: 'ada',
    leaseMs: HOUR,
    expectedGeneration: 0,
  });
  const unknown = Array.from({ length: 120 }, (_, index) => `none-${index}`);
  for (const runIds of [[], ['a/1', 'a/1', ...unknown, '__proto__']]) {
    await see(`get ${runIds.length}`, workflows.getRunOwnerships({ runIds }), found =>
      [...found].map(([runId, owner]) => [runId, owner.ownerId]).sort(),
    );
  }
  await workflows.dangerouslyClearAll();
  await get('get after clear');
}

export async function fencedRuns({ workflows }, see) {
  const claim = async ownerId => {
    const { record } = await workflows.claimRunOwnership({ runId: 'r', ownerId, leaseMs: HOUR, force: true });
    return { runId: 'r', ownerId, generation: record.generation };
  };
  // A nested run is stored under an id of its own, and carries its parent's fence.
  const key = { workflowName: 'pay', runId: 'nested' };
  const snapshot = status => ({ runId: key.runId, status, context: {} });
  const result = { stepId: 'one', result: { status: 'success' }, requestContext: {} };
  const writes = {
    persist: fence => workflows.persistWorkflowSnapshot({ ...key, snapshot: snapshot('waiting'), fence }),
    'persist in another status': fence =>
      workflows.persistWorkflowSnapshot({
        ...key,
        snapshot: snapshot('failed'),
        expectedStatus: 'failed',
        fence,
      }),
    state: fence => workflows.updateWorkflowState({ ...key, opts: { status: 'suspended' }, fence }),
    'state of none': fence => workflows.updateWorkflowState({ ...key, runId: 'none', opts: {}, fence }),
    result: fence => workflows.updateWorkflowResults({ ...key, ...result, fence }),
    'result of none': fence => workflows.updateWorkflowResults({ ...key, ...result, runId: 'none', fence }),
    delete: fence => workflows.deleteWorkflowRunById({ ...key, fence }),
  };
  const [lost, held] = [await claim('ada'), await claim('bob')];
  await workflows.releaseRunOwnership(held);
  await workflows.persistWorkflowSnapshot({ ...key, snapshot: snapshot('running') });
  await compare(see, writes, lost, held, () => workflows.loadWorkflowSnapshot(key));
  await workflows.dangerouslyClearAll();
}

/** Makes each write with fences that do not hold and then with one that does, and reads after both. */
async function compare(see, writes, lost, held, read) {
  for (const [name, write] of Object.entries(writes)) {
    await see(`${name} with a lost fence`, outcome(write(lost)));
    await see(`${name} as another owner`, outcome(write({ ...held, ownerId: 'eve' })));
    await see(`${name} for a run without a claim`, outcome(write({ ...held, runId: 'none' })));
    await see(`${name} within a lost run`, outcome(within(lost, () => write())));
    await see(`before ${name}`, read());
    await see(name, outcome(within(lost, () => write(held))));
    await see(`after ${name}`, read());
  }
}

export async function fencedMemory({ memory }, see) {
  const [lost, held] = [1, 2].map(generation => ({ runId: 'r', ownerId: `owner ${generation}`, generation }));
  await see('supported', memory.supportsRunFencing());
  await see('retire none', memory.retireRunFence(lost));
  await see('raise', memory.raiseRunFence(lost));
  await see('raise further', memory.raiseRunFence(held));
  await see('raise again', memory.raiseRunFence(held));
  await see('raise an older one', memory.raiseRunFence(lost));
  await see('raise as another owner', memory.raiseRunFence({ ...held, ownerId: 'eve' }));
  await see('retire an older one', memory.retireRunFence(lost));
  await see('retire', memory.retireRunFence(held));

  const thread = {
    id: 'fenced',
    resourceId: 'fay',
    title: '',
    metadata: {},
    createdAt: at(1),
    updatedAt: at(1),
  };
  const content = { format: 2, parts: [] };
  const message = {
    id: 'fenced',
    threadId: 'fenced',
    resourceId: 'fay',
    role: 'user',
    content,
    createdAt: at(2),
  };
  const writes = {
    saveThread: fence => memory.saveThread({ thread, fence }),
    updateThread: fence => memory.updateThread({ id: 'fenced', title: 'One', fence }),
    patchThread: fence => memory.patchThread({ id: 'fenced', metadata: { a: 1 }, fence }),
    updateThreadMetadata: fence =>
      memory.updateThreadMetadata({ id: 'fenced', update: () => ({ b: 2 }), fence }),
    saveMessages: fence => memory.saveMessages({ messages: [message], fence }),
    updateMessages: fence =>
      memory.updateMessages({ messages: [{ id: 'fenced', content: { content: 'Hi' } }], fence }),
    deleteMessages: fence => memory.deleteMessages(['fenced'], { fence }),
    'updateResource of none': fence =>
      memory.updateResource({ resourceId: 'fay', workingMemory: 'One', fence }),
    updateResource: fence => memory.updateResource({ resourceId: 'fay', workingMemory: 'Two', fence }),
  };
  await compare(see, writes, lost, held, async () => [
    await memory.getThreadById({ threadId: 'fenced' }),
    await memory.listMessagesById({ messageIds: ['fenced'] }),
    await memory.getResourceById({ resourceId: 'fay' }),
  ]);

  const current = () => memory.getObservationalMemory('fenced', 'fay');
  const start = { threadId: 'fenced', resourceId: 'fay', scope: 'thread', config: {} };
  const { id } = await within(lost, () => memory.initializeObservationalMemory(start));
  const seen = { observations: 'seen', tokenCount: 1, lastObservedAt: at(3) };
  const chunk = cycleId => ({
    ...seen,
    cycleId,
    messageIds: [cycleId],
    messageTokens: 10,
    lastObservedAt: at(4),
  });
  const swap = { id, activationRatio: 1, messageTokensThreshold: 10, currentPendingTokens: 20 };
  const reflection = {
    reflection: 'thought',
    tokenCount: 1,
    inputTokenCount: 2,
    reflectedObservationLineCount: 1,
  };
  const inputs = {
    updateActiveObservations: () => ({ id, ...seen }),
    commitActiveObservations: () => ({ id, ...seen, observations: 'more' }),
    updateBufferedObservations: () => ({ id, chunk: chunk('one') }),
    appendBufferedObservations: () => ({ id, chunk: chunk('two') }),
    swapBufferedToActive: () => swap,
    updateBufferedReflection: () => ({ id, ...reflection }),
    swapBufferedReflectionToActive: async () => ({ currentRecord: await current(), tokenCount: 1 }),
    createReflectionGeneration: async () => ({ currentRecord: await current(), ...reflection }),
  };
  for (const [method, input] of Object.entries(inputs)) {
    for (const fence of [lost, held]) {
      const write = within(fence, async () => memory[method](await input()));
      await see(`${method} by ${fence.ownerId}`, outcome(write));
      await see(`after ${method} by ${fence.ownerId}`, current(), record => [
        record.generationCount,
        record.activeObservations,
        record.bufferedObservationChunks?.length ?? 0,
        record.bufferedReflection ?? '',
      ]);
    }
  }
  const latest = await current();
  const unfenced = {
    'a swap of nothing': () => memory.swapBufferedToActive({ ...swap, id: latest.id }),
    'a flag': () => memory.setObservingFlag(latest.id, true),
    'a whole resource': () =>
      memory.saveResource({ resource: { id: 'gus', createdAt: at(1), updatedAt: at(1) } }),
    'the deletion of a thread': () => memory.deleteThread({ threadId: 'fenced' }),
  };
  for (const [name, write] of Object.entries(unfenced))
    await see(`${name} within a lost run`, outcome(within(lost, write)));
  await memory.dangerouslyClearAll();
  await see('raise an older one after clear', memory.raiseRunFence(lost));
  await memory.dangerouslyClearAll();
}

export async function ownFeatures({ memory, workflows }, see, refuse) {
  await see('step guards', workflows.supportsWorkflowStepGuards());
  const merge = () => memory.mergeResourceWorkingMemory({ resourceId: 'fay', merge: () => 'One' });
  await refuse(
    'merge within a lost run',
    outcome(within({ runId: 'r', ownerId: 'ada', generation: 1 }, async () => merge())),
    String,
  );
}
