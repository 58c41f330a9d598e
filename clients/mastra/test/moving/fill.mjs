// Gives a store records of every domain: through a running app where one makes them, and else directly.
import { Agent } from '@mastra/core/agent';
import { Knowledge } from '@mastra/core/knowledge';
import { Mastra } from '@mastra/core/mastra';
import { Memory } from '@mastra/memory';
import { chat, createApp, USER } from '../app/app.mjs';
import { say, scripted } from '../app/model.mjs';
import { KINDS } from '../differential/editor.mjs';
import { ALL, at } from '../differential/transcript.mjs';
import { eventually } from '../support/server.mjs';

export const SECRET = 'the content of a purged item';

async function useDataset({ mastra, storage }) {
  const dataset = await mastra.datasets.create({ id: 'greetings', name: 'Greetings' });
  const items = [{ input: 'Hi', groundTruth: 'Hello' }, { input: 'Hey' }, { input: SECRET }];
  const [hi, hey, secret] = await dataset.addItems({ items });
  await dataset.updateItem({ itemId: hi.id, input: 'Hi there' });
  await dataset.updateItem({ itemId: hey.id, input: 'Hey you' });
  const [brief] = await dataset.addItems({ items: [{ input: 'Brief' }, { input: 'Yo', externalId: 'yo' }] });
  await dataset.deleteItems({ itemIds: [hey.id, brief.id] });
  await dataset.startExperiment({ targetType: 'agent', targetId: 'assistant', scorers: ['non-empty'] });
  await storage.stores.datasets.purgeItem({ datasetId: 'greetings', id: secret.id });
  await mastra.datasets.create({ id: 'empty', name: 'Empty' });
  return { itemIds: [hi.id, hey.id, secret.id, brief.id], purgedId: secret.id };
}

async function runApp(storage) {
  const app = createApp(storage);
  await app.agent.generate('My name is Ada', chat('thread/1'));
  await app.agent.generate('What is the weather?', chat('thread/1'));
  await app.agent.generate('I want a refund', { ...chat('名前'), runId: 'refund-1' });
  for (const runId of ['..', 'paid']) {
    const run = await app.workflow.createRun({ runId, resourceId: USER });
    await run.start({ inputData: { amount: 12 } });
    if (runId === 'paid') await run.resume({ resumeData: { ok: true } });
  }
  await app.mastra.addDynamicWorkflow({
    id: 'dynamic-weather',
    inputSchema: { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] },
    outputSchema: { type: 'object' },
    graph: [{ type: 'tool', id: 'look-up', toolId: 'weather' }],
  });
  const made = await useDataset(app);
  await eventually('the live scorer', async () => {
    const { scores } = await storage.stores.scores.listScoresByScorerId({
      scorerId: 'non-empty',
      pagination: ALL,
    });
    return scores.length >= 5;
  });
  await app.mastra.shutdown();
  return made;
}

async function observe(storage) {
  const observationalMemory = {
    model: scripted(() =>
      say(`<observations>\n${'* 🔴 The user has a cat and a garden\n'.repeat(6)}</observations>`),
    ),
    observation: { messageTokens: 60, bufferTokens: false },
    reflection: { observationTokens: 70 },
  };
  const memory = new Memory({ options: { observationalMemory } });
  const model = scripted(() => say('I see'));
  const agent = new Agent({ id: 'observer', name: 'Observer', instructions: 'Be brief.', model, memory });
  const mastra = new Mastra({ storage, logger: false, agents: { agent } });
  for (let turn = 0; turn < 3; turn++) {
    await agent.generate('The garden has many beds. '.repeat(20), {
      memory: { thread: 'garden', resource: 'gardener' },
    });
  }
  await mastra.shutdown();
}

async function edit(stores) {
  for (const { noun, domain, parent, settings } of KINDS) {
    for (const id of ['a', 'b'])
      await stores[domain].create({
        [noun]: { id, name: id, description: 'First', authorId: 'ada', ...settings },
      });
    const tree = noun === 'skill' && { tree: { entries: { 'SKILL.md': { blobHash: 'hash', size: 4 } } } };
    const version = {
      id: `${noun}-2`,
      [parent]: 'a',
      versionNumber: 2,
      name: 'Second',
      description: 'Second',
    };
    await stores[domain].createVersion({ ...version, ...settings, ...tree });
    await stores[domain].update({ id: 'a', activeVersionId: version.id, status: 'published' });
  }
  await stores.agents.update({ id: 'b', status: 'archived' });
  await stores.blobs.put({ hash: 'hash', content: 'Read', size: 4, createdAt: at(1) });
  for (const userId of ['ada', USER, 'stranger'])
    await stores.favorites.favorite({ userId, entityType: 'agent', entityId: 'a' });
}

async function fillSmallDomains(stores) {
  const [threadId, times] = ['thread/1', { createdAt: at(1), updatedAt: at(2) }];
  const target = { type: 'workflow', workflowId: 'approval' };
  const due = { cron: '0 * * * *', status: 'paused', nextFireAt: 9, createdAt: 1, updatedAt: 2 };
  await stores.schedules.createSchedule({ id: 'hourly', target, ...due });
  // More of one time than fit a page.
  for (const actualFireAt of [1, 2, 2, 2, 2, 3]) {
    await stores.schedules.recordTrigger({
      scheduleId: 'hourly',
      runId: 'run',
      outcome: 'published',
      scheduledFireAt: 0,
      actualFireAt,
    });
  }
  for (const id of ['a', 'b', 'c', 'd']) {
    const call = { toolName: 'report', toolCallId: id, args: { id }, agentId: 'assistant', runId: 'run' };
    const limits = { retryCount: 0, maxRetries: 1, timeoutMs: 1000 };
    await stores.backgroundTasks.createTask({
      id,
      status: 'completed',
      ...call,
      ...limits,
      createdAt: at(1),
      completedAt: at(2),
    });
  }
  for (const type of ['task', 'own'])
    await stores.threadState.setState({ threadId, type, value: [{ type }] });
  const letter = { source: 'mail', kind: 'letter', summary: 'Hello' };
  await stores.notifications.createNotification({ id: 'seen', threadId, ...letter });
  await stores.notifications.updateNotification({ id: 'seen', threadId, status: 'seen' });
  await stores.notifications.createNotification({
    id: 'due',
    threadId: 'unborn',
    ...letter,
    deliverAt: at(5),
  });
  for (const platform of ['slack', 'own']) {
    await stores.channels.saveInstallation({
      id: platform,
      platform,
      agentId: 'assistant',
      status: 'active',
      data: {},
      ...times,
    });
    await stores.channels.saveConfig({ platform, data: { platform }, updatedAt: at(1) });
  }
  const session = {
    id: 'session',
    ownerId: 'ada',
    resourceId: USER,
    threadId,
    origin: 'top-level',
    modeId: 'plan',
    modelId: 'small',
  };
  await stores.harness.saveSession({ ...session, createdAt: at(1), lastActivityAt: at(2) });
  await stores.toolProviderConnections.upsertConnection({
    authorId: 'ada',
    providerId: 'tools',
    connectionId: 'c',
    toolkit: 'mail',
  });
}

async function fillOddMemory({ memory }) {
  await memory.initializeObservationalMemory({
    threadId: null,
    resourceId: 'gardener',
    scope: 'resource',
    config: {},
  });
  await memory.saveResource({
    resource: { id: 'threadless', workingMemory: 'Alone', metadata: {}, createdAt: at(1), updatedAt: at(2) },
  });
  await memory.saveThread({
    thread: { id: 'old', resourceId: USER, title: 'Old', createdAt: at(1), updatedAt: at(1) },
  });
  const message = (id, role, threadId = 'old') => {
    const content = { format: 2, parts: [{ type: 'text', text: id }] };
    return { id, role, threadId, resourceId: USER, content, createdAt: at(2) };
  };
  const tied = ['z', 'y', 'x', 'w'].map(id => message(id, 'user'));
  await memory.saveMessages({ messages: [message('hidden', 'system'), ...tied] });
  await memory.saveMessages({ messages: [message('orphan', 'user', 'gone')] });
}

export const knowledgeOn = storage =>
  new Knowledge({ id: 'wiki', storage, scopes: { 'org:$orgId': {}, 'team:$id': {} } });

async function know(storage) {
  const [knowledge, scope, provenance] = [knowledgeOn(storage), 'org:acme', { author: 'ada' }];
  const write = async (path, body) => (await knowledge.upsertPage({ scope, path, name: path, body })).page;
  const [rules, old, twin] = [
    await write('rules', 'Be kind'),
    await write('old', 'Gone'),
    await write('twin', 'Same'),
  ];
  const plan = await write('plan', 'See [[rules]], [[rules]] and [[later]]');
  const store = await knowledge.getStorage();
  const note = (id, pageId) =>
    store.addNote({ id, pageId, text: id, stampScopeIds: [plan.scopeId], mentions: [twin.id], provenance });
  await Promise.all([note('kept', plan.id), note('removed', plan.id), note('of-old', old.id)]);
  await store.removeNote({ id: 'removed', deletedBy: 'ada', provenance });
  await store.addPinAudience({ pageId: twin.id, audience: [scope], createdBy: 'ada' });
  await store.mergePages({ sourceId: twin.id, sourceVersion: twin.version, targetId: rules.id, provenance });
  await store.deletePage({ id: old.id, expectedVersion: old.version, deletedBy: 'ada' });
  const below = { address: 'team:red', declaration: 'team:$id', name: 'Red', parentId: plan.id, provenance };
  const { scope: team } = await store.materializeScope(below);
  return [plan.scopeId, team.id, rules.id, old.id, twin.id, plan.id];
}

/** `open` gives a new store on the same data, since an app closes its own when it stops. */
export async function fill(open) {
  const made = await runApp(open());
  await observe(open());
  const storage = open();
  await storage.init();
  await edit(storage.stores);
  await fillSmallDomains(storage.stores);
  await fillOddMemory(storage.stores);
  const pageIds = await know(storage);
  await storage.close();
  return { ...made, pageIds };
}
