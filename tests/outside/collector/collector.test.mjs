// The real Collector passes all three signals to spanhouse, and to its own ClickHouse exporter.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { after, before, test } from 'node:test';

import { APPS, runApp } from '../support/apps.mjs';
import { BUILT, Daemon, run, scratchDir } from '../support/process.mjs';
import { engine, serve } from '../support/spanhouse.mjs';
import { SIGNALS, assertKept, tap } from '../support/tap.mjs';

const KINDS = ['gauge', 'sum', 'histogram', 'exponential_histogram', 'summary'];
const TABLES = ['otel_logs', ...KINDS.map(kind => `otel_metrics_${kind}`)];

const dir = scratchDir();
let byGrpc, byHttp, clickhouse, collector, front;

async function freeAddress() {
  const server = net.createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return `127.0.0.1:${port}`;
}

function configuration(address) {
  const { nativePort, user, password } = clickhouse.endpoints.clickhouse;
  const exporters = {
    otlp_grpc: { endpoint: byGrpc.endpoints.otlpGrpc, tls: { insecure: true } },
    otlp_http: { endpoint: byHttp.endpoints.otlpHttp },
    clickhouse: { endpoint: `tcp://127.0.0.1:${nativePort}`, database: 'otel', username: user, password, timeout: '60s' },
  };
  const pipeline = { receivers: ['otlp'], processors: ['batch'], exporters: Object.keys(exporters) };
  return {
    receivers: { otlp: { protocols: { http: { endpoint: address } } } },
    processors: { batch: {} },
    exporters,
    service: { telemetry: { metrics: { level: 'none' } }, pipelines: Object.fromEntries(SIGNALS.map(signal => [signal, pipeline])) },
  };
}

before(async () => {
  [byGrpc, byHttp, clickhouse] = [await serve(), await serve(), await engine()];
  const [address, file] = [await freeAddress(), path.join(dir, 'collector.yaml')];
  writeFileSync(file, JSON.stringify(configuration(address)));
  collector = new Daemon(path.join(BUILT, 'collector'), ['--config', file]);
  await collector.until('it to be ready', () => collector.log.includes('Everything is ready'));
  front = await tap('http/protobuf', address);

  await run(path.join(BUILT, 'python-app/bin/python'), [path.join(import.meta.dirname, 'inputs.py'), dir]);
  for (const signal of SIGNALS) {
    const [headers, body] = [{ 'content-type': 'application/x-protobuf' }, readFileSync(path.join(dir, `${signal}.pb`))];
    const response = await fetch(`${front.url}/v1/${signal}`, { method: 'POST', headers, body });
    assert.equal(response.status, 200, await response.text());
  }
  for (const language of Object.keys(APPS)) await runApp(language, language, 'http/protobuf', front.url);
  // It empties its queues before it ends.
  await collector.stop();
  assert.doesNotMatch(collector.log, /\t(warn|error)\t/);
});

after(async () => {
  front?.stop();
  await Promise.all([collector, byGrpc, byHttp, clickhouse].map(daemon => daemon?.stop()));
  rmSync(dir, { recursive: true });
});

test('the Collector forwards everything by gRPC', () => assertKept(byGrpc, front.sent));
test('the Collector forwards everything by HTTP', () => assertKept(byHttp, front.sent));

async function rows(daemon, database, query) {
  const { url, user, password } = daemon.endpoints.clickhouse;
  const headers = { 'x-clickhouse-user': user, 'x-clickhouse-key': password, 'x-clickhouse-database': database };
  // As text, numbers keep all their digits.
  const settings = 'output_format_json_quote_64bit_integers = 1, output_format_json_quote_64bit_floats = 1';
  const body = `${query} SETTINGS ${settings}, date_time_output_format = 'unix_timestamp' FORMAT JSONEachRow`;
  const response = await fetch(url, { method: 'POST', headers, body });
  const text = await response.text();
  assert.equal(response.status, 200, text);
  return text.split('\n').filter(Boolean).map(line => JSON.parse(line));
}

const ofBoth = query => Promise.all([rows(byGrpc, 'spanhouse', query), rows(clickhouse, 'otel', query)]);
const sortKeys = object => Object.fromEntries(Object.entries(object).sort(([a], [b]) => (a < b ? -1 : 1)));

/** One spelling for an attribute or a body that is JSON, or a number with an exponent. */
function respell(text) {
  if (!/^([[{]|-?[\d.]+e[-+]?\d+$)/.test(text)) return text;
  const member = (_, value, { source }) => {
    if (/^-?\d+$/.test(source)) return JSON.rawJSON(source);
    return value?.constructor === Object ? sortKeys(value) : value;
  };
  return JSON.stringify(JSON.parse(text, member));
}

const respellAll = map => Object.fromEntries(Object.entries(map).map(([key, text]) => [key, respell(text)]));

/** A row as text, without the differences that docs/sql.md lists. */
function comparable(row) {
  row.ServiceName ||= 'unknown_service';
  row.Body &&= respell(row.Body);
  row.LogAttributes &&= sortKeys(row.LogAttributes);
  for (const name of Object.keys(row).filter(name => name.endsWith('Attributes'))) {
    row[name] = Array.isArray(row[name]) ? row[name].map(respellAll) : respellAll(row[name]);
  }
  return JSON.stringify(row);
}

for (const table of TABLES) {
  test(`${table} has the exporter's columns, with their types`, async () => {
    const [ours, theirs] = await ofBoth(`SELECT name, type FROM system.columns
      WHERE database = currentDatabase() AND table = '${table}' AND default_kind != 'MATERIALIZED' ORDER BY position`);
    assert.ok(theirs.length > 10);
    assert.deepEqual(ours.map(({ name, type }) => ({ name, type: type.replace(/\('UTC'\)|, 'UTC'/, '') })), theirs);
  });

  test(`${table} has the exporter's rows`, async () => {
    // The API waits for what was acknowledged, and SQL does not.
    await Promise.all(['logs', 'metrics'].map(route => byGrpc.json(`/api/v1/${route}`)));
    const [ours, theirs] = (await ofBoth(`SELECT * FROM ${table}`)).map(found => found.map(comparable).sort());
    assert.ok(theirs.length > 50);
    for (const [place, row] of theirs.entries()) assert.equal(ours[place], row);
    assert.equal(ours.length, theirs.length);
  });
}
