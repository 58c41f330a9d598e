// Jaeger's own web page, in Chromium, on our query API and the traces of `spanhouse demo`.

import assert from 'node:assert/strict';
import path from 'node:path';
import { after, before, test } from 'node:test';

import { chromium } from 'playwright-core';

import { startJaeger } from './support/jaeger.mjs';
import { BUILT, onPath } from './support/process.mjs';
import { serve } from './support/spanhouse.mjs';

let server, jaeger, browser;

before(async () => {
  server = await serve();
  await server.cli('demo');
  jaeger = await startJaeger();
  browser = await chromium.launch({ executablePath: onPath('chromium', 'chromium-browser'), args: ['--disable-gpu'] });
});

after(() => Promise.all([browser?.close(), jaeger?.stop(), server?.stop()]));

/** A test on a page whose /api is ours. It leaves a screenshot, and fails on any error that the page met. */
function pageTest(name, screenshot, body) {
  test(name, async () => {
    const page = await browser.newPage({ viewport: { width: 1400, height: 1000 } });
    page.setDefaultTimeout(60_000);
    const errors = [];
    page.on('pageerror', error => errors.push(error.message));
    // The page would fetch its icon font from the internet.
    await page.route(url => url.origin !== jaeger.url, route => route.abort());
    await page.route(`${jaeger.url}/api/**`, async route => {
      const url = route.request().url().replace(jaeger.url, `${server.endpoints.api}/jaeger`);
      const response = await route.fetch({ url });
      if (!response.ok()) errors.push(`${url}: ${await response.text()}`);
      await route.fulfill({ response });
    });
    try {
      await body(page);
      assert.deepEqual(errors, []);
    } finally {
      await page.screenshot({ path: path.join(BUILT, `jaeger-${screenshot}.png`) });
      await page.unrouteAll({ behavior: 'ignoreErrors' });
      await page.close();
    }
  });
}

/** Picks from the search form's list of services (0) or of operations (1). */
async function choose(page, list, option) {
  await page.locator('form .Select:not(.is-disabled) .Select-control').nth(list).click();
  // The list only draws what is in view, so narrow it.
  await page.keyboard.type(option);
  await page.locator('.Select-menu-outer').getByText(option, { exact: true }).click();
}

/** Fills in the search form, and gives the ids of the traces that it lists. */
async function search(page, { service, operation, tags }) {
  await page.goto(`${jaeger.url}/search`);
  await choose(page, 0, service);
  if (operation) await choose(page, 1, operation);
  if (tags) await page.getByPlaceholder('error=true').fill(tags);
  // The default of one hour would lose the demo's oldest traces while the test runs.
  await page.getByText('Last Hour', { exact: true }).click();
  await page.getByText('Last 2 Hours', { exact: true }).click();
  await page.getByRole('button', { name: 'Find Traces' }).click();
  const links = page.locator('a.ResultItemTitle--item');
  await links.first().waitFor();
  const targets = await links.evaluateAll(all => all.map(link => link.pathname));
  return targets.map(target => target.split('/').at(-1).padStart(32, '0'));
}

/** What our own search gives, as many as the form asks for. */
async function newest(filter) {
  const { traces } = await server.json(`/api/v1/traces?${new URLSearchParams({ ...filter, limit: 20 })}`);
  assert.ok(traces.length > 0);
  return traces;
}

for (const [by, form, filter] of [
  ['service', { service: 'payment' }, { service: 'payment' }],
  [
    'operation',
    { service: 'frontend', operation: 'POST /api/checkout' },
    { service: 'frontend', name: 'POST /api/checkout' },
  ],
  ['tag', { service: 'payment', tags: 'error=true' }, { service: 'payment', status: 'error' }],
]) {
  pageTest(`a search by ${by} lists the newest traces that match`, `search-by-${by}`, async page => {
    const listed = await search(page, form);
    const expected = await newest(filter);
    assert.deepEqual(listed.toSorted(), expected.map(trace => trace.traceId).toSorted());

    const { rootService, rootName, spanCount, errorCount } = expected.find(trace => trace.traceId === listed[0]);
    const first = await page.locator('.ResultItem').first().innerText();
    assert.ok(first.includes(`${rootService}: ${rootName}`), first);
    assert.equal(Number(first.match(/(\d+) Span/)[1]), spanCount);
    assert.equal(Number(first.match(/(\d+) Error/)?.[1] ?? 0), errorCount);
  });
}

pageTest('a trace opens from the list, and a span shows its tags, process and logs', 'trace', async page => {
  const [traceId] = await search(page, { service: 'frontend', operation: 'POST /api/checkout', tags: 'error=true' });
  const { spans } = await server.json(`/api/v1/traces/${traceId}`);
  const root = spans.find(span => span.parentSpanId === null);

  await page.locator('a.ResultItemTitle--item').first().click();
  const rows = page.locator('.span-row .span-name');
  await rows.nth(spans.length - 1).waitFor();
  const names = await rows.locator('.endpoint-name').allInnerTexts();
  assert.deepEqual(names.toSorted(), spans.map(span => span.name).toSorted());
  const failed = spans.filter(span => span.status === 'error');
  assert.equal(await page.locator('.SpanBarRow--errorIcon').count(), failed.length);

  await rows.first().click();
  const detail = page.locator('.detail-row');
  for (const section of ['Tags:', 'Process:', 'Logs']) {
    await detail.getByRole('switch').filter({ hasText: section }).click();
  }
  await detail.locator('.AccordianLogs').getByRole('switch').filter({ hasText: 'exception' }).click();
  await detail.getByRole('cell', { name: 'exception.type' }).waitFor();
  const cells = await detail
    .locator('.KeyValueTable--row')
    .evaluateAll(all => all.map(row => [row.cells[0].innerText, row.cells[1].innerText]));
  const shown = Object.fromEntries(cells);
  const expected = {
    ...root.attributes,
    ...root.events[0].attributes,
    'host.name': root.resource['host.name'],
    'span.kind': 'server',
    'otel.status_description': root.statusMessage,
    error: true,
    event: 'exception',
  };
  for (const [key, value] of Object.entries(expected)) assert.equal(shown[key], String(value), key);
  assert.equal((await detail.locator('.SpanDetail--debugInfo').innerText()).trim(), root.spanId);
});

pageTest('the dependency graph draws who calls whom', 'dependencies', async page => {
  await page.goto(`${jaeger.url}/dependencies`);
  // Names only show under the pointer, but the id of each arrow has them.
  const arrows = page.locator('.rv-force__links marker');
  await arrows.first().waitFor({ state: 'attached' });
  const drawn = await arrows.evaluateAll(all => all.map(arrow => arrow.id.replace('arrow-', '')));
  const calls = {
    frontend: ['assistant', 'catalog', 'checkout', 'inventory'],
    assistant: ['checkout'],
    checkout: ['cart', 'email', 'inventory', 'payment'],
  };
  const expected = Object.entries(calls).flatMap(([from, callees]) => callees.map(to => `${from}=>${to}`));
  assert.deepEqual(drawn.toSorted(), expected.toSorted());
});
