// Traces that are made to be awkward.

import assert from 'node:assert/strict';

import { until } from '../support/process.mjs';
import { send, spanId, traceId } from '../support/spans.mjs';
import { click, follow, pageTest, parameter, server, shownSpans, showsSpan } from './browser.mjs';

pageTest('orphans, circles and skewed clocks draw, and the keyboard reaches them all', 'awkward', async page => {
  await send(server, 1, [
    { id: 1, name: 'root', start: 20, end: 100 },
    { id: 2, parent: 1, name: 'early', start: 0, end: 40 },
    { id: 3, parent: 2, name: 'backwards', start: 30, end: 25, attributes: { needle: 'In A Haystack' } },
    { id: 4, parent: 99, name: 'orphan', start: 50, links: [{ trace: 1, span: 2 }] },
    { id: 5, parent: 6, name: 'hen', start: 60 },
    { id: 6, parent: 5, name: 'egg', start: 61 },
    { id: 7, parent: 7, name: 'itself', start: 70 },
  ]);
  const names = ['root', 'early', 'backwards', 'orphan', 'hen', 'egg', 'itself'];
  await page.goto('/services');
  await page.keyboard.press('/');
  await page.keyboard.type(`traceparent: 00-${traceId(1)}-${spanId(2)}-01`);
  await follow(page, () => page.keyboard.press('Enter'));
  assert.deepEqual(await shownSpans(page), names);
  const notice = page.locator('#panel .notice');
  assert.match(await notice.innerText(), /20.0 ms before its parent/);
  assert.deepEqual(await page.locator(`#s${spanId(1)} rect`).evaluateAll(bars => bars.map(bar => bar.getAttribute('x'))), ['20.00%', '40.00%']);

  await page.keyboard.press('ArrowLeft');
  assert.deepEqual(await shownSpans(page), names.toSpliced(2, 1));
  for (const [id, warning] of [[4, /has not arrived/], [5, /circle/]]) {
    await page.keyboard.press('ArrowDown');
    await showsSpan(page, spanId(id));
    assert.match(await notice.innerText(), warning);
  }
  await page.keyboard.press('/');
  await page.keyboard.type('needle=in a hay');
  await follow(page, () => page.keyboard.press('Enter'));
  assert.deepEqual(await page.locator('.match a').allInnerTexts(), ['backwards']);
  await page.keyboard.press('ArrowDown');
  await showsSpan(page, spanId(4));
  await click(page, traceId(1));
  await click(page, 'Zoom in');
  assert.deepEqual(await shownSpans(page), ['early', 'backwards']);
});

pageTest('10,000 spans can be folded, searched and chosen', 'large', async page => {
  const parent = id => (id % 100 === 2 ? 1 : id - 1);
  const spans = Array.from({ length: 10_000 }, (_, at) => ({ id: at + 1, parent: parent(at + 1), start: at, service: `service ${at % 7}` }));
  spans[9000].error = 'deep down';
  await send(server, 2, spans);
  await page.goto(`/traces/${traceId(2)}`);
  const inView = id => page.locator(`#s${spanId(id)}`).evaluate(row => {
    const { x, y } = row.getBoundingClientRect();
    return row.contains(row.ownerDocument.elementFromPoint(x + 300, y + 12));
  });
  assert.equal((await shownSpans(page)).length, 10_000);
  await until('the error to be in view', () => inView(9001));
  await page.locator('.map').click();
  const middle = Number.parseInt(await until('a span', () => parameter(page, 'span')), 16);
  assert.ok(Math.abs(middle - 5000) < 300, `${middle}`);
  await page.locator('[data-fold=true]').click();
  assert.equal((await shownSpans(page)).length, 101);
  await page.locator('[data-next=failed]').click();
  await until('the error to be in view again', () => inView(9001));
  await page.locator('[data-fold=false]').click();
  await page.locator('[aria-selected]').press('End');
  await showsSpan(page, spanId(10_000));
  await until('the last span to be in view', () => inView(10_000));
});

pageTest('Find goes on from the chosen span, and zooming in and out keeps it', 'place', async page => {
  const spans = Array.from({ length: 9 }, (_, at) => ({ id: at + 1, parent: at, start: at, resource: { pod: at % 3 ? 'calm' : 'noisy' } }));
  await send(server, 4, spans);
  const chosen = () => page.locator('[aria-selected] a').innerText();
  await page.goto(`/traces/${traceId(4)}?span=${spanId(2)}`);
  await page.getByLabel('Find in this trace').fill('pod=noisy');
  await follow(page, () => page.keyboard.press('Enter'));
  assert.equal(await chosen(), 'span 4');
  await page.keyboard.press('Enter');
  await showsSpan(page, spanId(7));
  await click(page, 'Zoom in');
  assert.deepEqual([await chosen(), await page.locator('.match a').allInnerTexts()], ['span 7', ['span 7']]);
  await page.locator(`#s${spanId(8)}`).click();
  await click(page, 'Show the whole trace');
  assert.equal(await chosen(), 'span 8');
});

pageTest('on a phone, a deep span has its name and the custom range is on the screen', 'phone', async page => {
  await send(server, 5, Array.from({ length: 30 }, (_, at) => ({ id: at + 1, parent: at, service: `service ${at}` })));
  await page.goto(`/traces/${traceId(5)}`);
  assert.ok(await page.locator(`#s${spanId(30)} a`).evaluate(name => name.clientWidth > 0 && name.scrollWidth <= name.clientWidth));
  await page.goto('/');
  const [results, facets] = await Promise.all(['.traces', '.facets'].map(part => page.locator(part).boundingBox()));
  assert.ok(facets.y > results.y + results.height && facets.width > 300);
  for (const route of ['/', '/services', '/models', '/logs']) {
    await page.goto(route);
    await page.getByText('Custom').click();
    const { x, width } = await page.locator('.period form').boundingBox();
    assert.ok(x >= 0 && x + width <= 360, `${route}: ${x}, ${width}`);
  }
}, { viewport: { width: 360, height: 740 } });
