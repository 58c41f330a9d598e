// Runs the same calls on this adapter and on @mastra/libsql. Their answers must be equal, except
// for those that differential/differences.mjs lists, and each of those must really differ.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import * as core from '@mastra/core/storage';
import { LibSQLStore } from '@mastra/libsql';
import { SpanhouseStore } from 'spanhouse-mastra';
import { ObservabilityQueries } from '../dist/observability/queries.js';
import * as collections from './differential/collections.mjs';
import { datasets, experiments } from './differential/datasets.mjs';
import { DIFFERENCES } from './differential/differences.mjs';
import { editor, favorites, KINDS } from './differential/editor.mjs';
import * as fencing from './differential/fencing.mjs';
import { knowledge } from './differential/knowledge.mjs';
import { messages, resources, threads } from './differential/memory.mjs';
import { observability } from './differential/observability.mjs';
import { observationalMemory } from './differential/observational-memory.mjs';
import * as pruning from './differential/pruning.mjs';
import { scores } from './differential/scores.mjs';
import { transcribe } from './differential/transcript.mjs';
import { workflowDefinitions, workflows } from './differential/workflows.mjs';
import { Server } from './support/server.mjs';

const SCRIPTS = {
  threads,
  messages,
  resources,
  observationalMemory,
  workflows,
  workflowDefinitions,
  scores,
  ...fencing,
  ...pruning,
  datasets,
  experiments,
  observability,
  ...collections,
  ...Object.fromEntries(KINDS.map(kind => [kind.domain, editor(kind)])),
  favorites,
  knowledge,
};
/** Mastra's base class adds single items through the batch method. */
const NEVER_CALLED_BY_MASTRA = ['datasets._doAddItem'];
/** What libsql implements and this adapter does not yet, as the README says. */
const LACKING = [
  ...[
    'supportsRunJournal',
    'appendWorkflowRunEntries',
    'appendWorkflowRunStateDraft',
    'loadWorkflowRun',
    'loadWorkflowRunHeader',
    'loadWorkflowRunState',
    'loadWorkflowRunSteps',
    'mergeWorkflowRunStepResult',
    'updateWorkflowRunHeader',
    'writeStateCheckpoint',
    'writeWorkflowRunCheckpoint',
  ].map(method => `workflows.${method}`),
];
/** Mastra's base class does these through our other methods, or they are a store's own helpers. */
const INHERITED = [
  'init',
  'updateThreadResourceId',
  'updateNotificationsStatus',
  'getTraceLight',
  'findCoalescable',
];

/** libsql has none of the queries and events. queries.test.mjs and events.test.mjs call them. */
const TESTED_ELSEWHERE = new Map([...ownMethods(Object.create(ObservabilityQueries.prototype)), ['prune']]);

/** These refuse only if the methods that they forward to do. */
const FORWARDED = ['constructor', 'getTraceLight', 'getBranch'];

const uncalled = new Set();
const unseen = new Set(Object.keys(DIFFERENCES));
let server;
let ours;
let theirs;

/** The names and functions of the methods that a store's own classes define. */
function* ownMethods(domain) {
  const isOwn = prototype => !Object.values(core).includes(prototype.constructor);
  for (let own = Object.getPrototypeOf(domain); isOwn(own); own = Object.getPrototypeOf(own)) {
    for (const [method, { value }] of Object.entries(Object.getOwnPropertyDescriptors(own))) {
      if (typeof value === 'function' && method !== 'constructor') yield [method, value];
    }
  }
}

/** Notes each method that the adapter's own classes define, until it is called. */
function watchMethods(name, domain) {
  for (const [method, value] of ownMethods(domain)) {
    // An overridden method comes after the one that overrides it.
    if (Object.hasOwn(domain, method)) continue;
    uncalled.add(`${name}.${method}`);
    domain[method] = (...args) => {
      uncalled.delete(`${name}.${method}`);
      return value.apply(domain, args);
    };
  }
}

before(async () => {
  server = await Server.start();
  ours = new SpanhouseStore({ id: 'ours', url: server.url });
  theirs = new LibSQLStore({ id: 'theirs', url: `file:${server.dir}/libsql.db` });
  for (const [name, domain] of Object.entries(ours.stores)) if (domain) watchMethods(name, domain);
  await Promise.all([ours.init(), theirs.init()]);
});
after(() => server.stop());

describe('the same calls on both stores', () => {
  for (const [name, script] of Object.entries(SCRIPTS)) {
    test(name, async t => {
      const [actual, expected] = [
        await transcribe(script, ours.stores),
        await transcribe(script, theirs.stores),
      ];
      assert.deepEqual([...actual.keys()], [...expected.keys()]);
      const wrong = { actual: {}, expected: {} };
      for (const [step, answer] of actual) {
        const difference = DIFFERENCES[`${name}: ${step}`];
        const wanted = difference ? difference.ours : expected.get(step);
        if (!isDeepStrictEqual(answer, wanted)) [wrong.actual[step], wrong.expected[step]] = [answer, wanted];
        if (!isDeepStrictEqual(answer, expected.get(step))) unseen.delete(`${name}: ${step}`);
      }
      assert.deepEqual(wrong.actual, wrong.expected);
      t.diagnostic(`${actual.size} answers compared`);
    });
  }

  test('every listed difference is real', () => assert.deepEqual([...unseen], []));

  test('every method was called', async () => {
    await ours.close();
    const isLeft = name => !name.startsWith('observability.') || !TESTED_ELSEWHERE.has(name.split('.')[1]);
    assert.deepEqual([...uncalled].filter(isLeft), NEVER_CALLED_BY_MASTRA);
  });
});

test('no domain or method of Mastra is lacking, but for the listed ones', () => {
  const lacking = [];
  for (const [name, reference] of Object.entries(new core.InMemoryStore().stores)) {
    const [domain, rival] = [ours.stores[name], theirs.stores[name]];
    if (!domain) {
      lacking.push(name);
      continue;
    }
    const implemented = new Map(ownMethods(domain));
    for (const [method] of ownMethods(rival)) {
      if (method in reference && !INHERITED.includes(method) && !implemented.has(method))
        lacking.push(`${name}.${method}`);
    }
  }
  assert.deepEqual(lacking.sort(), LACKING.toSorted());
});

test('no method of the observability domain is left as the one that refuses', () => {
  const { observability } = ours.stores;
  const base = Object.entries(Object.getOwnPropertyDescriptors(core.ObservabilityStorage.prototype));
  const refusing = base.filter(([, { value }]) => /_NOT_IMPLEMENTED/.test(value)).map(([name]) => name);
  assert.ok(refusing.includes('queryTraces'));
  const implemented = new Map(ownMethods(observability));
  const left = refusing.filter(name => !implemented.has(name) && !FORWARDED.includes(name));
  assert.deepEqual(left, []);
});
