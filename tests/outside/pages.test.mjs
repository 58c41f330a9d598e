// Our own pages, in Chromium, on the data of `spanhouse demo` and on traces made to be awkward.

import assert from 'node:assert/strict';
import { rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { after, before, test } from 'node:test';

import { chromium } from 'playwright-core';

import { BUILT, onPath, scratchDir, until } from './support/process.mjs';
import { serve } from './support/spanhouse.mjs';
import { ORIGIN, send, spanId, traceId, write } from './support/spans.mjs';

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
`;

const dir = scratchDir();
let server, browser, demoSent;

/** Not before the first test, which needs the store empty. */
const demo = () => (demoSent ??= server.cli('demo'));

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
function pageTest(name, screenshot, body) {
  test(name, async () => {
    const page = await browser.newPage({ baseURL: server.endpoints.api, viewport: { width: 1400, height: 900 } });
    page.setDefaultTimeout(60_000);
    const errors = [];
    page.on('pageerror', error => errors.push(error.message));
    page.on('console', message => /Content Security Policy|attribute/i.test(message.text()) && errors.push(message.text()));
    page.on('request', request => new URL(request.url()).hostname === '127.0.0.1' || errors.push(request.url()));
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
async function follow(page, action) {
  await Promise.all([page.waitForEvent('load'), action()]);
  await settled(page);
}

const settled = page => page.locator('[aria-busy]').waitFor({ state: 'detached' });
const click = (page, name) => follow(page, () => page.getByRole('link', { name, exact: true }).first().click());
const fact = (within, label) => within.locator(`.facts dt:text-is("${label}") + dd`).first().innerText();
const dollars = text => Number(/^\$([\d.]+)$/.exec(text)[1]);
const parameter = (page, name) => new URL(page.url()).searchParams.get(name);
const shownSpans = page => page.locator('[role=treeitem]:not([hidden]) a').allTextContents();
const showsSpan = (page, id) => page.locator('#panel .identity').getByText(id).waitFor();
const listed = page => page.locator('.row-link').evaluateAll(links => links.map(link => link.pathname.split('/').at(-1)));

async function found(query) {
  const { traces } = await server.json(`/api/v1/traces?limit=50&${query}`);
  assert.ok(traces.length > 0);
  return traces.map(trace => trace.traceId);
}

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
  assert.deepEqual(steps, ['check-order success', 'approve success', 'pay-back failed', 'notify pending']);
  await click(page, 'refund');
  assert.match(await page.locator('.steps').innerText(), /Error[^]*card has expired/);

  await click(page, 'Experiments');
  assert.deepEqual(await page.locator('.score').allInnerTexts(), ['brevity 0.825', 'correctness 0.975', 'brevity 0.9', 'correctness 0.4']);
  await click(page, 'Compare');
  assert.deepEqual((await page.locator('thead .score').allInnerTexts()).slice(2), ['brevity 0.825 −0.075', 'correctness 0.975 +0.575']);
  assert.match(await page.locator('tbody tr').first().innerText(), /return something[^]*two weeks[^]*You have 30 days/);
});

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

/** Sends markup in every field, each under its own label. Gives the labels that each page must show. */
async function sendMarkup(mark) {
  const id = label => encodeURIComponent(mark(label));
  const pair = label => ({ [mark(`${label} key`)]: mark(`${label} value`) });
  const parts = [{ type: 'text', content: mark('said') }, { type: 'tool_call', name: mark('call'), arguments: pair('argument') }, { type: mark('part') }];
  const attributes = {
    ...pair('attribute'),
    list: [mark('element')],
    long: mark('long') + 'x'.repeat(200),
    'gen_ai.request.model': mark('model'),
    'gen_ai.agent.name': mark('agent'),
    'gen_ai.tool.name': mark('tool'),
    'gen_ai.conversation.id': mark('thread'),
    'user.id': mark('user'),
    'gen_ai.usage.input_tokens': 5,
    'gen_ai.input.messages': JSON.stringify([{ role: mark('role'), parts }]),
  };
  await send(server, 3, [
    { id: 1, name: mark('root'), service: mark('caller') },
    {
      id: 2, parent: 1, name: mark('name'), service: mark('callee'), error: mark('error'), traceState: mark('state'), attributes,
      resource: pair('resource'), scope: { name: mark('scope'), version: mark('version'), attributes: pair('scope') },
      events: [{ name: mark('event'), attributes: pair('event') }], links: [{ trace: 1, span: 1, attributes: pair('link') }],
    },
  ]);
  const put = (route, body) => write(server, 'PUT', `/api/v1${route}`, body);
  await put(`/threads/${id('thread')}`, { resourceId: mark('user'), title: mark('title'), metadata: { workingMemory: mark('memory'), ...pair('metadata') } });
  await put(`/resources/${id('user')}`, { workingMemory: mark('profile') });
  const messages = [{ threadId: mark('thread'), role: 'user', createdAt: ORIGIN, content: { parts } }];
  await write(server, 'POST', '/api/v1/messages', { messages });
  await put('/scores/marked', { scorerId: mark('scorer'), score: 1, reason: mark('reason'), traceId: traceId(3), runId: mark('experiment'), entityId: mark('item') });
  const step = { status: mark('status'), payload: mark('payload'), output: mark('output'), error: mark('failure') };
  const snapshot = { status: mark('run status'), result: mark('result'), context: { [mark('step')]: step }, tracingContext: { traceId: mark('trace') } };
  await put(`/workflows/${id('workflow')}/runs/${id('run')}`, { resourceId: mark('user'), snapshot });
  await put(`/experiments/${id('experiment')}`, { name: mark('trial'), description: mark('description'), targetType: mark('type'), targetId: mark('target') });
  await put(`/experiments/${id('other')}`, {});
  await put(`/experiments/${id('experiment')}/results`, {
    itemId: mark('item'), input: mark('input'), output: mark('output'), groundTruth: mark('truth'), error: { message: mark('failure') }, traceId: mark('trace'),
  });
  const pairs = ['attribute', 'resource', 'scope', 'event', 'link', 'argument'].flatMap(label => [`${label} key`, `${label} value`]);
  const span = [...pairs, 'name', 'callee', 'error', 'state', 'scope', 'version', 'event', 'element', 'long', 'model', 'agent', 'tool', 'role', 'said', 'call', 'part'];
  return {
    [`/?service=${id('callee')}&threadId=${id('thread')}&q=${id('model')}`]: ['root', 'caller', 'callee'],
    [`/?minDuration=${id('duration')}&attr=${id('attr')}&${id('unknown')}=${id('unknown')}`]: ['duration'],
    [`/traces/${traceId(3)}?find=${id('name')}&zoom=${id('zoom')}`]: [...span, 'root', 'caller', 'thread', 'scorer', 'reason'],
    [`/services?service=${id('callee')}`]: ['caller', 'callee', 'name'],
    ...Object.fromEntries(['model', 'agent', 'user', 'thread'].map(label => [`/models?groupBy=${label}`, [label]])),
    '/conversations': ['title', 'thread', 'user'],
    [`/conversations/${id('thread')}`]: ['title', 'thread', 'user', 'memory', 'profile', 'metadata key', 'said', 'call', 'part', 'root', 'scorer', 'reason'],
    '/workflows': ['workflow', 'run', 'run status'],
    [`/workflows/${id('workflow')}/runs/${id('run')}`]: ['workflow', 'run', 'user', 'step', 'status', 'payload', 'output', 'failure', 'result'],
    '/experiments': ['trial', 'other', 'type', 'target', 'scorer'],
    [`/experiments/${id('other')}?against=${id('experiment')}`]: ['trial', 'other', 'description', 'input', 'output', 'truth', 'failure', 'scorer'],
  };
}

pageTest("markup in any sender's field stays text, and no page is wider than a phone", 'markup', async page => {
  // It would end an attribute in either quotes, or a title, and start an element.
  const mark = label => `' x="x"x=x></title><x>${label}&lt;`;
  async function check(route, labels) {
    await settled(page);
    assert.equal(await page.locator('x, [x="x"], [x^="\\"x"]').count(), 0, route);
    // JSON, and an error that quotes its input, put a backslash before a quote.
    const text = (await page.locator('main').textContent()).replaceAll('\\', '');
    assert.deepEqual(labels.filter(label => !text.includes(mark(label))), [], route);
    const links = await page.locator('[href]').evaluateAll(all => all.map(link => link.getAttribute('href')));
    assert.deepEqual(links.filter(link => !/^(\/(?!\/)|\?|#)[^"<> ]*$/.test(link)), [], route);
    assert.ok(await page.locator('html').evaluate(html => html.scrollWidth <= html.clientWidth), `${route} is too wide`);
  }
  await page.setViewportSize({ width: 390, height: 800 });
  const routes = await sendMarkup(mark);
  for (const [route, labels] of Object.entries(routes)) {
    await page.goto(route);
    await check(route, labels);
  }
  await page.goto(`/traces/${traceId(3)}?span=${spanId(1)}`);
  await page.keyboard.press('ArrowDown');
  await showsSpan(page, spanId(2));
  await check('the part for a span', Object.values(routes)[2]);
});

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
