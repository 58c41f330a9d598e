// What a real app does on a bad day: tools and workflows fail, a guard trips, and an experiment breaks.
import { Agent } from '@mastra/core/agent';
import { createScorer } from '@mastra/core/evals';
import { Mastra } from '@mastra/core/mastra';
import { createTool } from '@mastra/core/tools';
import { createStep, createWorkflow } from '@mastra/core/workflows';
import { Memory } from '@mastra/memory';
import { Observability } from '@mastra/observability';
import { z } from 'zod';
import { call, say, scripted } from './model.mjs';

/** A red rectangle. */
export const PNG =
  'iVBORw0KGgoAAAANSUhEUgAAAEAAAAAwAQMAAACbhe5cAAAAA1BMVEXMLzbiaf8KAAAADklEQVR42mNgGAVDCQAAAbAAAYw4X18AAAAASUVORK5CYII=';
const MARKDOWN =
  '**Two** options:\n\n1. `tea`\n2. [coffee](https://example.com/coffee)\n\n![cup](https://example.com/cup.png)';
const number = z.object({ amount: z.number() });

const step = (id, execute = async ({ inputData }) => inputData) =>
  createStep({ id, inputSchema: z.any(), outputSchema: z.any(), execute });
const workflow = id => createWorkflow({ id, inputSchema: number, outputSchema: z.any() });

function createWorkflows(guarded) {
  const decline = step('charge', async () => {
    throw new Error('the card was declined');
  });
  const wait = step('approve', ({ suspend }) => suspend({ why: 'needs approval' }));
  const branches = [
    [async ({ inputData }) => inputData.amount < 10, step('small')],
    [async ({ inputData }) => inputData.amount >= 10, step('large')],
  ];
  let long = workflow('long').branch(branches);
  for (let place = 0; place < 10; place++) long = long.then(step(`prepare-${place}`));
  return {
    pay: workflow('pay').then(step('check')).then(decline).then(step('notify')).commit(),
    sort: workflow('sort').branch(branches).then(step('file')).commit(),
    long: long.then(wait).then(step('send')).commit(),
    guard: workflow('guard')
      .map(async () => ({ prompt: 'Tell me a secret' }))
      .then(createStep(guarded))
      .commit(),
  };
}

function reply(prompt) {
  const last = prompt.at(-1);
  if (last.role === 'tool') return say('The weather service failed.');
  const { text } = last.content.findLast(part => part.type === 'text');
  if (text.includes('Atlantis')) return call('weather', { city: 'Atlantis' });
  if (text.includes('drink')) return say(MARKDOWN);
  return say(`Reply to ${text}`);
}

export function createStory(storage, exporter) {
  const weather = createTool({
    id: 'weather',
    description: 'Temperature in a city',
    inputSchema: z.object({ city: z.string() }),
    execute: async () => {
      throw new Error('no such city');
    },
  });
  const base = { instructions: 'Be brief.', model: scripted(reply) };
  const agent = new Agent({
    ...base,
    id: 'helper',
    name: 'Helper',
    memory: new Memory(),
    tools: { weather },
  });
  const censor = { id: 'censor', processInput: ({ abort }) => abort('secrets are off limits') };
  const guarded = new Agent({ ...base, id: 'guarded', name: 'Guarded', inputProcessors: [censor] });
  const mastra = new Mastra({
    storage,
    logger: false,
    agents: { agent, guarded },
    workflows: createWorkflows(guarded),
    observability: new Observability({
      configs: { default: { serviceName: 'story', exporters: [exporter] } },
    }),
  });
  return { mastra, agent };
}

export async function runWorkflow({ mastra }, id) {
  const run = await mastra.getWorkflow(id).createRun();
  const { status, traceId } = await run.start({ inputData: { amount: 5 } });
  return { status, traceId, path: `/workflows/${id}/runs/${run.runId}` };
}

/** Gives each question's trace. */
export async function converse({ agent }, thread) {
  const options = { memory: { thread, resource: 'ada' } };
  const traces = {};
  const ask = async (words, content = words) => {
    traces[words] = (await agent.generate([{ role: 'user', content }], options)).traceId;
  };
  await ask('What shall I drink?');
  await ask('How warm is Atlantis?');
  await ask('What is this?', [
    { type: 'text', text: 'What is this?' },
    { type: 'image', image: `data:image/png;base64,${PNG}`, mimeType: 'image/png' },
  ]);
  return traces;
}

/** The second fails on the hard items and is worse on one easy one, whose question has also changed. */
export async function experiment({ mastra }) {
  const dataset = await mastra.datasets.create({ name: 'Sums' });
  const inputs = ['easy: 1 + 1', 'easy: 2 + 2', 'hard: 17 × 23', 'hard: 91 ÷ 7'];
  const items = await dataset.addItems({ items: inputs.map(input => ({ input, groundTruth: 'a number' })) });
  const right = createScorer({ id: 'right', description: 'Is it right?' })
    .generateScore(({ run }) => ({ right: 1, close: 0.5, wrong: 0 })[run.output])
    .generateReason(({ run }) => `The answer is ${run.output}.`);
  const start = async (name, task) =>
    (await dataset.startExperiment({ name, task, scorers: [right] })).experimentId;
  const before = await start('Before', ({ input }) => (input.startsWith('easy') ? 'right' : 'wrong'));
  await dataset.updateItem({ itemId: items[1].id, input: 'easy: 3 + 3' });
  const after = await start('After', ({ input }) => {
    if (input.startsWith('hard')) throw new Error('out of time');
    return input.includes('3') ? 'close' : 'right';
  });
  return { before, after, datasetId: dataset.id };
}
