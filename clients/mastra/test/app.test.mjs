// A real Mastra app on the adapter, across a crash of the server and a new start of the app.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { after, before, describe, test } from 'node:test';
import { Agent } from '@mastra/core/agent';
import { Mastra } from '@mastra/core/mastra';
import { MastraCompositeStore } from '@mastra/core/storage';
import { LibSQLStore } from '@mastra/libsql';
import { Memory } from '@mastra/memory';
import { SpanhouseMemory, SpanhouseObservability, SpanhouseStore } from 'spanhouse-mastra';
import { chat, createApp, USER } from './app/app.mjs';
import { instructionsOf, say, scripted } from './app/model.mjs';
import { eventually, Server } from './support/server.mjs';

const ALL = { page: 0, perPage: false };
let server;
before(async () => {
  server = await Server.start();
});
after(() => server.stop());
const newStore = () => new SpanhouseStore({ id: 'test', url: server.url });

const scoresOf = async storage =>
  (await storage.stores.scores.listScoresByScorerId({ scorerId: 'non-empty', pagination: ALL })).scores;

/** An agent whose few tokens of history are soon observed, and then soon reflected on. */
function observingApp() {
  const observer = scripted(prompt => {
    const cats = JSON.stringify(prompt).includes('Miso') ? '* 🔴 The user has a cat called Miso\n' : '';
    return say(
      `<observations>\n${cats}* 🟡 The user talked for a while about the garden and its beds\n</observations>`,
    );
  });
  const observationalMemory = {
    model: observer,
    observation: { messageTokens: 60, bufferTokens: false },
    reflection: { observationTokens: 70 },
  };
  const memory = new Memory({ options: { observationalMemory } });
  const model = scripted(prompt =>
    say(instructionsOf(prompt).includes('cat called Miso') ? 'Miso' : 'No idea'),
  );
  const agent = new Agent({ id: 'observer', name: 'Observer', instructions: 'Be brief.', model, memory });
  const storage = newStore();
  return { agent, storage, mastra: new Mastra({ storage, logger: false, agents: { agent } }) };
}
const garden = { memory: { thread: 'garden', resource: 'gardener' } };
let observed;

describe('before a restart', () => {
  let app;
  before(() => {
    app = createApp(newStore());
  });
  after(async () => {
    await eventually('the live scorer', async () => (await scoresOf(app.storage)).length >= 6);
    await app.mastra.shutdown();
  });

  test('an agent talks, remembers and uses tools', async () => {
    const reply = async text => (await app.agent.generate(text, chat('thread/1'))).text;
    assert.equal(await reply('My name is Ada'), 'Done: updateWorkingMemory');
    assert.equal(await reply('Hi'), 'Hello');
    assert.equal(
      await (await app.agent.stream('What is the weather?', chat('thread/1'))).text,
      'Done: weather',
    );
    assert.equal(await reply('And the weather in Atlantis?'), 'Done: weather');
    assert.equal((await app.storage.stores.workflows.listWorkflowRuns()).total, 0);
  });

  test('an agent and a workflow wait for approval', async () => {
    const reply = await app.agent.generate('I want a refund', { ...chat('名前'), runId: 'refund-1' });
    assert.equal(reply.finishReason, 'suspended');
    const run = await app.workflow.createRun({ runId: '..', resourceId: USER });
    assert.equal((await run.start({ inputData: { amount: 12 } })).status, 'suspended');
  });

  test('a workflow is added while the app runs', async () => {
    await app.mastra.addDynamicWorkflow({
      id: 'dynamic-weather',
      inputSchema: { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] },
      outputSchema: { type: 'object', properties: { celsius: { type: 'number' } } },
      graph: [{ type: 'tool', id: 'look-up', toolId: 'weather' }],
    });
    assert.equal((await app.storage.stores.workflowDefinitions.list()).total, 1);
  });

  test('an experiment runs over a dataset', async () => {
    const dataset = await app.mastra.datasets.create({ id: 'greetings', name: 'Greetings' });
    const [hi, hey] = await dataset.addItems({
      items: [{ input: 'Hi', groundTruth: 'Hello' }, { input: 'Hey' }, { input: 'Yo' }],
    });
    await dataset.updateItem({ itemId: hi.id, input: 'Hi there' });
    await dataset.deleteItem({ itemId: hey.id });
    assert.equal((await dataset.getDetails()).version, 3);
    const summary = await dataset.startExperiment({
      targetType: 'agent',
      targetId: 'assistant',
      scorers: ['non-empty'],
    });
    assert.equal(summary.succeededCount, 2);
  });

  test('an agent observes a conversation, and reflects on it', async () => {
    const { agent, storage, mastra } = observingApp();
    assert.equal((await agent.generate('My cat is called Miso.', garden)).text, 'No idea');
    for (let turn = 0; turn < 6; turn++)
      await agent.generate('The garden has many beds. '.repeat(20), garden);
    await mastra.shutdown();
    observed = await storage.stores.memory.getObservationalMemory('garden', 'gardener');
    assert.match(observed.activeObservations, /cat called Miso/);
    assert.equal(observed.originType, 'reflection');
  });
});

describe('after a restart', () => {
  let app;
  before(async () => {
    await server.crashAndRestart();
    app = createApp(newStore());
    await app.mastra.startWorkers();
  });
  after(() => app.mastra.shutdown());

  test('the agent has its working memory and its history', async () => {
    assert.equal((await app.agent.generate('Who am I?', chat('thread/2'))).text, 'You are Ada');
    const { messages } = await app.memory.recall({ threadId: 'thread/1', perPage: false });
    assert.equal(messages.map(message => message.role[0]).join(''), 'uauauaua');
    assert.equal((await app.memory.listThreads({ filter: { resourceId: USER } })).total, 3);
  });

  test('the observations are kept, and the agent is given them', async () => {
    const { agent, storage, mastra } = observingApp();
    assert.deepEqual(await storage.stores.memory.getObservationalMemory('garden', 'gardener'), observed);
    assert.equal((await agent.generate('What is my pet called?', garden)).text, 'Miso');
    await mastra.shutdown();
  });

  test('what waited for approval resumes, and is then no longer suspended', async () => {
    const { snapshot } = await app.storage.stores.workflows.getWorkflowRunById({ runId: 'refund-1' });
    const [toolCallId] = JSON.stringify(snapshot).match(/call_[0-9a-f]{8}/);
    const reply = await app.agent.approveToolCallGenerate({ runId: 'refund-1', toolCallId, ...chat('名前') });
    assert.equal(reply.text, 'Done: refund');

    assert.equal((await app.workflow.listWorkflowRuns({ status: 'suspended' })).total, 1);
    const run = await app.workflow.createRun({ runId: '..' });
    assert.deepEqual((await run.resume({ step: 'approve', resumeData: { ok: true } })).result, { paid: 12 });
    assert.deepEqual(app.payments, [12]);
    const { runs } = await app.storage.stores.workflows.listWorkflowRuns();
    assert.deepEqual(
      runs.map(run => [run.runId, run.snapshot.status, run.resourceId]),
      [['..', 'success', USER]],
    );
  });

  test('the added workflow runs', async () => {
    const run = await app.mastra.getWorkflow('dynamic-weather').createRun();
    assert.deepEqual((await run.start({ inputData: { city: 'Oslo' } })).result, { celsius: 4 });
  });

  test('scores, the experiment and old versions of the dataset are read back', async () => {
    assert.deepEqual(new Set((await scoresOf(app.storage)).map(({ score }) => score)), new Set([0.9]));
    const dataset = await app.mastra.datasets.get({ id: 'greetings' });
    const { experiments } = await dataset.listExperiments();
    assert.equal(
      (await dataset.listExperimentResults({ experimentId: experiments[0].id })).results.length,
      2,
    );
    const old = await dataset.listItems({ version: 1 });
    assert.deepEqual((old.items ?? old).map(item => item.input).sort(), ['Hey', 'Hi', 'Yo']);
  });

  test('traces are read back', async () => {
    const { observability } = app.storage.stores;
    const filters = { threadId: 'thread/1', spanType: 'agent_run' };
    assert.equal((await observability.listTraces({ filters })).pagination.total, 4);
    const { spans: failed } = await observability.listTraces({
      filters: { ...filters, hasChildError: true },
    });
    assert.equal(failed.length, 1);
    const { spans } = await observability.getTrace({ traceId: failed[0].traceId });
    assert.deepEqual(spans.find(span => span.error).input, { city: 'Atlantis' });
  });

  test('of two processes that resume one run, one pays', async t => {
    const run = await app.workflow.createRun({ runId: 'race' });
    await run.start({ inputData: { amount: 1 } });
    const racers = [0, 1].map(() =>
      fork(new URL('app/resume.mjs', import.meta.url), [server.url, 'race'], { signal: t.signal }).on(
        'error',
        () => {},
      ),
    );
    const hear = () => Promise.all(racers.map(async racer => (await once(racer, 'message'))[0]));
    await hear();
    for (const racer of racers) racer.send('go');
    const outcomes = await hear();
    assert.deepEqual(outcomes.map(({ status }) => status).sort(), ['refused', 'success']);
    assert.deepEqual(
      outcomes.flatMap(({ payments }) => payments),
      [1],
    );
  });
});

test('an app sends some domains here and the rest to another store', async t => {
  const partial = await Server.start({ config: '[domains]\nworkflows = "off"\nscores = "off"' });
  t.after(() => partial.stop());
  const { url } = partial;
  const libsql = new LibSQLStore({ id: 'rest', url: `file:${partial.dir}/rest.db` });
  const domains = {
    memory: new SpanhouseMemory({ url }),
    observability: new SpanhouseObservability({ url }),
  };
  const app = createApp(new MastraCompositeStore({ id: 'mixed', default: libsql, domains }));
  await app.storage.init();

  const reply = await app.agent.generate('Hi', chat('mixed'));
  const run = await app.workflow.createRun({ runId: 'elsewhere' });
  await run.start({ inputData: { amount: 3 } });
  assert.equal((await libsql.stores.workflows.listWorkflowRuns({ status: 'suspended' })).total, 1);
  assert.equal(await libsql.stores.memory.getThreadById({ threadId: 'mixed' }), null);
  await eventually('the live scorer', async () => (await scoresOf(libsql)).length === 1);
  await app.mastra.shutdown();

  assert.equal((await partial.get('/threads/mixed/messages')).total, 2);
  assert.ok((await partial.get(`/traces/${reply.traceId}`)).spans.length > 3);
  const { workflows } = new SpanhouseStore({ id: 'off', url }).stores;
  await assert.rejects(workflows.listWorkflowRuns(), /the workflows domain is turned off/);
});
