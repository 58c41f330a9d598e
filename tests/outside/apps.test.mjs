// Apps under stock auto-instrumentation, set up by the environment alone, send all three signals.

import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';

import { APPS, ORDERS, runApp } from './support/apps.mjs';
import { serve } from './support/spanhouse.mjs';
import { assertKept, tap } from './support/tap.mjs';

const SERVER_DURATION = { python: 'http.server.duration', node: 'http.server.request.duration' };

let server;
before(async () => (server = await serve()));
after(() => server?.stop());

/** Each order's records lead to the trace of its request, and that trace leads back to them. */
async function assertLogsAreTied(service) {
  const { logs } = await server.json(`/api/v1/logs?service=${service}&limit=1000`);
  assert.deepEqual(logs.filter(log => log.body === 'listening').map(log => log.traceId), [null]);
  for (let order = 1; order <= ORDERS; order++) {
    const own = logs.filter(log => log.attributes.order === order);
    const wanted = [['info', `looking up order ${order} ☕`]];
    if (order % 10 === 0) wanted.unshift(['error', `order ${order} failed`]);
    assert.deepEqual(own.map(log => [log.severity, log.body]).sort(), wanted);

    const [{ traceId, spanId }] = own;
    const { spans } = await server.json(`/api/v1/traces/${traceId}`);
    const served = spans.find(span => span.kind === 'server');
    assert.equal(served.attributes['url.path'] ?? served.attributes['http.target'], `/orders/${order}`);
    assert.equal(spans.find(span => span.spanId === served.parentSpanId).kind, 'client');
    assert.ok(spans.some(span => span.spanId === spanId), `no span ${spanId} in ${traceId}`);
    const ofSpan = await server.json(`/api/v1/logs?traceId=${traceId}&spanId=${spanId}`);
    assert.deepEqual(ofSpan.logs.filter(log => 'order' in log.attributes), own);
  }
}

async function assertRequestsAreCounted(service, metric) {
  const { series } = await server.json(`/api/v1/metrics/${metric}?service=${service}&groupBy=none`);
  assert.equal(series.flatMap(one => one.points).reduce((total, point) => total + point.count, 0), ORDERS);
}

for (const language of Object.keys(APPS)) {
  for (const [protocol, endpoint] of [['grpc', 'otlpGrpc'], ['http/protobuf', 'otlpHttp']]) {
    test(`the ${language} app loses nothing, and its logs are tied to its spans: ${protocol}`, async t => {
      const service = `${language}-${endpoint}`;
      const { sent, url, stop } = await tap(protocol, server.endpoints[endpoint].replace('http://', ''));
      t.after(stop);
      const { stdout, stderr } = await runApp(language, service, protocol, url);
      // An SDK reports an answer that it dislikes, and still exits with 0.
      assert.doesNotMatch(stdout + stderr, /export|partial/i);

      await assertKept(server, sent, `service=${service}`);
      await assertLogsAreTied(service);
      await assertRequestsAreCounted(service, SERVER_DURATION[language]);
    });
  }
}
