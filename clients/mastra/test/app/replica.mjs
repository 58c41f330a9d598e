// One of several processes of an app that has semantic recall, a schedule and a background task. It
// reports each run of those, and takes a turn of its agent for each message.
import { Agent } from '@mastra/core/agent';
import { Mastra } from '@mastra/core/mastra';
import { createTool } from '@mastra/core/tools';
import { createStep, createWorkflow } from '@mastra/core/workflows';
import { Memory } from '@mastra/memory';
import { SpanhouseStore, SpanhouseVector } from 'spanhouse-mastra';
import { z } from 'zod';
import { call, instructionsOf, say, scripted } from './model.mjs';

const QUESTION = 'How warm is it?';
const model = scripted(prompt => {
  if (prompt.at(-1).content[0]?.text !== QUESTION) return say('Noted');
  process.send({ recalled: instructionsOf(prompt).includes(QUESTION) });
  return call('weather', { city: 'Oslo' });
});
const embedder = {
  specificationVersion: 'v2',
  provider: 'test',
  modelId: 'length',
  maxEmbeddingsPerCall: 100,
  doEmbed: async ({ values }) => ({ embeddings: values.map(text => [text.length, 10]) }),
};
const vector = new SpanhouseVector({ id: 'recall', url: process.argv[2] });
const empty = { inputSchema: z.object({}), outputSchema: z.object({}) };
const report = createStep({
  id: 'report',
  ...empty,
  execute: async ({ runId }) => {
    process.send({ fired: runId });
    return {};
  },
});
const ticker = createWorkflow({ id: 'ticker', ...empty, schedule: { cron: '*/2 * * * * *', inputData: {} } })
  .then(report)
  .commit();
const weather = createTool({
  id: 'weather',
  description: 'Temperature in a city',
  inputSchema: z.object({ city: z.string() }),
  background: { enabled: true },
  execute: async ({ city }) => {
    process.send({ asked: city });
    return { celsius: 4 };
  },
});
const agent = new Agent({
  id: 'helper',
  name: 'Helper',
  instructions: 'Be brief.',
  model,
  memory: new Memory({ vector, embedder, options: { semanticRecall: true } }),
  tools: { weather },
});
const mastra = new Mastra({
  storage: new SpanhouseStore({ id: 'replica', url: process.argv[2] }),
  logger: false,
  agents: { agent },
  workflows: { ticker },
  scheduler: { tickIntervalMs: 200 },
  backgroundTasks: { enabled: true },
});
await mastra.startWorkers();
process.on('disconnect', () => process.exit());
process.on('message', async thread => {
  const reply = await agent.stream(QUESTION, { memory: { thread, resource: 'ada' } });
  await reply.consumeStream();
});
process.send({ ready: true });
