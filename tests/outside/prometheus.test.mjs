// A real Prometheus, with the sample settings and rules of deploy/prometheus.

import assert from 'node:assert/strict';
import { copyFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { Daemon, freeAddresses, onPath, scratchDir } from './support/process.mjs';
import { serve } from './support/spanhouse.mjs';
import { send } from './support/spans.mjs';

const SAMPLES = path.resolve(import.meta.dirname, '../../deploy/prometheus');
const SERVER_KIND = 2;
/** In the spans' own time, which began ten minutes ago. */
const NOW = 590_000;

async function startPrometheus(t, server) {
  const [dir, [address]] = [scratchDir(), await freeAddresses(1)];
  const settings = readFileSync(path.join(SAMPLES, 'prometheus.yml'), 'utf8')
    .replaceAll('localhost:4319', new URL(server.endpoints.api).host)
    .replaceAll('_interval: 1m', '_interval: 2s');
  writeFileSync(path.join(dir, 'prometheus.yml'), settings);
  copyFileSync(path.join(SAMPLES, 'alerts.yml'), path.join(dir, 'alerts.yml'));
  const flags = [`--config.file=${dir}/prometheus.yml`, `--storage.tsdb.path=${dir}/data`, `--web.listen-address=${address}`];
  const prometheus = new Daemon(onPath('prometheus'), flags);
  t.after(() => prometheus.stop().then(() => rmSync(dir, { recursive: true })));
  const alerts = () => fetch(`http://${address}/api/v1/alerts`).then(it => it.json()).then(it => it.data.alerts, () => []);
  return { prometheus, alerts };
}

test('the sample rules raise errors, latency and spend, and nothing for a healthy service', async t => {
  const server = await serve();
  t.after(() => server.stop());
  const requests = (service, own) => Array.from({ length: 40 }, (_, at) => ({ id: at + 1, service, kind: SERVER_KIND, start: NOW, ...own(at) }));
  const odd = 'a "quoted"\\ name,\nin två lines';
  await send(server, 1, requests('healthy', at => ({ error: at === 0 ? 'once' : undefined })));
  await send(server, 2, requests(odd, at => ({ error: at < 10 ? 'down' : undefined })));
  await send(server, 3, requests('slow', () => ({ end: NOW + 3000 })));
  const call = model => ({ 'gen_ai.request.model': model, 'gen_ai.usage.input_tokens': 10, 'gen_ai.usage.cost': 60.25 });
  await send(server, 4, ['large', 'larger'].map((model, at) => ({ id: at + 1, attributes: call(model) })));

  const { prometheus, alerts } = await startPrometheus(t, server);
  const raised = await prometheus.until('three alerts', async () => {
    // A scrape may time out on a busy machine, which the fourth rule notices.
    const found = (await alerts()).filter(alert => alert.labels.alertname !== 'SpanhouseFiguresMissing');
    return found.length >= 3 && found;
  });
  assert.deepEqual(raised.map(alert => alert.annotations.summary).sort(), [
    `25% of the requests to ${odd} fail`,
    'Model calls cost 120.50 USD in 24 hours',
    'The slowest 5% of the requests to slow take 3s or more',
  ]);

  await server.stop();
  const isMissing = alert => alert.labels.alertname === 'SpanhouseFiguresMissing';
  await prometheus.until('the alert of a failing scrape', async () => (await alerts()).some(isMissing));
});
