// What a page of another site can do in Chromium, and how the page of Jaeger gets a token.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { after, before, test } from 'node:test';

import { chromium } from 'playwright-core';

import { onPath } from './support/process.mjs';
import { serve } from './support/spanhouse.mjs';

let browser;

before(async () => {
  const args = ['--disable-gpu', '--no-proxy-server', '--host-resolver-rules=MAP *.test 127.0.0.1'];
  browser = await chromium.launch({ executablePath: onPath('chromium', 'chromium-browser'), args });
});

after(() => browser?.close());

/** A site with one empty page, whose /api is the server's /jaeger/api. */
async function startSite(t, server) {
  const site = createServer((incoming, outgoing) => {
    if (!incoming.url.startsWith('/api/')) return outgoing.setHeader('content-type', 'text/html').end();
    const forward = answer => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
    return request(`${server.endpoints.api}/jaeger${incoming.url}`, { headers: incoming.headers }, forward).end();
  });
  await once(site.listen(0, '127.0.0.1'), 'listening');
  t.after(() => site.close().closeAllConnections());
  return `http://other.test:${site.address().port}`;
}

test('without tokens, another site neither reads nor writes', async t => {
  const server = await serve();
  t.after(() => server.stop());
  const { api } = server.endpoints;
  const page = await browser.newPage();

  await page.goto(await startSite(t, server));
  const read = await page.evaluate(async url => {
    await fetch(url, { method: 'POST', mode: 'no-cors', body: '{"name": "planted"}' }).catch(() => {});
    return fetch(url).then(response => response.text(), () => 'blocked');
  }, `${api}/api/v1/datasets`);
  assert.equal(read, 'blocked');
  assert.deepEqual((await server.json('/api/v1/datasets')).datasets, []);
  assert.match(await (await fetch(`${api}/metrics`)).text(), /denied_total\{reason="origin"\} 2\n/);

  // Its own name, pointed at the server.
  await page.goto(`${api.replace('127.0.0.1', 'other.test')}/healthz`);
  assert.equal(await page.evaluate(() => fetch('/api/v1/datasets').then(response => response.status)), 403);
});

test('behind a proxy, the browser answers the challenge of /jaeger with the read token', async t => {
  const server = await serve({ SPANHOUSE_READ_TOKEN: 'for-reading' });
  t.after(() => server.stop());
  const site = await startSite(t, server);
  for (const [password, status] of [['for-reading', 200], ['a-guess', 401]]) {
    const page = await browser.newPage({ httpCredentials: { username: 'anyone', password } });
    await page.goto(site);
    assert.equal(await page.evaluate(() => fetch('/api/services').then(response => response.status)), status);
  }
});
