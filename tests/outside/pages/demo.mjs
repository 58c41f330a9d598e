// The ways through the data of `spanhouse demo`.

import assert from 'node:assert/strict';

import { click, demo, dollars, fact, follow, found, listed, pageTest, parameter, server, settled, showsSpan } from './browser.mjs';

pageTest('an empty store says how to fill it', 'empty', async page => {
  await page.goto('/');
  const text = await page.locator('main').innerText();
  assert.ok(text.includes(`OTEL_EXPORTER_OTLP_ENDPOINT=${server.endpoints.otlpHttp}`) && text.includes('spanhouse demo'), text);
  await demo();
  await click(page, 'Look again');
  assert.deepEqual(await listed(page), await found(''));
});

pageTest('a search leads to the span where an error began, and its URL back to it', 'search', async page => {
  await demo();
  await page.goto('/');
  await page.getByLabel('Service').fill('payment');
  await page.getByLabel('Status').selectOption('error');
  await follow(page, () => page.keyboard.press('Enter'));
  assert.equal(new URL(page.url()).search, '?service=payment&status=error');
  const ids = await found('service=payment&status=error');
  assert.deepEqual(await listed(page), ids);
  const { total } = await server.json('/api/v1/stats?service=payment&status=error');
  assert.equal(await page.locator('.headline').nth(1).innerText(), `${total.errorCount} · 100%`);

  await follow(page, () => page.locator('tbody tr .number').last().click());
  const { spans } = await server.json(`/api/v1/traces/${ids.at(-1)}`);
  const panel = page.locator('#panel');
  assert.equal(await page.getByRole('treeitem').count(), spans.length);
  assert.equal(await panel.locator('h2').innerText(), 'POST /v1/charges');
  assert.match(await panel.locator('.error').innerText(), /timed out|declined/);

  const query = spans.find(span => span.name === 'UPDATE stock');
  await page.locator(`#s${query.spanId}`).click();
  await showsSpan(page, query.spanId);
  await page.reload();
  const attribute = panel.locator('.attributes div', { hasText: 'db.query.text' }).locator('dd');
  assert.deepEqual(await attribute.allInnerTexts(), [query.attributes['db.query.text'], 'string']);
});

pageTest('a click or a drag on a chart narrows the time', 'chart', async page => {
  await demo();
  await page.goto('/?from=1h');
  await settled(page);
  const columns = page.locator('.chart').first().locator('svg a');
  const seconds = () => (Date.parse(parameter(page, 'to')) - Date.parse(parameter(page, 'from'))) / 1000;
  await columns.nth(10).hover();
  assert.match(await page.locator('.readout').first().innerText(), /spans \d+/);
  await page.mouse.down();
  await columns.nth(14).hover();
  await follow(page, () => page.mouse.up());
  assert.equal(seconds(), 300);
  assert.deepEqual(await listed(page), await found(new URL(page.url()).searchParams));
  await follow(page, () => columns.nth(3).click());
  assert.equal(seconds(), 5);
});

pageTest("a conversation leads to each turn's trace, with its exchange, cost and scores, and back", 'conversation', async page => {
  await demo();
  await page.goto('/conversations');
  const [thread] = await listed(page);
  await follow(page, () => page.locator('.row-link').first().click());
  assert.match(await page.locator('aside').innerText(), /Working memory of the user[^]*Prefers short answers/);
  const ids = (await found(`threadId=${thread}`)).reverse();
  const traces = await page.locator('.turn').evaluateAll(turns => turns.map(turn => [...turn.querySelectorAll('.traced')].map(link => link.pathname)));
  assert.deepEqual(traces, ids.map(id => [`/traces/${id}`]));

  const turn = page.locator('.turn', { hasText: 'Can I return the kettle' });
  const { scores } = await server.json(`/api/v1/traces/${ids[1]}/scores`);
  const expected = scores.map(score => `${score.scorerId} ${score.score}`).sort();
  assert.equal(expected.length, 2);
  assert.deepEqual(await turn.locator('.score').allInnerTexts(), expected);
  await follow(page, () => turn.locator('.traced').click());
  assert.deepEqual(await page.locator('.score').allInnerTexts(), expected);
  assert.match(await page.locator('#panel .exchange').innerText(), /System[^]*User\s+Can I return[^]*Calls search_policies[^]*30 days[^]*Assistant\s+Yes, within 30 days/);

  // The page adds up in Rust what the API adds up in SQL.
  const { spans } = await server.json(`/api/v1/traces/${ids[1]}`);
  const { total } = await server.json(`/api/v1/usage?threadId=${thread}&from=${spans[0].startTime}&to=${spans[0].endTime}`);
  assert.equal(await fact(page, 'Tokens'), `${total.inputTokens.toLocaleString('en')} in · ${total.outputTokens} out`);
  assert.ok(Math.abs(dollars(await fact(page, 'Cost')) / total.cost - 1) < 0.006);
  await click(page, thread);
  assert.equal(await page.locator('.turn').count(), 3);
});

pageTest('services, models, runs and experiments show what the API has', 'others', async page => {
  await demo();
  await page.goto('/?from=6h');
  await click(page, 'Services');
  const { dependencies } = await server.json('/api/v1/dependencies');
  const edges = await page.locator('.edge title').allTextContents();
  assert.deepEqual(edges.map(edge => edge.split(' call')[0]).sort(), dependencies.map(call => `${call.parent} → ${call.child}: ${call.callCount}`).sort());
  await follow(page, () => page.locator('.graph a', { hasText: 'payment' }).click());
  await click(page, 'POST /v1/charges');
  assert.deepEqual(await listed(page), await found('service=payment&name=POST /v1/charges'));

  await click(page, 'Models');
  await click(page, 'Agent');
  const { total } = await server.json('/api/v1/usage');
  const cells = await page.locator('tbody td').allInnerTexts();
  assert.deepEqual(cells.slice(0, 3), ['support', String(total.callCount), total.inputTokens.toLocaleString('en')]);
  assert.ok(Math.abs(dollars(cells[6]) - total.cost) < 0.006);

  await click(page, 'Workflows');
  await page.getByLabel('Status').selectOption('failed');
  await follow(page, () => page.getByRole('button', { name: 'Filter' }).click());
  const steps = await page.locator('tbody tr').first().locator('.step').evaluateAll(all => all.map(step => `${step.textContent} ${step.title}`));
  assert.deepEqual(steps, ['check-order success', 'approve success', 'pay-back failed', 'notify not run']);
  await click(page, 'refund');
  assert.match(await page.locator('.steps').innerText(), /Error[^]*card has expired/);

  await click(page, 'Experiments');
  assert.deepEqual(await page.locator('.score').allInnerTexts(), ['brevity 0.825', 'correctness 0.975', 'brevity 0.9', 'correctness 0.4']);
  await click(page, 'Compare');
  assert.deepEqual((await page.locator('thead .score').allInnerTexts()).slice(2), ['brevity 0.825 −0.075', 'correctness 0.975 +0.575']);
  assert.match(await page.locator('tbody tr').first().innerText(), /return something[^]*two weeks[^]*You have 30 days/);
});
