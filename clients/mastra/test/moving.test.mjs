// An app fills a libsql file, which is copied to spanhouse.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { InMemoryStore } from '@mastra/core/storage';
import { LibSQLStore } from '@mastra/libsql';
import { copyStore, SpanhouseStore } from 'spanhouse-mastra';
import { chat, createApp } from './app/app.mjs';
import { ALL, at } from './differential/transcript.mjs';
import { fill, knowledgeOn, SECRET } from './moving/fill.mjs';
import { readAll } from './moving/read.mjs';
import { startProxy } from './support/proxy.mjs';
import { Server } from './support/server.mjs';

const known = {
  resourceIds: ['threadless'],
  threadIds: ['gone'],
  stateTypes: ['own'],
  userIds: ['stranger'],
  platforms: ['own'],
};

let [server, from, ours, made] = [];
const copy = options => copyStore({ from, to: { url: server.url }, ...options });
const counted = ({ notCopied }) => notCopied.filter(it => it.count).map(it => [it.domain, it.count]);

before(async () => {
  server = await Server.start();
  const open = () => new LibSQLStore({ id: 'old', url: `file:${server.dir}/libsql.db` });
  made = await fill(open);
  [from, ours] = [open(), new SpanhouseStore({ id: 'new', url: server.url })];
});
after(() => server.stop());

test('a copy that loses its server fails, and names the domain', async t => {
  const proxy = await startProxy(server.url);
  t.after(proxy.stop);
  const onProgress = ({ kind }) => kind === 'itemVersions' && proxy.faults.push('lose');
  const stopped = copy({ to: { url: proxy.url, maxRetries: 0 }, pageSize: 2, onProgress });
  await assert.rejects(stopped, /stopped in datasets, and can be run again: .* did not answer/);
  assert.equal((await ours.stores.experiments.listExperiments({ pagination: ALL })).pagination.total, 0);
});

test('the report counts the records that cannot be reached', async () => {
  const report = await copy({ domains: ['agents', 'favorites'] });
  assert.deepEqual(counted(report), [['favorites', 1]]);
  assert.ok(report.notCopied.some(it => it.domain === 'memory' && /whole domain/.test(it.what)));
});

test('run again, it leaves both stores with the same answers', async () => {
  const progress = new Map();
  const onProgress = ({ stage, domain, kind, count }) =>
    stage === 'copy' && progress.set(`${domain} ${kind}`, count);
  const report = await copy({ known, pageSize: 3, onProgress });
  assert.deepEqual(progress, new Map(report.counts.map(it => [`${it.domain} ${it.kind}`, it.target])));
  assert.deepEqual(new Set(report.counts.map(it => it.domain)), new Set(Object.keys(from.stores)));
  assert.deepEqual([progress.get('datasets items'), progress.get('datasets itemVersions')], [5, 9]);
  assert.ok(progress.get('memory observations') > 2);
  // The system message.
  assert.deepEqual(counted(report), [['memory', 1]]);

  const [actual, expected] = [await readAll(ours.stores, made), await readAll(from.stores, made)];
  assert.deepEqual(Object.keys(actual).sort(), Object.keys(expected).sort());
  for (const step in expected) assert.deepEqual({ [step]: actual[step] }, { [step]: expected[step] });
});

test('counts that differ fail the copy', async () => {
  const session = (await from.stores.harness.listSessions())[0];
  const onProgress = ({ stage }) =>
    stage === 'copy' && from.stores.harness.saveSession({ ...session, id: 'late' });
  const [domains, allowExtra] = [['harness'], true];
  const error = await copy({ domains, allowExtra, onProgress }).catch(error => error);
  assert.match(error.message, /harnessSessions: 2 in the source, 1 in the target. Stop whatever writes/);
  assert.deepEqual(error.report.counts, [
    { domain: 'harness', kind: 'harnessSessions', source: 2, target: 1 },
  ]);

  await ours.stores.harness.saveSession({ ...session, id: 'extra' });
  await assert.rejects(copy({ domains }), /2 in the source, 3 in the target. .* set allowExtra/);
  assert.equal((await copy({ domains, allowExtra })).counts[0].target, 3);
});

test('the app goes on where it stopped', async () => {
  const app = createApp(new SpanhouseStore({ id: 'new', url: server.url }));
  assert.equal((await app.agent.generate('Who am I?', chat('thread/1'))).text, 'You are Ada');
  const run = await app.workflow.createRun({ runId: '..' });
  assert.deepEqual((await run.resume({ resumeData: { ok: true } })).result, { paid: 12 });
  const dataset = await app.mastra.datasets.get({ id: 'greetings' });
  assert.equal((await dataset.updateItem({ itemId: made.itemIds[0], input: 'Hi again' })).datasetVersion, 6);
  await assert.rejects(dataset.updateItem({ itemId: made.purgedId, input: SECRET }), {
    id: 'DATASET_ITEM_PURGED',
  });
  await app.mastra.shutdown();

  const { page } = await knowledgeOn(ours).upsertPage({
    scope: 'org:acme',
    path: 'later',
    name: 'later',
    body: 'Now',
  });
  const counts = await ours.stores.knowledge.countPageLinks({ pageIds: [page.id], read: 'all' });
  assert.deepEqual(counts, { [page.id]: { in: 1, out: 0 } });
  await assert.rejects(copy({ domains: ['datasets'] }), /the stored dataset, which has changed since/);
});

test('an import checks what it is given, and does not undo a purge', async () => {
  const put = async (route, body) => {
    const request = {
      method: 'PUT',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
    };
    const reply = await fetch(`${server.url}/api/v1${route}/import`, request);
    return reply.ok ? reply.status : (await reply.json()).detail;
  };
  const dataset = await server.get('/datasets/greetings');
  const [item] = (await server.get(`/dataset-items/${made.purgedId}/history`)).items;
  const putItem = fields => put('/datasets/greetings', { ...dataset, items: [{ ...item, ...fields }] });
  assert.match(await putItem({ datasetVersion: 7 }), /items\[0\].datasetVersion must not be above/);
  assert.match(await putItem({ validTo: 1 }), /validTo must be above/);
  assert.match(await putItem({ datasetId: 'empty' }), /datasetId cannot be changed/);
  assert.match(await put('/datasets/new', { name: 'New' }), /version is required/);
  assert.match(await put('/datasets/greetings', { ...dataset, items: Array(1001).fill({}) }), /at most 1000/);
  assert.equal(await putItem({ input: SECRET }), 204);
  assert.deepEqual((await server.get(`/dataset-items/${made.purgedId}/history`)).items, [item]);

  const [experiment] = (await server.get('/experiments')).experiments;
  const results = `/experiments/${experiment.id}/results?itemId=${made.purgedId}`;
  const [result] = (await server.get(results)).results;
  const putResult = fields =>
    put(`/experiments/${experiment.id}`, { ...experiment, results: [{ ...result, ...fields }] });
  assert.match(await putResult({ attempt: 1 }), /id is that of another result/);
  assert.equal(await putResult({ input: SECRET }), 204);
  assert.deepEqual((await server.get(results)).results, [result]);
});

test('pruning experiments needs a time, and goes past one request', async () => {
  const refusal = await (await fetch(`${server.url}/api/v1/experiments`, { method: 'DELETE' })).json();
  assert.equal(refusal.field, 'completedBefore');
  const { experiments } = ours.stores;
  await Promise.all(Array.from({ length: 101 }, () => experiments.createExperiment({ completedAt: at(1) })));
  const pruned = await experiments.prune({ experiments: { maxAge: '1d' } });
  assert.deepEqual(pruned.at(-1), { domain: 'experiments', table: 'experiments', deleted: 101, done: true });
  assert.equal((await experiments.listExperiments({ pagination: ALL })).pagination.total, 1);
});

test('a source that lists scores only by scorer, and has a trace without a root', async () => {
  await Promise.all([
    ours.stores.scores.dangerouslyClearAll(),
    ours.stores.observability.dangerouslyClearAll(),
  ]);
  const other = new InMemoryStore();
  for (const scorerId of ['named', 'unnamed']) {
    await other.stores.scores.saveScore({
      scorerId,
      runId: 'run',
      entityId: 'agent',
      score: 1,
      source: 'TEST',
    });
  }
  const [traceId, times] = ['ab'.repeat(16), { startedAt: at(1), endedAt: at(2), isEvent: false }];
  const span = (spanId, parentSpanId) => ({
    traceId,
    spanId,
    parentSpanId,
    name: 'run',
    spanType: 'agent_run',
    ...times,
  });
  await other.stores.observability.batchCreateSpans({ records: [span('b', 'remote'), span('c', 'b')] });
  const report = await copy({
    from: other,
    domains: ['scores', 'observability'],
    known: { scorerIds: ['named'] },
  });
  assert.deepEqual(
    report.counts.map(it => [it.kind, it.target]),
    [
      ['scores', 1],
      ['spans', 2],
      ['traces', 1],
    ],
  );
  assert.ok(report.notCopied.some(it => it.domain === 'scores' && /known.scorerIds/.test(it.what)));
});

test('logs, metrics, score events and feedback are copied once, or reported as left', async () => {
  const other = new InMemoryStore();
  const { observability } = other.stores;
  const five = (id, fields) =>
    Array.from({ length: 5 }, (_, n) => ({ [id]: `id-${n}`, timestamp: at(n), ...fields }));
  await observability.batchCreateLogs({ logs: five('logId', { level: 'info', message: 'Hello' }) });
  await observability.batchCreateMetrics({
    metrics: five('metricId', { name: 'calls', value: 1, labels: {} }),
  });
  await observability.batchCreateScores({ scores: five('scoreId', { scorerId: 'named', score: 1 }) });
  await observability.batchCreateFeedback({
    feedbacks: five('feedbackId', { feedbackType: 'rating', feedbackSource: 'user', value: 1 }),
  });
  await ours.stores.observability.dangerouslyClearAll();
  await copy({ from: other, domains: ['observability'] });
  const { counts, notCopied } = await copy({ from: other, domains: ['observability'], pageSize: 2 });
  const left = notCopied.filter(it => /the target does not store/.test(it.what));
  assert.deepEqual([counts.map(it => it.target), left.length], [[5, 5, 5, 5], 0]);
});

test('bad options are refused', async () => {
  await assert.rejects(copy({ from: {} }), /from must be a Mastra store/);
  await assert.rejects(copy({ to: ours }), /to must be the server's options/);
  await assert.rejects(copy({ pageSize: 101 }), /pageSize must be/);
  await assert.rejects(copy({ domains: ['memories'] }), /do not both have: memories/);
  await assert.rejects(copy({ domains: [] }), /no domain to copy/);
});
