// Tempo's API, through the client of Perses's Tempo plugin.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { test } from 'node:test';
import { compileFunction } from 'node:vm';

import { serve } from './support/spanhouse.mjs';
import { ORIGIN, send, spanId, traceId } from './support/spans.mjs';

/** The client takes only `fetch` from the rest of Perses, which is a whole React application. */
function loadClient() {
  const file = createRequire(import.meta.url).resolve('@perses-dev/tempo-plugin/lib/cjs/model/tempo-client.js');
  const checkedFetch = async (...args) => {
    const response = await fetch(...args);
    assert.ok(response.ok, `${args[0]} gave ${response.status}`);
    return response;
  };
  const client = {};
  compileFunction(readFileSync(file, 'utf8'), ['exports', 'require'])(client, () => ({ fetch: checkedFetch }));
  return client;
}

test('Perses searches, opens a trace and completes a query', async t => {
  const server = await serve();
  t.after(() => server.stop());
  await send(server, 1, [{ id: 1, service: 'web', name: 'GET /' }]);
  await send(server, 2, [
    { id: 1, service: 'web', name: 'POST /pay', end: 250 },
    { id: 2, parent: 1, service: 'bank', error: 'declined', attributes: { 'a/b': 402 }, links: [{ trace: 1, span: 1 }] },
  ]);
  const [client, options] = [loadClient(), { datasourceUrl: `${server.endpoints.api}/tempo` }];
  const range = { start: Math.floor(ORIGIN / 1000), end: Math.floor(Date.now() / 1000) };

  const { traces } = await client.searchWithFallback({ q: '{ status = error }', limit: 21, ...range }, options);
  assert.deepEqual(traces.map(it => [it.traceID, it.rootTraceName, it.durationMs]), [[traceId(2), 'POST /pay', 250]]);
  assert.deepEqual(traces[0].serviceStats.bank, { spanCount: 1, errorCount: 1 });

  const { batches } = await client.query({ traceId: traces[0].traceID }, options);
  const failed = batches.flatMap(it => it.scopeSpans).flatMap(it => it.spans).find(it => it.status?.code === 'STATUS_CODE_ERROR');
  const ids = [failed.parentSpanId, failed.links[0].traceId].map(id => Buffer.from(id, 'base64').toString('hex'));
  assert.deepEqual(ids, [spanId(1), traceId(1)]);

  assert.deepEqual((await client.searchTags({ scope: 'span', ...range }, options)).scopes, [{ name: 'span', tags: ['a/b'] }]);
  const { tagValues } = await client.searchTagValues({ tag: 'span.a/b', q: '{ resource.service.name = "bank" }', ...range }, options);
  assert.deepEqual(tagValues, [{ type: 'int', value: '402' }]);
  // Grafana leaves the slash as it is.
  assert.deepEqual(await server.json('/tempo/api/v2/search/tag/span.a/b/values'), { tagValues });
});
