// The server and the browser that the tests of the pages share.

import assert from 'node:assert/strict';
import { rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';

import { chromium } from 'playwright-core';

import { BUILT, onPath, scratchDir } from '../support/process.mjs';
import { serve } from '../support/spanhouse.mjs';

const SETTINGS = `
[[prices]]
model = "example-l*"
input = 3.0
output = 15.0
cache_read = 0.3

[[prices]]
model = "example-small"
input = 0.5
output = 2.0

[projects.shop]
`;

const dir = scratchDir();
export let server;
let browser, demoSent;

/** Not before the first test, which needs the store empty. */
export const demo = () => (demoSent ??= server.cli('demo'));

before(async () => {
  const config = path.join(dir, 'settings.toml');
  writeFileSync(config, SETTINGS);
  server = await serve({ SPANHOUSE_CONFIG: config });
  browser = await chromium.launch({ executablePath: onPath('chromium', 'chromium-browser'), args: ['--disable-gpu'] });
});

after(async () => {
  await Promise.all([browser?.close(), server?.stop()]);
  rmSync(dir, { recursive: true });
});

/** It leaves a screenshot, and fails on a script error, a breach of the policy or a request to elsewhere. */
export function pageTest(name, screenshot, body, options = {}) {
  test(name, async () => {
    const page = await browser.newPage({ baseURL: server.endpoints.api, viewport: { width: 1400, height: 900 }, ...options });
    page.setDefaultTimeout(60_000);
    const errors = [];
    page.on('pageerror', error => errors.push(error.message));
    page.on('console', message => /Content Security Policy|attribute/i.test(message.text()) && errors.push(message.text()));
    page.on('request', request => /^(http:\/\/127\.0\.0\.1:|data:)/.test(request.url()) || errors.push(request.url()));
    try {
      await body(page);
      assert.deepEqual(errors, []);
    } finally {
      await page.screenshot({ path: path.join(BUILT, `pages-${screenshot}.png`) });
      await page.close();
    }
  });
}

/** Does something that leads to another page, and waits until that is whole. */
export async function follow(page, action) {
  await Promise.all([page.waitForEvent('load'), action()]);
  await settled(page);
}

export const settled = page => page.locator('[aria-busy]').waitFor({ state: 'detached' });
export const click = (page, name) => follow(page, () => page.getByRole('link', { name, exact: true }).first().click());
export const fact = (within, label) => within.locator(`.facts dt:text-is("${label}") + dd`).first().innerText();
export const dollars = text => Number(/^\$([\d.]+)$/.exec(text)[1]);
export const parameter = (page, name) => new URL(page.url()).searchParams.get(name);
export const shownSpans = page => page.locator('[role=treeitem]:not([hidden]) a').allTextContents();
export const showsSpan = (page, id) => page.locator('#panel .identity').getByText(id).waitFor();
export const listed = page => page.locator('.row-link').evaluateAll(links => links.map(link => link.pathname.split('/').at(-1)));

export async function found(query) {
  const { traces } = await server.json(`/api/v1/traces?limit=50&${query}`);
  assert.ok(traces.length > 0);
  return traces.map(trace => trace.traceId);
}
