// What senders write stays text.

import assert from 'node:assert/strict';

import { ORIGIN, keyValues, nanos, send, spanId, traceId, write } from '../support/spans.mjs';
import { follow, pageTest, server, settled, showsSpan } from './browser.mjs';

async function sendOtherSignals(mark, pair) {
  const resource = { attributes: keyValues({ 'service.name': mark('logger'), ...pair('resource') }) };
  const ids = { traceId: traceId(3), spanId: spanId(2) };
  const log = { ...ids, timeUnixNano: nanos(1), eventName: mark('log event'), body: { stringValue: mark('body') }, attributes: keyValues(pair('log')) };
  await write(server, 'POST', '/v1/logs', { resourceLogs: [{ resource, scopeLogs: [{ logRecords: [log] }] }] });
  const exemplars = [{ ...ids, timeUnixNano: nanos(1), asInt: 1 }];
  const dataPoints = ['<x>a', '<x>b'].map(value => ({ timeUnixNano: nanos(1), asInt: 1, exemplars, attributes: keyValues({ [mark('series')]: value }) }));
  const metrics = [{ name: mark('metric'), description: mark('about'), unit: mark('unit'), gauge: { dataPoints } }];
  await write(server, 'POST', '/v1/metrics', { resourceMetrics: [{ resource, scopeMetrics: [{ metrics }] }] });
}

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
  await send(server, 100, [{ id: 1, name: mark('root'), service: mark('caller') }, { id: 2, parent: 1, name: mark('name'), service: mark('callee'), error: mark('error') }]);
  const apart = at => (at % 2 ? { error: 'failed', attributes: pair('apart') } : {});
  await send(server, 101, Array.from({ length: 60 }, (_, at) => ({ id: 1, trace: 2000 + at, service: mark('apart'), ...apart(at) })));
  await sendOtherSignals(mark, pair);
  const put = (route, body) => write(server, 'PUT', `/api/v1${route}`, body);
  await put(`/threads/${id('thread')}`, { resourceId: mark('user'), title: mark('title'), metadata: { workingMemory: mark('memory'), ...pair('metadata') } });
  await put(`/resources/${id('user')}`, { workingMemory: mark('profile') });
  const markdown = `# ${mark('heading')}\n\n[a](javascript:b) ![c](//elsewhere.invalid/d.png) <img src="//elsewhere.invalid">`;
  const messages = [{ parts }, markdown].map((content, at) => ({ threadId: mark('thread'), role: 'user', createdAt: ORIGIN + at, content }));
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
    [`/?service=${id('callee')}&threadId=${id('thread')}&q=${id('model')}`]: ['root', 'callee', 'name'],
    [`/?threadId=${id('thread')}`]: ['root', 'caller', 'callee'],
    [`/?minDuration=${id('duration')}&attr=${id('attr')}&${id('unknown')}=${id('unknown')}`]: ['duration'],
    [`/traces/${traceId(3)}?find=${id('name')}&zoom=${id('zoom')}`]: [...span, 'root', 'caller', 'thread', 'scorer', 'reason'],
    [`/services?service=${id('callee')}`]: ['caller', 'callee', 'name'],
    ...Object.fromEntries(['model', 'agent', 'user', 'thread'].map(label => [`/models?groupBy=${label}`, [label]])),
    '/conversations': ['title', 'thread', 'user'],
    [`/conversations/${id('thread')}`]: ['title', 'thread', 'user', 'memory', 'heading', 'profile', 'metadata key', 'said', 'call', 'part', 'root', 'scorer', 'reason'],
    '/workflows': ['workflow', 'run', 'run status'],
    [`/workflows/${id('workflow')}/runs/${id('run')}`]: ['workflow', 'run', 'user', 'step', 'status', 'payload', 'output', 'failure', 'result'],
    '/experiments': ['trial', 'other', 'type', 'target', 'scorer'],
    [`/experiments/${id('other')}?against=${id('experiment')}`]: ['trial', 'other', 'description', 'input', 'output', 'truth', 'failure', 'scorer', 'reason'],
    [`/?query=${id('query')}&from=${id('from')}`]: ['from'],
    [`/?query=${id('query')}`]: ['query'],
    [`/?view=live&service=${id('callee')}`]: ['root', 'name'],
    [`/?view=durations&service=${id('apart')}&select=failed`]: ['apart key', 'apart value'],
    [`/diff?id=${traceId(3)}&id=${traceId(100)}`]: ['root', 'name', 'callee', 'attribute key', 'attribute value', 'error'],
    [`/diff?id=${id('id')}&id=1`]: [],
    [`/traces/${traceId(3)}/review?span=${spanId(2)}`]: ['name', 'said', 'call'],
    [`/logs?service=${id('logger')}&q=${id('body')}`]: ['logger', 'log event', 'body', 'log key', 'log value', 'resource value'],
    '/charts': ['metric', 'about', 'unit'],
    [`/charts/${id('metric')}`]: ['metric', 'about', 'unit'],
    [`/conversations?q=${id('heading')}`]: ['title', 'heading'],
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
  await check('the part for a span', Object.values(routes)[3]);

  await page.goto(Object.keys(routes)[0]);
  await settled(page);
  await page.locator('.facets').evaluate(facets => facets.scrollIntoView({ block: 'end' }));
  await page.locator('.facets summary', { hasText: mark('attribute key') }).click();
  await page.locator('.facets details a').waitFor();
  await page.getByLabel('TraceQL').fill('{ .');
  await page.keyboard.type('"attribute key');
  await page.locator('#completions li').first().waitFor();
  await check('facets and completions', ['model', 'attribute value']);

  await page.goto(`/traces/${traceId(3)}/review`);
  for (const [label, button] of [['Comment', 'Save the score'], ['Dataset', 'Add the item']]) {
    await page.getByLabel('Score', { exact: true }).fill('1');
    for (const field of ['Name', 'Input', label]) await page.getByLabel(field).fill(mark(field));
    await follow(page, () => page.getByRole('button', { name: button }).click());
  }
  await check('what a review saved', ['Name', 'Comment']);
  assert.equal(await page.locator('#datasets option').first().getAttribute('value'), mark('Dataset'));
});

pageTest('Markdown and a picture are drawn, and a picture from elsewhere is not fetched', 'picture', async page => {
  const png = 'iVBORw0KGgoAAAANSUhEUgAAAEAAAAAwAQMAAACbhe5cAAAAA1BMVEXMLzbiaf8KAAAADklEQVR42mNgGAVDCQAAAbAAAYw4X18AAAAASUVORK5CYII=';
  const parts = [{ type: 'text', text: '**Look** ![there](http://elsewhere.invalid/a.png)' }, { type: 'file', mimeType: 'image/png', data: png }];
  await write(server, 'PUT', '/api/v1/threads/pictures', { resourceId: 'ada' });
  await write(server, 'POST', '/api/v1/messages', { messages: [{ threadId: 'pictures', role: 'user', content: { parts } }] });
  await page.goto('/conversations/pictures');
  assert.equal(await page.locator('.prose strong').innerText(), 'Look');
  assert.equal(await page.locator('main img').evaluate(image => image.decode().then(() => image.naturalWidth)), 64);
});
