// An app whose only store is spanhouse, for `mastra dev`. Its model and its embedder are scripted.

import { Agent } from '@mastra/core/agent';
import { createScorer } from '@mastra/core/evals';
import { Mastra } from '@mastra/core/mastra';
import { createTool } from '@mastra/core/tools';
import { createStep, createWorkflow } from '@mastra/core/workflows';
import { MastraEditor } from '@mastra/editor';
import { Memory } from '@mastra/memory';
import { MastraStorageExporter, Observability } from '@mastra/observability';
import { SpanhouseStore, SpanhouseVector } from 'spanhouse-mastra';
import { z } from 'zod';

const url = process.env.APP_STORE_URL;

function reply(prompt) {
  const isAsked = prompt.at(-1).role === 'user' && JSON.stringify(prompt.at(-1).content).includes('stock');
  const call = { type: 'tool-call', toolCallId: crypto.randomUUID(), toolName: 'stock', input: '{"item":"umbrella"}' };
  const part = isAsked ? call : { type: 'text', text: 'We have three umbrellas.' };
  const usage = { inputTokens: 12_000, outputTokens: 700, totalTokens: 12_700 };
  return { content: [part], finishReason: isAsked ? 'tool-calls' : 'stop', usage, warnings: [] };
}

const model = {
  specificationVersion: 'v2',
  provider: 'openai',
  modelId: 'gpt-4o',
  supportedUrls: {},
  doGenerate: async ({ prompt }) => reply(prompt),
};

const embedder = {
  specificationVersion: 'v2',
  provider: 'test',
  modelId: 'lengths',
  maxEmbeddingsPerCall: 100,
  supportsParallelCalls: false,
  doEmbed: async ({ values }) => ({ embeddings: values.map(text => [text.length, text.split(' ').length, 1]) }),
};

const stock = createTool({
  id: 'stock',
  description: 'How many of an item are in stock',
  inputSchema: z.object({ item: z.string() }),
  execute: async ({ item }, { loggerVNext }) => {
    loggerVNext.warn('Counted the shelf', { item });
    return { count: 3 };
  },
});

const polite = createScorer({ id: 'polite', name: 'Politeness', description: 'Always pleased' })
  .generateScore(() => 0.75)
  .generateReason(() => 'Nothing rude');

const clerk = new Agent({
  id: 'clerk',
  name: 'Clerk',
  instructions: 'Be brief.',
  model,
  tools: { stock },
  scorers: { polite: { scorer: polite, sampling: { type: 'ratio', rate: 1 } } },
  memory: new Memory({ vector: new SpanhouseVector({ id: 'recall', url }), embedder, options: { semanticRecall: true } }),
});

const empty = { inputSchema: z.object({}), outputSchema: z.object({}) };
const restock = createWorkflow({ id: 'restock', ...empty, schedule: { cron: '*/20 * * * * *', inputData: {} } })
  .then(createStep({ id: 'order', ...empty, execute: async () => ({}) }))
  .commit();

export const mastra = new Mastra({
  storage: new SpanhouseStore({ id: 'main', url }),
  agents: { clerk },
  workflows: { restock },
  scorers: { polite },
  editor: new MastraEditor(),
  observability: new Observability({
    configs: { default: { serviceName: 'shop', exporters: [new MastraStorageExporter({ maxBatchWaitMs: 200 })] } },
  }),
  server: { host: '127.0.0.1', port: Number(process.env.APP_PORT) },
});
