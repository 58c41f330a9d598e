// The OpenTelemetry SDKs, set up as their users do. Each program in sdks/ sends the same trace.

import assert from 'node:assert/strict';
import path from 'node:path';
import { after, before, test } from 'node:test';

import { BUILT, run } from './support/process.mjs';
import { serve } from './support/spanhouse.mjs';

const source = file => path.join(import.meta.dirname, 'sdks', file);
const built = file => path.join(BUILT, file);

const PROTOBUF = ['grpc', 'http/protobuf'];
/** By their `telemetry.sdk.language`. */
const SDKS = {
  rust: { command: [built('rust/debug/send-trace')], protocols: PROTOBUF },
  python: { command: [built('python/bin/python'), source('python/send_trace.py')], protocols: PROTOBUF },
  nodejs: { command: [process.execPath, source('node/send-trace.mjs')], protocols: [...PROTOBUF, 'http/json'] },
  go: { command: [built('go/send-trace')], protocols: PROTOBUF },
};

let server;
before(async () => (server = await serve()));
after(() => server?.stop());

async function send([program, ...args], protocol, compression) {
  const { otlpGrpc, otlpHttp } = server.endpoints;
  const port = (protocol === 'grpc' ? otlpGrpc : otlpHttp).split(':').at(-1);
  const env = {
    OTEL_SERVICE_NAME: 'shop',
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://localhost:${port}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
    ...(compression && { OTEL_EXPORTER_OTLP_COMPRESSION: compression }),
  };
  const { stdout, stderr } = await run(program, args, { env });
  // An SDK reports an answer that it dislikes there, and still exits with 0.
  assert.equal(stderr, '');
  return stdout.trim();
}

/** Compares the members that `expected` has. */
function assertHas(actual, expected) {
  assert.deepEqual(Object.fromEntries(Object.keys(expected).map(key => [key, actual[key]])), expected);
}

async function assertStored(traceId, language, sentAfter) {
  const { spans } = await server.json(`/api/v1/traces/${traceId}`);
  // Node's start times are whole milliseconds, so the two may tie.
  const [child, parent] = spans.toSorted((a, b) => a.name.localeCompare(b.name));
  assert.equal(spans.length, 2);
  assertHas(parent, { name: 'checkout', kind: 'server', status: 'unset', parentSpanId: null, events: [], links: [] });
  assertHas(child, {
    name: 'charge',
    kind: 'client',
    status: 'error',
    statusMessage: 'no funds',
    parentSpanId: parent.spanId,
    attributes: { text: 'naïve ☕ 🚀', integer: -42, double: 0.25, boolean: true, list: [1, 2] },
    links: [{ traceId, spanId: parent.spanId, traceState: '', attributes: { reason: 'retry' } }],
  });
  assert.deepEqual(child.events.map(event => [event.name, event.attributes]), [['declined', { attempt: 3 }]]);
  for (const span of spans) {
    assertHas(span, { traceId, service: 'shop' });
    assert.equal(span.scope.name, 'send-trace');
    assert.equal(span.resource['telemetry.sdk.language'], language);
    const [start, end] = [span.startTime, span.endTime].map(Date.parse);
    assert.ok(sentAfter <= start && start <= end && end <= Date.now(), `${span.startTime} to ${span.endTime}`);
  }

  // The flat form does not tell an integer from a double.
  const otlp = await server.json(`/api/v1/traces/${traceId}?format=otlp`);
  const exact = otlp.resourceSpans.flatMap(resource => resource.scopeSpans).flatMap(scope => scope.spans);
  const { attributes } = exact.find(span => span.name === 'charge');
  assertHas(Object.fromEntries(attributes.map(({ key, value }) => [key, value])), {
    integer: { intValue: '-42' },
    double: { doubleValue: 0.25 },
  });
}

for (const [language, { command, protocols }] of Object.entries(SDKS)) {
  for (const protocol of protocols) {
    for (const compression of [undefined, 'gzip']) {
      test(`the ${language} SDK's trace comes back whole: ${protocol}, ${compression ?? 'plain'}`, async () => {
        const sentAfter = Date.now();
        await assertStored(await send(command, protocol, compression), language, sentAfter);
      });
    }
  }
}
