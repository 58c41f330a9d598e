// Mastra's Studio in Chromium, on an app whose only store is spanhouse.

import assert from 'node:assert/strict';
import path from 'node:path';
import { after, before, test } from 'node:test';

import { chromium } from 'playwright-core';

import { BUILT, Daemon, freeAddresses, onPath, until } from '../support/process.mjs';
import { serve } from '../support/spanhouse.mjs';
import { write } from '../support/spans.mjs';

const QUESTION = 'Are umbrellas in stock?';
let server, app, origin, browser, traceId, dataset, experiment;

/** Mastra's own API: a `GET`, or with a body a `POST`. */
async function api(route, body) {
  const request = body && { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
  const response = await fetch(`${origin}/api${route}`, request);
  const text = await response.text();
  assert.equal(response.status, 200, `${route}: ${text}`);
  return JSON.parse(text);
}

async function startApp() {
  const [address] = await freeAddresses(1);
  origin = `http://${address}`;
  process.chdir(import.meta.dirname);
  app = new Daemon(path.resolve('node_modules/.bin/mastra'), ['dev'], {
    APP_STORE_URL: server.endpoints.api,
    APP_PORT: new URL(origin).port,
    MASTRA_TELEMETRY_DISABLED: '1',
    MASTRA_OFFLINE: '1',
  });
  await app.until('Studio answers', () => api('/agents').catch(() => false));
}

/** What the service behind the tool would send. */
async function sendSpanOfOtherService(parent) {
  const nanos = time => `${Date.parse(time)}000000`;
  const times = { startTimeUnixNano: nanos(parent.startedAt), endTimeUnixNano: nanos(parent.endedAt) };
  const span = { traceId, spanId: 'f'.repeat(16), parentSpanId: parent.spanId, name: 'GET /shelves', ...times };
  const resource = { attributes: [{ key: 'service.name', value: { stringValue: 'warehouse' } }] };
  await write(server, 'POST', '/v1/traces', { resourceSpans: [{ resource, scopeSpans: [{ spans: [span] }] }] });
}

async function useApp() {
  ({ traceId } = await api('/agents/clerk/generate', { messages: QUESTION, memory: { thread: 'rain', resource: 'ada' } }));
  const spans = () => api(`/observability/traces/${traceId}`).then(trace => trace.spans, () => []);
  await sendSpanOfOtherService(await until("the tool's span", async () => (await spans()).find(span => span.spanType === 'tool_call')));
  const opinion = { feedbackType: 'comment', feedbackSource: 'user', value: 'Too curt for my taste', traceId };
  await api('/observability/feedback', { feedback: opinion });
  await api('/stored/prompt-blocks', { name: 'House style', content: 'Say please.' });
  await api('/stored/agents', { id: 'greeter', name: 'Stored greeter', instructions: 'Greet warmly.', model: { provider: 'openai', name: 'gpt-4o' } });
  await api('/stored/scorers', { name: 'Stored judge', type: 'llm-judge', instructions: 'Judge.', model: { provider: 'openai', name: 'gpt-4o' } });
  dataset = await api('/datasets', { name: 'Shop questions' });
  await api(`/datasets/${dataset.id}/items`, { input: 'Do you sell boots?' });
  const trial = { name: 'First trial', targetType: 'agent', targetId: 'clerk', scorerIds: ['polite'] };
  experiment = (await api(`/datasets/${dataset.id}/experiments`, trial)).experimentId;
  await until('the experiment', async () => (await api(`/datasets/${dataset.id}/experiments/${experiment}`)).status === 'completed');
  await until('the schedule', async () => (await api('/schedules')).schedules[0].lastRunId);
}

before(async () => {
  server = await serve();
  await startApp();
  await useApp();
  browser = await chromium.launch({ executablePath: onPath('chromium', 'chromium-browser'), args: ['--disable-gpu'] });
});

after(async () => {
  await Promise.all([browser?.close(), app?.stop()]);
  await server?.stop();
});

/** Each screen's address, and texts that it shows only if the store gave them. */
const SCREENS = {
  agents: () => ['/agents', 'Clerk', 'Stored greeter'],
  chat: () => ['/agents/clerk/threads/rain', QUESTION, 'We have three umbrellas.'],
  editor: () => ['/cms/agents/greeter/edit', 'Stored greeter'],
  prompts: () => ['/prompts', 'House style'],
  workflow: () => ['/workflows/restock', 'order'],
  schedules: () => ['/workflows/schedules', '*/20 * * * * *'],
  schedule: () => ['/workflows/schedules/wf_restock', 'success'],
  traces: () => ['/traces', QUESTION],
  trace: () => [`/traces/${traceId}`, "tool: 'stock'", 'GET /shelves'],
  logs: () => ['/logs', 'Counted the shelf'],
  metrics: () => ['/metrics', 'gpt-4o', /\$0\.\d*[1-9]/],
  evaluation: () => ['/evaluation', '0.75'],
  scorers: () => ['/scorers', 'Politeness', 'Stored judge'],
  scorer: () => ['/scorers/polite', '0.75'],
  datasets: () => ['/datasets', 'Shop questions'],
  dataset: () => [`/datasets/${dataset.id}`, 'Do you sell boots?'],
  experiments: () => ['/experiments', 'First trial'],
  experiment: () => [`/experiments/${experiment}`, 'Do you sell boots?'],
  inbox: () => ['/inbox', 'Too curt for my taste'],
};

for (const [name, screen] of Object.entries(SCREENS)) {
  test(`Studio's ${name} screen shows its data`, async () => {
    const [address, ...texts] = screen();
    const page = await browser.newPage({ viewport: { width: 1500, height: 1000 } });
    const failed = [];
    await page.route(url => url.hostname !== '127.0.0.1', route => route.abort());
    page.on('response', response => response.status() >= 500 && failed.push(`${response.status()} ${response.url()}`));
    try {
      await page.goto(origin + address);
      for (const text of texts) await page.getByText(text).filter({ visible: true }).first().waitFor();
      assert.deepEqual(failed, []);
    } finally {
      await page.screenshot({ path: path.join(BUILT, `studio-${name}.png`) });
      await page.close();
    }
  });
}
