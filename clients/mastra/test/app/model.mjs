// Scripted language models: the last message of the prompt decides the reply.
import { randomUUID } from 'node:crypto';

export const USAGE = {
  inputTokens: 42,
  outputTokens: 7,
  totalTokens: 49,
  cachedInputTokens: 10,
  reasoningTokens: 2,
};

export const say = text => ({ type: 'text', text });
export const call = (toolName, input) => ({
  type: 'tool-call',
  toolCallId: `call_${randomUUID().slice(0, 8)}`,
  toolName,
  input: JSON.stringify(input),
});

export function scripted(reply) {
  const finishReason = part => (part.type === 'text' ? 'stop' : 'tool-calls');
  const response = { id: 'response-1', modelId: 'mock-model-001' };
  return {
    specificationVersion: 'v2',
    provider: 'mock-provider',
    modelId: 'mock-model',
    supportedUrls: {},
    async doGenerate({ prompt }) {
      const part = reply(prompt);
      return { content: [part], finishReason: finishReason(part), usage: USAGE, warnings: [], response };
    },
    async doStream({ prompt }) {
      const part = reply(prompt);
      const text = ['text-start', 'text-delta', 'text-end'].map(type => ({
        type,
        id: 'text',
        delta: part.text,
      }));
      const stream = ReadableStream.from([
        { type: 'stream-start', warnings: [] },
        { type: 'response-metadata', ...response },
        ...(part.type === 'text' ? text : [part]),
        { type: 'finish', finishReason: finishReason(part), usage: USAGE },
      ]);
      return { stream };
    },
  };
}

export const instructionsOf = prompt => JSON.stringify(prompt.filter(message => message.role === 'system'));

export const model = scripted(prompt => {
  const last = prompt.at(-1);
  if (last.role === 'tool') return say(`Done: ${last.content[0].toolName}`);
  const text = JSON.stringify(last.content);
  if (text.includes('My name is')) return call('updateWorkingMemory', { memory: '# User\n- Name: Ada 陳' });
  if (text.includes('weather'))
    return call('weather', { city: text.includes('Atlantis') ? 'Atlantis' : 'Oslo' });
  if (text.includes('refund')) return call('refund', { amount: 5 });
  if (text.includes('Who am I'))
    return say(instructionsOf(prompt).includes('Ada 陳') ? 'You are Ada' : 'No idea');
  return say('Hello');
});
