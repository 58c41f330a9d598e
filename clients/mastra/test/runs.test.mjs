// Who may write a run: claims between processes, durable agents, and step guards under Mastra's engine.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { after, before, describe, test } from 'node:test';
import { Agent } from '@mastra/core/agent';
import { createDurableAgent, createEventedAgent } from '@mastra/core/agent/durable';
import { EventEmitterPubSub } from '@mastra/core/events';
import { noopLogger } from '@mastra/core/logger';
import { Mastra } from '@mastra/core/mastra';
import { createTool } from '@mastra/core/tools';
import { createStep, createWorkflow } from '@mastra/core/workflows/evented';
import { Memory } from '@mastra/memory';
import { SpanhouseStore } from 'spanhouse-mastra';
import { z } from 'zod';
import { chat, createApp } from './app/app.mjs';
import { model } from './app/model.mjs';
import { startProxy } from './support/proxy.mjs';
import { eventually, Server } from './support/server.mjs';

let server;
let workflows;
let memory;
const newStore = (url = server.url) => new SpanhouseStore({ id: 'test', url });
before(async () => {
  server = await Server.start();
  ({ workflows, memory } = newStore().stores);
});
after(() => server.stop());

describe('two processes', () => {
  let racers;
  const hear = () => Promise.all(racers.map(async racer => (await once(racer, 'message'))[0]));
  const ask = message => {
    for (const racer of racers) racer.send(message);
    return hear();
  };
  before(() => {
    racers = ['ada', 'bob'].map(name =>
      fork(new URL('app/claimant.mjs', import.meta.url), [server.url, name]),
    );
    return hear();
  });
  after(() => {
    for (const racer of racers) racer.kill();
  });

  test('race for a claim, and then for a takeover, and one wins each', async () => {
    for (let round = 0; round < 20; round++) {
      const runId = `claimed-${round}`;
      const claims = await ask({ runId });
      const expectedGeneration = claims[0].record.generation;
      for (const [first, second] of [claims, await ask({ runId, force: true, expectedGeneration })]) {
        assert.equal(first.acquired + second.acquired, 1);
        assert.deepEqual(first.record, second.record);
      }
    }
  });

  test('take a run from each other, and no write follows that of a newer claim', async () => {
    const key = { workflowName: 'race', runId: 'contested' };
    await workflows.persistWorkflowSnapshot({ ...key, snapshot: { status: 'running', context: {} } });
    const held = (await ask({ runId: key.runId, rounds: 40 }))
      .flat()
      .sort((a, b) => a.generation - b.generation);
    assert.equal(new Set(held.map(({ generation }) => generation)).size, 80);
    assert.deepEqual(
      Object.keys((await workflows.loadWorkflowSnapshot(key)).context),
      held.filter(({ wrote }) => wrote).map(({ generation }) => `by ${generation}`),
    );
    assert.ok(held.at(-1).wrote);
  });
});

test('a claim whose reply was lost is won once, and outlasts a crash', async t => {
  const proxy = await startProxy(server.url);
  t.after(() => proxy.stop());
  proxy.faults.push('lose');
  const claim = { runId: 'kept', ownerId: 'ada', leaseMs: 3_600_000 };
  const { acquired, record } = await newStore(proxy.url).stores.workflows.claimRunOwnership(claim);
  assert.deepEqual([acquired, proxy.requests.length], [true, 2]);
  await memory.raiseRunFence(record);

  await server.crashAndRestart();
  ({ workflows, memory } = newStore().stores);
  assert.deepEqual(await workflows.claimRunOwnership({ ...claim, ownerId: 'bob' }), {
    acquired: false,
    record,
  });
  await assert.rejects(memory.updateResource({ resourceId: 'r', fence: { ...record, generation: 1 } }), {
    name: 'RunFenceConflictError',
  });
  await memory.updateResource({ resourceId: 'r', fence: record });
  assert.deepEqual(await server.sql("SELECT owner_id FROM run_owners WHERE run_id = 'kept'"), [['ada']]);
});

test('bad claims, fences and prunings are refused with their cause', async () => {
  const json = encodeURIComponent('{"runId": "r", "generation": -1}');
  for (const [method, path, body, field] of [
    ['POST', '/run-owners/r/claim', { leaseMs: 1 }, 'ownerId'],
    ['POST', '/run-owners/r/claim', { ownerId: '', leaseMs: 1 }, 'ownerId'],
    ['POST', '/run-owners/r/claim', { ownerId: 'ada', leaseMs: 9e15 }, 'leaseMs'],
    ['POST', '/run-owners/r/renew', { ownerId: 'ada', generation: 1 }, 'leaseMs'],
    ['POST', '/run-fences/r/raise', { ownerId: 'ada' }, 'generation'],
    ['PATCH', `/resources/r?fence=${json}`, {}, 'fence.generation'],
    ['PUT', `/resources/r?fence=${json}`, {}, 'fence'],
    ['GET', '/run-owners', undefined, 'id'],
    ['DELETE', '/old/messages', undefined, 'before'],
  ]) {
    const response = await fetch(`${server.url}/api/v1${path}`, { method, body: JSON.stringify(body) });
    assert.deepEqual([response.status, (await response.json()).field], [400, field], path);
  }
});

test('pruning takes more than the server deletes at once, and the chunks of a large snapshot', async () => {
  const fields = { threadId: 'long', role: 'user', content: 'Hi', createdAt: new Date(0) };
  await memory.saveMessages({ messages: Array.from({ length: 1100 }, () => fields) });
  const snapshot = { status: 'success', result: 'x'.repeat(3 << 19) };
  await workflows.persistWorkflowSnapshot({
    workflowName: 'large',
    runId: 'large',
    snapshot,
    updatedAt: new Date(0),
  });
  const chunks = async () =>
    (await server.sql('SELECT count() FROM workflow_chunk_rows FINAL WHERE NOT row_deleted'))[0][0];
  await eventually('the chunks', async () => (await chunks()) > 0);

  const old = { maxAge: '1w', batchSize: 2000 };
  const retention = { memory: { messages: old }, workflows: { workflowSnapshot: old } };
  const results = await newStore().prune({ retention });
  assert.deepEqual(results.map(({ domain, deleted, done }) => [domain, deleted, done]).sort(), [
    ['memory', 1100, true],
    ['workflows', 1, true],
  ]);
  assert.equal((await memory.listMessages({ threadId: 'long' })).total, 0);
  await eventually('no chunks', async () => Number(await chunks()) === 0);
});

test('a plain turn takes no claim and carries no fence', async t => {
  const proxy = await startProxy(server.url);
  t.after(() => proxy.stop());
  const { agent, mastra } = createApp(newStore(proxy.url));
  await agent.generate('Hi', chat('plain'));
  await mastra.shutdown();
  const urls = proxy.requests.map(({ url }) => url);
  assert.ok(urls.includes('/api/v1/messages'));
  assert.deepEqual(
    urls.filter(url => /run-owners|fence/.test(url)),
    [],
  );
});

for (const [kind, create] of Object.entries({ durable: createDurableAgent, evented: createEventedAgent })) {
  describe(`an agent that is ${kind}`, () => {
    /** Each of its tools calls `meanwhile`. The refund waits for approval first. */
    async function startAgent(t, meanwhile, logger = false) {
      const tool = (id, requireApproval) =>
        createTool({ id, description: id, requireApproval, inputSchema: z.object({}), execute: meanwhile });
      const tools = { weather: tool('weather', false), refund: tool('refund', true) };
      const settings = { id: kind, name: kind, instructions: 'Be brief.', model, tools };
      const agent = create({ agent: new Agent({ ...settings, memory: new Memory() }) });
      const mastra = new Mastra({ storage: newStore(), logger, agents: { agent } });
      await mastra.startWorkers();
      t.after(() => mastra.shutdown({ drainTimeout: 0 }));
      return agent;
    }
    const said = async threadId => JSON.stringify((await memory.listMessages({ threadId })).messages);

    test('owns its run while it works, also after an approval, and then releases it', async t => {
      const runId = `${kind}-kept`;
      const owner = () => workflows.getRunOwnership({ runId });
      const agent = await startAgent(t, async () => ({ wasLive: (await owner()).live }));
      assert.equal((await agent.generate('A refund', { ...chat(runId), runId })).finishReason, 'suspended');
      const { output } = await agent.resume(runId, { approved: true });
      assert.equal(await output.text, 'Done: refund');
      await eventually('the release', async () => !(await owner()).leaseExpiresAt);
      assert.match(await said(runId), /"wasLive":true.*Done: refund/);
    });

    test('writes no more once another has taken its run', async t => {
      const [runId, logged] = [`${kind}-lost`, []];
      const stored = async () => [await said(runId), (await server.get(`/workflow-runs/${runId}`)).snapshot];
      let atTakeover;
      const takeOver = async () => {
        const claim = { runId, ownerId: 'heir', leaseMs: 60_000, force: true };
        await memory.raiseRunFence((await workflows.claimRunOwnership(claim)).record);
        atTakeover = await stored();
        return {};
      };
      const note = text => logged.push(text);
      const agent = await startAgent(t, takeOver, { ...noopLogger, warn: note, error: note });
      // Its stream stays open, for the heir to continue.
      t.after((await agent.stream('The weather', { ...chat(runId), runId })).cleanup);
      await eventually('the step to fail', () =>
        logged.some(text => /Error executing step.*lost its/.test(text)),
      );
      assert.deepEqual(await stored(), atTakeover);
    });
  });
}

describe('step guards', () => {
  /** As after a crash between publishing a step and acknowledging the one before. */
  class Stuttering extends EventEmitterPubSub {
    async publish(topic, event, options) {
      const copy = () => ({ ...event, data: JSON.parse(JSON.stringify(event.data)) });
      const events = event.type === 'workflow.step.run' ? [copy(), copy()] : [event];
      await Promise.all(events.map(event => super.publish(topic, event, options)));
    }
  }

  const count = z.object({ n: z.number() });
  const schemas = { inputSchema: count, outputSchema: count };
  const flow = id => createWorkflow({ id, ...schemas });
  const belowThree = async ({ inputData }) => inputData.n < 3;
  /** Adds one, unless `first` gives something else. */
  const step = (id, first) =>
    createStep({
      id,
      ...schemas,
      execute: async args => (await first(args, id)) ?? { n: args.inputData.n + 1 },
    });

  async function createRun(t, workflow, runId, pubsub) {
    const mastra = new Mastra({
      storage: newStore(),
      logger: false,
      pubsub,
      workflows: { [workflow.id]: workflow },
    });
    await mastra.startWorkers();
    t.after(() => mastra.shutdown({ drainTimeout: 0 }));
    return workflow.createRun({ runId });
  }

  test('run each step once though it is published twice', async t => {
    const ran = [];
    const noted = id => step(id, () => void ran.push(id));
    const workflow = flow('steps')
      .then(noted('first'))
      .dowhile(noted('loop'), belowThree)
      .parallel([noted('left'), noted('right')])
      .map(async ({ inputData }) => ({ n: inputData.left.n + inputData.right.n }))
      .then(flow('nested').then(noted('last')).commit())
      .commit();
    const run = await createRun(t, workflow, 'twice', new Stuttering());
    assert.deepEqual((await run.start({ inputData: { n: 0 } })).result, { n: 9 });
    assert.deepEqual(ran.sort(), ['first', 'last', 'left', 'loop', 'loop', 'right']);
  });

  test('let a loop go on after a resume', { timeout: 60_000 }, async t => {
    const ask = step('ask', ({ inputData, resumeData, suspend }) =>
      inputData.n || resumeData ? null : suspend({}),
    );
    const workflow = flow('resumed').dowhile(flow('round').then(ask).commit(), belowThree).commit();
    const run = await createRun(t, workflow, 'resumed');
    assert.equal((await run.start({ inputData: { n: 0 } })).status, 'suspended');
    assert.deepEqual((await run.resume({ step: ['round', 'ask'], resumeData: {} })).result, { n: 3 });
  });

  test('let a loop go on after a restart', { timeout: 60_000 }, async t => {
    const [reached, end] = [Promise.withResolvers(), Promise.withResolvers()];
    t.after(() => end.resolve());
    const looping = first => flow('restarted').dowhile(step('round', first), belowThree).commit();
    const dying = await createRun(
      t,
      looping(() => reached.resolve() ?? end.promise),
      'restarted',
    );
    await dying.startAsync({ inputData: { n: 0 } });
    await reached.promise;
    const heir = await createRun(
      t,
      looping(() => null),
      'restarted',
    );
    assert.deepEqual((await heir.restart()).result, { n: 3 });
  });

  test('follow their contract', async () => {
    const key = { workflowName: 'guarded', runId: 'guarded' };
    const by = (startedBy, status, more) => ({ status, metadata: { startedBy }, ...more });
    const write = (stepId, result, more) =>
      workflows.updateWorkflowResults({ ...key, stepId, result, requestContext: {}, ...more });
    const start = (stepId, eventId, more) =>
      write(stepId, by(eventId, 'running'), { startGuard: { eventId, ...more } });
    const finish = (stepId, eventId, more) =>
      write(stepId, by(eventId, 'success', { output: [1, 2] }), { completionGuard: { eventId }, ...more });
    const stored = () => workflows.loadWorkflowSnapshot(key);
    const handedOver = startedBy => ({
      status: 'success',
      output: [],
      metadata: { startedBy, __continuationStarted: true },
    });
    const short = { status: 'success', output: [] };

    await assert.rejects(start('a', 'e1'), { reason: 'missing' });
    await workflows.persistWorkflowSnapshot({ ...key, snapshot: { status: 'running', context: {} } });
    const rivals = await Promise.allSettled(
      ['e1', 'e2'].map(eventId =>
        newStore().stores.workflows.updateWorkflowResults({
          ...key,
          stepId: 'raced',
          result: by(eventId, 'running'),
          requestContext: {},
          startGuard: { eventId },
        }),
      ),
    );
    assert.deepEqual(rivals.map(({ reason }) => reason?.reason ?? 'won').sort(), ['stale', 'won']);

    await start('a', 'e1');
    await assert.rejects(finish('a', 'e2'), { reason: 'stale' });
    await finish('a', 'e1', { requestContext: { user: 'ada' }, state: { s: 1 } });
    const finished = await stored();
    await assert.rejects(start('a', 'e1'), { reason: 'completed', storedSnapshot: finished });
    await assert.rejects(finish('a', 'e1', { state: { s: 2 } }), { storedRequestContext: { user: 'ada' } });
    assert.deepEqual(await stored(), finished);

    const after = eventId => ({ previousStep: { stepId: 'a', eventId, result: short } });
    assert.deepEqual((await start('b', 'e3', after('another'))).a, finished.context.a);
    assert.deepEqual((await start('b', 'e3', after('e1'))).a, handedOver('e1'));
    await assert.rejects(start('a', 'e1'), { reason: 'stale' });

    const pruning = {
      completionGuard: { eventId: 'e3', pruneOnly: true },
      requestContext: { user: 'bob' },
      state: {},
    };
    await assert.rejects(write('b', short, pruning), { reason: 'stale' });
    await finish('b', 'e3');
    await write('b', short, pruning);
    const { context, requestContext } = await stored();
    assert.deepEqual(
      [context.b, context.__state, requestContext],
      [handedOver('e3'), { s: 1 }, { user: 'ada' }],
    );
  });
});
