// What the pages make of all that a real Mastra app leaves.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { Agent } from '@mastra/core/agent';
import { createStep, createWorkflow } from '@mastra/core/workflows';
import { Memory } from '@mastra/memory';
import { MastraStorageExporter } from '@mastra/observability';
import { OtelExporter } from '@mastra/otel-exporter';
import { SpanhouseStore } from 'spanhouse-mastra';
import { z } from 'zod';
import { chat, createApp } from './app/app.mjs';
import { say, scripted } from './app/model.mjs';
import { converse, createStory, experiment, PNG, runWorkflow } from './app/story.mjs';
import { eventually, Server } from './support/server.mjs';

let server;
before(async () => {
  server = await Server.start();
});
after(() => server.stop());
const newStore = () => new SpanhouseStore({ id: 'test', url: server.url });

const words = html =>
  html
    .replace(/<[^>]*>/g, ' ')
    .replace(/\s+/g, ' ')
    .trim();
const page = async path => (await fetch(server.url + path)).text();
const linked = html => [...html.matchAll(/href="\/traces\/([0-9a-f]{32})"/g)].map(([, id]) => id);
const exporters = {
  storage: () => new MastraStorageExporter(),
  OTLP: () =>
    new OtelExporter({
      provider: { custom: { endpoint: `${server.endpoints.otlpHttp}/v1/traces`, protocol: 'http/json' } },
      signals: { logs: false },
    }),
};

describe('links to traces', () => {
  for (const [way, createExporter] of Object.entries(exporters)) {
    test(`failed runs of one id each have their own, through ${way}`, async () => {
      const [{ mastra }, traces] = [createApp(newStore(), [createExporter()]), {}];
      const schemas = { inputSchema: z.object({}), outputSchema: z.object({}) };
      const step = createStep({
        id: 'fail',
        ...schemas,
        execute: () => Promise.reject(new Error('no funds')),
      });
      for (const id of ['charge', 'ship']) {
        const workflow = createWorkflow({ id, ...schemas })
          .then(step)
          .commit();
        mastra.addWorkflow(workflow);
        const run = await workflow.createRun({ runId: way });
        traces[id] = (await run.start({ inputData: {} })).traceId;
      }
      await mastra.shutdown();
      for (const [id, traceId] of Object.entries(traces)) {
        const path = `/workflows/${id}/runs/${way}`;
        const { status, snapshot } = await server.get(path);
        assert.deepEqual([status, snapshot.tracingContext?.traceId], ['failed', undefined]);
        assert.equal((await server.get(`${path}/trace`)).traceId, traceId);
        assert.deepEqual(linked(await page(path)), [traceId]);
      }
    });
  }

  test('a run that was not traced has none', async () => {
    const key = { workflowName: 'other', runId: 'storage' };
    await newStore().stores.workflows.persistWorkflowSnapshot({ ...key, snapshot: { status: 'failed' } });
    await assert.rejects(server.get('/workflows/other/runs/storage/trace'), /no such trace/);
    assert.deepEqual(linked(await page('/workflows/other/runs/storage')), []);
  });

  test('turns that overlap each have their own, and their own reply', async () => {
    const gates = { first: Promise.withResolvers(), second: Promise.withResolvers() };
    const asked = [];
    const echo = scripted(prompt => say(`Reply to the ${prompt.at(-1).content[0].text}`));
    const doGenerate = async options => {
      const { text } = options.prompt.at(-1).content[0];
      asked.push(text);
      await gates[text].promise;
      return echo.doGenerate(options);
    };
    const model = { ...echo, doGenerate };
    // Mastra lets one thread's turns overlap only if they are in two processes, or as here in two apps.
    const [turns, traceIds] = [{}, []];
    for (const text of Object.keys(gates)) {
      const { mastra } = createApp(newStore());
      const agent = new Agent({
        id: 'slow',
        name: 'Slow',
        instructions: 'Wait.',
        model,
        memory: new Memory(),
      });
      mastra.addAgent(agent);
      turns[text] = agent.generate(text, chat('overlap')).finally(() => mastra.shutdown());
      await eventually('the model', () => asked.includes(text));
    }
    for (const text of ['second', 'first']) {
      gates[text].resolve();
      traceIds.unshift((await turns[text]).traceId);
    }

    const sections = (await page('/conversations/overlap')).split('<section class="turn">').slice(1);
    assert.deepEqual(
      sections.map(html => [html.match(/Reply to the \w+/g), linked(html)]),
      [
        [['Reply to the first'], [traceIds[0]]],
        [['Reply to the second'], [traceIds[1]]],
      ],
    );
    const { messages } = await server.get('/threads/overlap/messages');
    assert.equal(messages.map(({ role }) => role[0]).join(''), 'uuaa');
    const reply = messages.find(({ content }) => content.parts[0].text === 'Reply to the first');
    assert.equal((await server.get(`/messages/${reply.id}/trace`)).traceId, traceIds[0]);
    await assert.rejects(server.get(`/messages/${messages[0].id}/trace`), /no such trace/);
  });
});

describe('a bad day', () => {
  for (const [way, createExporter] of Object.entries(exporters)) {
    test(`each turn has its trace, its picture and its tool's error, through ${way}`, async () => {
      const app = createStory(newStore(), createExporter());
      const traces = await converse(app, way);
      await app.mastra.shutdown();
      const turns = (await page(`/conversations/${way}`)).split('<section class="turn">').slice(1);
      assert.deepEqual(
        turns.map(linked),
        Object.values(traces).map(id => [id]),
      );
      assert.match(turns[0], /<strong>Two<\/strong> options/);
      assert.match(words(turns[1]), /Error from weather \S+ no such city/);
      const pictures = turns.map(html => [...html.matchAll(/<img src="([^"]*)"/g)].map(([, url]) => url));
      assert.deepEqual(pictures, [[], [], [`data:image/png;base64,${PNG}`]]);
      assert.match(words(turns[2]), /Attached image image\/png, 86 B/);
      const review = await page(`/traces/${traces['How warm is Atlantis?']}/review`);
      const filled = [...review.matchAll(/<textarea name="(?:input|expected)"[^>]*>([^<]*)/g)].map(
        ([, text]) => text,
      );
      assert.deepEqual(filled, ['How warm is Atlantis?', 'The weather service failed.']);
    });
  }

  test('each step has the status that it earned, and the list tells where a run waits', async () => {
    const [app, runs] = [createStory(newStore(), exporters.storage()), {}];
    for (const id of ['pay', 'sort', 'guard', 'long']) runs[id] = await runWorkflow(app, id);
    await app.mastra.shutdown();
    const steps = async id => {
      const html = await page(runs[id].path);
      assert.deepEqual(linked(html), [runs[id].traceId]);
      return [...html.matchAll(/<summary>(<b>.*?<\/b><span>.*?<\/span>)/g)].map(([, step]) => words(step));
    };
    assert.deepEqual(await steps('pay'), ['check success', 'charge failed', 'notify not run']);
    assert.deepEqual(await steps('sort'), ['small success', 'large not taken', 'file success']);
    assert.equal((await steps('guard')).at(-1), 'guarded tripwire');
    assert.match(words(await page(runs.guard.path)), /Status tripwire .*Stopped by .*secrets are off limits/);
    const long = await steps('long');
    assert.deepEqual([long[1], ...long.slice(-2)], ['large not taken', 'approve suspended', 'send pending']);
    assert.match(words(await page('/workflows?workflowName=long')), /suspended at approve/);
  });

  test('experiments are compared on the items that both have, each beside its own question', async () => {
    const app = createStory(newStore(), exporters.storage());
    const ids = await experiment(app);
    await app.mastra.shutdown();
    const html = await page(`/experiments/${ids.after}?against=${ids.before}&orderBy=worst`);
    const [heading, ...items] = html.split('<tr>').slice(1).map(words);
    assert.match(words(html), /right is compared on the 2 of 4 items/);
    assert.match(heading, /Before .* right 1 After .*2 failed .* right 0.75 −0.25$/);
    assert.deepEqual(
      items.map(item => item.includes('out of time')),
      [true, true, false, false],
    );
    assert.match(items[2], /easy: 2 \+ 2 .*The answer is right.* easy: 3 \+ 3 .*The answer is close/);
    const { averages } = await server.get(`/experiments/${ids.before}/comparison/${ids.after}`);
    assert.deepEqual(averages, [{ scorerId: 'right', a: 0.5, b: 0.75, change: -0.25 }]);
  });
});
