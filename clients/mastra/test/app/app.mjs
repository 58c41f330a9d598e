// An app that has an agent with memory, tools and a live scorer, and a workflow.
import { Agent } from '@mastra/core/agent';
import { createScorer } from '@mastra/core/evals';
import { Mastra } from '@mastra/core/mastra';
import { createTool } from '@mastra/core/tools';
import { createStep, createWorkflow } from '@mastra/core/workflows';
import { Memory } from '@mastra/memory';
import { MastraStorageExporter, Observability } from '@mastra/observability';
import { z } from 'zod';
import { model } from './model.mjs';

export const USER = 'user:ada@example.com';
export const chat = thread => ({ memory: { thread, resource: USER } });

function createTools() {
  const weather = createTool({
    id: 'weather',
    description: 'Temperature in a city',
    inputSchema: z.object({ city: z.string() }),
    outputSchema: z.object({ celsius: z.number() }),
    execute: async ({ city }) => {
      if (city === 'Atlantis') throw new Error('no such city');
      return { celsius: 4 };
    },
  });
  const refund = createTool({
    id: 'refund',
    description: 'Refund a customer',
    requireApproval: true,
    inputSchema: z.object({ amount: z.number() }),
    execute: async ({ amount }) => ({ refunded: amount }),
  });
  return { weather, refund };
}

function createApproval(payments) {
  const [order, receipt] = [z.object({ amount: z.number() }), z.object({ paid: z.number() })];
  const approve = createStep({
    id: 'approve',
    inputSchema: order,
    outputSchema: order,
    resumeSchema: z.object({ ok: z.boolean() }),
    execute: async ({ inputData, resumeData, suspend }) =>
      resumeData?.ok ? inputData : suspend({ why: 'needs approval' }),
  });
  const pay = createStep({
    id: 'pay',
    inputSchema: order,
    outputSchema: receipt,
    execute: async ({ inputData }) => {
      payments.push(inputData.amount);
      return { paid: inputData.amount };
    },
  });
  return createWorkflow({ id: 'approval', inputSchema: order, outputSchema: receipt })
    .then(approve)
    .then(pay)
    .commit();
}

export function createApp(storage, exporters = [new MastraStorageExporter()]) {
  const [tools, payments] = [createTools(), []];
  const nonEmpty = createScorer({ id: 'non-empty', description: 'Has any output' })
    .generateScore(({ run }) => (JSON.stringify(run.output ?? '').length > 2 ? 0.9 : 0))
    .generateReason(({ score }) => `scored ${score}`);
  const memory = new Memory({
    options: {
      lastMessages: 20,
      workingMemory: { enabled: true, scope: 'resource', template: '# User\n- Name:' },
    },
  });
  const scorers = { nonEmpty: { scorer: nonEmpty, sampling: { type: 'ratio', rate: 1 } } };
  const agent = new Agent({
    id: 'assistant',
    name: 'Assistant',
    instructions: 'Be brief.',
    model,
    memory,
    tools,
    scorers,
  });
  const workflow = createApproval(payments);
  const mastra = new Mastra({
    storage,
    logger: false,
    agents: { agent },
    tools: { weather: tools.weather },
    workflows: { workflow },
    scorers: { nonEmpty },
    observability: new Observability({ configs: { default: { serviceName: 'sample-app', exporters } } }),
  });
  return { mastra, storage, agent, memory, workflow, payments };
}
