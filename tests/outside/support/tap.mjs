// Stands between a sender and its receiver, and tells whether spanhouse has all that went by.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import http2 from 'node:http2';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';

import { BUILT, run, scratchDir } from './process.mjs';

export const SIGNALS = ['traces', 'logs', 'metrics'];
const GRPC_FRAME_HEAD = 5;

/** Passes uncompressed protobuf on to `address`, a host and port. `sent` has each signal's bodies. */
export async function tap(protocol, address) {
  const sent = { traces: [], logs: [], metrics: [] };
  const keep = (route, body) => sent[SIGNALS.find(signal => route.includes(signal.slice(0, -1)))].push(body);
  const server = (protocol === 'grpc' ? grpcTap : httpTap)(`http://${address}`, keep);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { sent, url: `http://127.0.0.1:${server.address().port}`, stop: () => server.close() };
}

function httpTap(target, keep) {
  return http.createServer(async (request, response) => {
    const body = await buffer(request);
    keep(request.url, body);
    const onward = http.request(target + request.url, { method: request.method, headers: request.headers });
    const [answer] = await once(onward.end(body), 'response');
    answer.pipe(response.writeHead(answer.statusCode, answer.headers));
  });
}

function grpcTap(target, keep) {
  return http2.createServer().on('stream', async (stream, headers) => {
    const chunks = [];
    await once(stream.on('data', chunk => chunks.push(chunk)), 'end');
    const body = Buffer.concat(chunks);
    keep(headers[':path'], body.subarray(GRPC_FRAME_HEAD));
    const session = http2.connect(target);
    const onward = session.request(headers).end(body);
    onward.on('close', () => session.close());
    onward.on('response', head => {
      let trailers = {};
      onward.on('trailers', received => (trailers = received));
      stream.respond(head, { waitForTrailers: true });
      onward.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
    });
  });
}

/** Decoded by OpenTelemetry's Python package, so by nothing of ours. */
async function itemsOf(signal, bodies) {
  const dir = scratchDir();
  try {
    const file = path.join(dir, 'otlp.pb');
    writeFileSync(file, Buffer.concat(bodies));
    const { stdout } = await run(path.join(BUILT, 'python-app/bin/python'), [path.join(import.meta.dirname, 'items.py'), signal, file]);
    return stdout.split('\n').filter(Boolean).sort();
  } finally {
    rmSync(dir, { recursive: true });
  }
}

/** Every page of a route, as protobuf. */
async function pagesOf(server, route) {
  const pages = [];
  for (let cursor = ''; cursor !== null; ) {
    const url = `${server.endpoints.api}/api/v1/${route}${cursor && `&cursor=${cursor}`}`;
    const response = await fetch(url, { headers: { accept: 'application/x-protobuf' } });
    pages.push(Buffer.from(await response.arrayBuffer()));
    assert.equal(response.status, 200, `${url}: ${pages.at(-1)}`);
    cursor = response.headers.get('next-cursor');
  }
  return pages;
}

async function exported(server, signal, filter) {
  if (signal !== 'traces') return pagesOf(server, `${signal === 'logs' ? 'logs' : 'export/metrics'}?${filter}`);
  const { traces, nextCursor } = await server.json(`/api/v1/traces?${filter}&limit=1000`);
  assert.equal(nextCursor, null);
  const pages = [];
  for (const { traceId } of traces) pages.push(...(await pagesOf(server, `traces/${traceId}?`)));
  return pages;
}

/** What `server` gives for `filter`, a query string, is what was sent: each item once, with every field. */
export async function assertKept(server, sent, filter = '') {
  for (const signal of SIGNALS) {
    const [wanted, kept] = await Promise.all([itemsOf(signal, sent[signal]), itemsOf(signal, await exported(server, signal, filter))]);
    assert.ok(wanted.length > 0, `no ${signal} were sent`);
    for (const [place, item] of wanted.entries()) assert.deepEqual(JSON.parse(kept[place] ?? null), JSON.parse(item));
    assert.equal(kept.length, wanted.length, signal);
  }
}
