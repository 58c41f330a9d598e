// Signing in, and choosing a project.

import assert from 'node:assert/strict';

import { serve } from '../support/spanhouse.mjs';
import { send, spanId, traceId } from '../support/spans.mjs';
import { click, demo, follow, listed, pageTest, server, settled, showsSpan } from './browser.mjs';

pageTest('signing in leads on to the page that was asked for, and no script can read the token', 'sign-in', async page => {
  const token = 'a-token-that-reads';
  const guarded = await serve({ SPANHOUSE_READ_TOKEN: token });
  try {
    const wanted = `${guarded.endpoints.api}/conversations?resourceId=someone`;
    const signIn = async text => {
      await page.getByLabel('Read token').fill(text);
      await follow(page, () => page.keyboard.press('Enter'));
    };
    await page.goto(wanted);
    await signIn('not-that-token');
    assert.match(await page.getByRole('alert').innerText(), /not a token/);
    await signIn(token);
    assert.equal(page.url(), wanted);
    assert.equal(await page.locator('h1').innerText(), 'Conversations');
    assert.equal(await page.locator('html').evaluate(html => html.ownerDocument.cookie), '');
    await follow(page, () => page.getByRole('button', { name: 'Sign out' }).click());
    assert.equal(await page.locator('h1').innerText(), 'Sign in');
    assert.ok(!guarded.log.includes(token));
  } finally {
    await guarded.stop();
  }
});

pageTest('a chosen project stays through links, forms and parts, and only in its own tab', 'project', async page => {
  await demo();
  await send(server, 20, [{ id: 1, service: 'till' }, { id: 2, parent: 1, service: 'till' }], { 'x-scope-orgid': 'shop' });
  await page.goto('/services');
  await page.getByTitle('Choose a project').click();
  await click(page, 'shop');
  await click(page, 'Traces');
  await follow(page, () => page.getByRole('button', { name: 'Search' }).click());
  assert.deepEqual(await listed(page), [traceId(20)]);
  assert.match(await page.locator('.facets').innerText(), /^Service\s+till\s+2\s+Operation/);
  await click(page, 'span 1');
  await page.locator(`#s${spanId(2)}`).click();
  await showsSpan(page, spanId(2));
  await click(page, 'Review');
  await page.getByLabel('Score', { exact: true }).fill('1');
  await follow(page, () => page.keyboard.press('Enter'));
  assert.equal(await page.locator('.score').innerText(), 'quality 1');
  assert.deepEqual((await server.json(`/api/v1/traces/${traceId(20)}/scores`)).scores, []);

  await page.goto(`/traces/${traceId(20)}`);
  assert.match(await page.getByRole('alert').innerText(), /no trace has the id/i);
  await page.goto('/?project=none');
  await click(page, 'Back to the traces');
  await settled(page);
  assert.equal((await listed(page)).length, 50);
});
