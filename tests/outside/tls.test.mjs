// `--clickhouse-url https://…`, as with ClickHouse Cloud or a server behind a proxy.

import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { after, before, test } from 'node:test';

import { engine, serve } from './support/spanhouse.mjs';
import { startTlsProxy } from './support/tls-proxy.mjs';

// spanhouse compresses only for other machines, and takes this spelling of 127.0.0.1 for one.
const SEEMS_REMOTE = '::ffff:127.0.0.1';

let clickhouse;
before(async () => (clickhouse = await engine()));
after(() => clickhouse?.stop());

/** A server whose ClickHouse is a new database behind a proxy that has a certificate for `names`. */
async function serveBehindTls(t, { host, names, trusted }) {
  const { url, user, password } = clickhouse.endpoints.clickhouse;
  const proxy = await startTlsProxy(url, names);
  const database = `test_${randomBytes(8).toString('hex')}`;
  let server;
  t.after(async () => {
    await server?.stop();
    proxy.stop();
  });
  server = await serve({
    SPANHOUSE_CLICKHOUSE_URL: `https://${user}:${encodeURIComponent(password)}@${host}:${proxy.port}/${database}`,
    // Stopping would otherwise wait long for a ClickHouse that is never reached.
    SPANHOUSE_SHUTDOWN_TIMEOUT: '100ms',
    ...(trusted && { SSL_CERT_FILE: proxy.authority }),
  });
  return { server, proxy, database };
}

/** Past the proxy and the server. */
async function sql(query) {
  const { url, user, password } = clickhouse.endpoints.clickhouse;
  const headers = { 'x-clickhouse-user': user, 'x-clickhouse-key': password };
  return (await (await fetch(url, { method: 'POST', headers, body: query })).text()).trim();
}

async function sendSpan(server) {
  const traceId = randomBytes(16).toString('hex');
  const start = BigInt(Date.now()) * 1_000_000n;
  const span = {
    traceId,
    spanId: '0123456789abcdef',
    name: 'checkout',
    startTimeUnixNano: `${start}`,
    endTimeUnixNano: `${start + 1_000_000n}`,
  };
  const response = await fetch(`${server.endpoints.otlpHttp}/v1/traces`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans: [span] }] }] }),
  });
  assert.equal(response.status, 200, await response.text());
  return traceId;
}

for (const [what, host, names, compressed] of [
  ['by host name', 'localhost', 'DNS:localhost', false],
  ['with LZ4', `[${SEEMS_REMOTE}]`, `IP:${SEEMS_REMOTE}`, true],
]) {
  test(`spans and state go in and come back over TLS, ${what}`, async t => {
    const { server, proxy, database } = await serveBehindTls(t, { host, names, trusted: true });
    const traceId = await sendSpan(server);
    const stored = `SELECT name FROM ${database}.spans WHERE trace_id = '${traceId}'`;
    await server.until('the span in ClickHouse', async () => (await sql(stored)) === 'checkout');

    const { spans } = await server.json(`/api/v1/traces/${traceId}`);
    assert.deepEqual(spans.map(span => span.name), ['checkout']);
    const { traces } = await server.json('/api/v1/traces?name=checkout');
    assert.deepEqual(traces.map(trace => trace.traceId), [traceId]);

    const response = await fetch(`${server.endpoints.api}/api/v1/threads/t1`, {
      method: 'PUT',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ resourceId: 'ada', title: 'Refund' }),
    });
    assert.ok(response.ok, await response.text());
    const title = `SELECT title FROM ${database}.threads`;
    await server.until('the thread in ClickHouse', async () => (await sql(title)) === 'Refund');
    assert.deepEqual((await server.json('/api/v1/threads')).threads.map(thread => thread.title), ['Refund']);

    assert.equal((await server.json('/readyz')).clickhouse, 'ok');
    const lz4 = {
      inserts: proxy.exchanges.some(({ parameters }) => parameters.get('decompress') === '1'),
      answers: proxy.exchanges.some(({ answerHeaders }) => answerHeaders['content-encoding'] === 'lz4'),
    };
    assert.deepEqual(lz4, { inserts: compressed, answers: compressed });
  });
}

for (const [what, names, trusted, reason] of [
  ['from an unknown authority', 'DNS:localhost', false, /certificate.*UnknownIssuer/],
  ['for another host', 'DNS:other.example', true, /certificate not valid for name "localhost"/],
]) {
  test(`a certificate ${what} is refused with the reason, and nothing is sent`, async t => {
    const { server, proxy, database } = await serveBehindTls(t, { host: 'localhost', names, trusted });
    // The journal takes it, as in any outage.
    await sendSpan(server);

    assert.match((await server.json('/readyz')).clickhouse, reason);
    await server.until('the reason in the log', () => reason.test(server.log));
    await server.stop();
    assert.ok(!server.log.includes(clickhouse.endpoints.clickhouse.password));
    assert.deepEqual(proxy.exchanges, []);
    assert.equal(await sql(`EXISTS DATABASE ${database}`), '0');
  });
}
