// Queries, facets, the heat map, times, metrics and reviews.

import assert from 'node:assert/strict';

import { ORIGIN, send, traceId } from '../support/spans.mjs';
import { click, demo, fact, follow, found, listed, pageTest, parameter, server, settled } from './browser.mjs';

pageTest('the query box completes keys and values and marks a mistake, and a preset keeps what was typed', 'query', async page => {
  await demo();
  await page.goto('/');
  const box = page.getByLabel('TraceQL');
  await box.click();
  for (const [typed, option] of [['{ resource.service.n', 'resource.service.name'], [' = "pay', '"payment"'], [' && status = e', 'error']]) {
    await page.keyboard.type(typed);
    await page.getByRole('option', { name: option, exact: true }).and(page.locator('li')).waitFor();
    await page.keyboard.press('Tab');
  }
  await page.keyboard.type(' oops }');
  await follow(page, () => page.keyboard.press('Enter'));
  assert.equal(await page.locator('.mistake mark').innerText(), 'oops');
  await page.keyboard.press('Delete');
  await page.getByLabel('At least').fill('1ms ');
  await click(page, '6h');
  assert.deepEqual(await listed(page), await found('service=payment&status=error&minDuration=1ms&from=6h'));
});

pageTest('facets count and filter, results sort, and two of them are compared', 'facets', async page => {
  await demo();
  await page.goto('/');
  const facet = page.locator('a.facet[title=payment]');
  const { total } = await server.json('/api/v1/stats?service=payment');
  assert.equal(await facet.locator('small').innerText(), total.spanCount.toLocaleString('en'));
  await follow(page, () => facet.click());
  await click(page, 'Duration');
  const ids = await found('service=payment&orderBy=duration');
  assert.deepEqual(await listed(page), ids);
  for (const id of [ids[1], ids[0], ids.at(-1)]) await page.getByLabel(`Pick ${id}`).check();
  await follow(page, () => page.getByRole('button', { name: 'Compare the two' }).click());
  const { before, after, changes } = await server.json(`/api/v1/traces/${ids[0]}/diff/${ids.at(-1)}`);
  assert.equal(await fact(page, 'Spans'), `${before.spanCount} → ${after.spanCount}`);
  assert.equal(await page.locator('.diff tbody').count(), changes.length);
});

pageTest('a drag over the heat map tells what sets those spans apart', 'heat', async page => {
  const spans = Array.from({ length: 120 }, (_, at) => {
    const [start, isSlow] = [at * 4000, at % 3 === 0];
    return { id: 1, trace: 1000 + at, service: 'heat', start, end: start + (isSlow ? 600 + 20 * at : 3), attributes: { zone: isSlow ? 'far' : 'near' } };
  });
  await send(server, 10, spans);
  await page.goto('/?service=heat');
  await click(page, 'Heat map');
  const { x, y, width, height } = await page.locator('.heat svg').boundingBox();
  await page.mouse.move(x + 2, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(x + width - 2, y + 2, { steps: 3 });
  await follow(page, () => page.mouse.up());
  assert.match(await page.locator('main').innerText(), /What sets 40 spans apart from the other 80[^]*zone\s+far\s+100%\s+0%/);
});

pageTest('the live view shows a trace as it arrives', 'live', async page => {
  await page.goto('/?view=live&service=arrival');
  await page.getByText('Waiting for a trace').waitFor();
  await send(server, 11, [{ id: 1, service: 'arrival', start: -86_400_000 }]);
  await page.locator(`#t${traceId(11)}`).waitFor();
});

pageTest('outside UTC, a time that the page shows can be typed, and a bad one keeps the page', 'zone', async page => {
  const second = 1000 - (ORIGIN % 1000);
  for (const at of [0, 1, 2]) await send(server, 12 + at, [{ id: 1, service: 'clock', start: second + 60_000 * at }]);
  await page.goto('/?service=clock');
  const shown = await page.locator('tbody time').allInnerTexts();
  const middle = new Date(ORIGIN + second + 60_000);
  assert.ok(shown[1].endsWith(middle.toLocaleTimeString('en-GB', { timeZone: 'Asia/Kolkata' })), shown[1]);
  const apply = async (from, to) => {
    if (!(await page.getByLabel('From').isVisible())) await page.getByText('Custom').click();
    await page.getByLabel('From').fill(from);
    await page.getByLabel('To', { exact: true }).fill(to);
    await follow(page, () => page.keyboard.press('Enter'));
  };
  await apply(shown[1], shown[0]);
  assert.deepEqual(await listed(page), [traceId(13)]);
  assert.equal(await page.getByLabel('From').inputValue(), shown[1]);
  await apply('teatime', '');
  assert.match(await page.getByRole('alert').innerText(), /teatime/);
  assert.equal(await page.getByLabel('Service').inputValue(), 'clock');
  await apply(`${new Date(+middle - 3 * 3600_000).toISOString().slice(0, 19).replace('T', ' ')} -03:00`, '');
  assert.deepEqual(await listed(page), [traceId(14), traceId(13)]);
}, { timezoneId: 'Asia/Kolkata' });

pageTest("a metric's exemplar opens its trace", 'metric', async page => {
  await demo();
  await page.goto('/charts');
  await click(page, 'shop.request.duration');
  await follow(page, () => page.locator('.dot path').last().click({ force: true }));
  assert.equal(await page.locator('#panel .identity code').innerText(), parameter(page, 'span'));
});

pageTest('a turn is scored with a comment and added to a dataset', 'review', async page => {
  await demo();
  await page.goto('/conversations?q=return+the+kettle');
  await follow(page, () => page.locator('.row-link').first().click());
  const turn = page.locator('.turn', { hasText: 'Can I return the kettle' });
  await follow(page, () => turn.getByRole('link', { name: 'Review' }).click());
  await page.getByLabel('Score', { exact: true }).fill('0.5');
  await page.getByLabel('Comment').fill('Too long');
  await follow(page, () => page.getByRole('button', { name: 'Save the score' }).click());
  await page.getByLabel('Dataset').fill('Returns');
  await follow(page, () => page.getByRole('button', { name: 'Add the item' }).click());
  await click(page, 'See the conversation');
  await settled(page);
  assert.equal(await turn.getByTitle('Too long').innerText(), 'quality 0.5');
  const { datasets } = await server.json('/api/v1/datasets?name=Returns');
  const { items: [item] } = await server.json(`/api/v1/datasets/${datasets[0].id}/items`);
  assert.match(`${item.input} ${item.groundTruth}`, /^Can I return the kettle.* Yes, within 30 days/);
});
