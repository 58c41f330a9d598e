import { ALL } from './transcript.mjs';

const score = fields => ({
  scorerId: 'tone',
  runId: 'run',
  score: 0.1 + 0.2,
  source: 'LIVE',
  scorer: { id: 'tone' },
  entity: { id: 'agent' },
  entityId: 'agent',
  entityType: 'AGENT',
  input: { text: 'Hi' },
  output: ['Hello'],
  ...fields,
});

/** Leaves the type of a time to a step of its own. */
const timed = score => ({
  ...score,
  createdAt: new Date(score.createdAt),
  updatedAt: new Date(score.updatedAt),
});

export async function scores({ scores }, see, refuse) {
  const details = {
    reason: 'kind',
    traceId: 'trace',
    spanId: 'span',
    threadId: 't',
    resourceId: 'ada',
    metadata: { a: 1 },
    requestContext: { b: 2 },
    additionalContext: { c: 3 },
    analyzeStepResult: { d: 4 },
    analyzePrompt: 'Judge it',
    organizationId: 'org',
    projectId: 'p',
  };
  const first = await see('save', scores.saveScore(score(details)));
  await see(
    'save a zero',
    scores.saveScore(score({ score: 0, source: 'TEST', runId: 'other', entityId: 'flow' })),
  );
  const named = await see('save with an id', scores.saveScore(score({ id: 'named', scorerId: 'length' })));
  const again = await see(
    'save an id again',
    scores.saveScore(score({ id: 'named', scorerId: 'length', score: 1 })),
  );
  await see('a replaced score keeps its time', +again.score.createdAt === +named.score.createdAt);
  await refuse('save without a score', scores.saveScore(score({ score: undefined })));
  await refuse('save what is not a number', scores.saveScore(score({ score: Number.NaN })));
  await see('get', scores.getScoreById({ id: first.score.id }), timed);
  await see('time of a stored score', scores.getScoreById({ id: 'named' }), score => score.createdAt);
  await see('get none', scores.getScoreById({ id: 'none' }));

  for (const [method, args] of [
    ['listScoresByScorerId', { scorerId: 'tone' }],
    ['listScoresByScorerId', { scorerId: 'tone', source: 'TEST' }],
    ['listScoresByScorerId', { scorerId: 'tone', entityId: 'agent', entityType: 'AGENT' }],
    ['listScoresByScorerId', { scorerId: 'tone', filters: { organizationId: 'org' } }],
    ['listScoresByScorerId', { scorerId: 'none' }],
    ['listScoresByRunId', { runId: 'run', pagination: { page: 0, perPage: 1 } }],
    ['listScoresByRunId', { runId: 'run', pagination: { page: 1, perPage: 1 } }],
    ['listScoresByEntityId', { entityId: 'agent', entityType: 'AGENT' }],
    ['listScoresByEntityId', { entityId: 'agent', entityType: 'WORKFLOW' }],
    ['listScoresBySpan', { traceId: 'trace', spanId: 'span' }],
    ['listScoresBySpan', { traceId: 'trace', spanId: 'span', filters: { projectId: 'other' } }],
  ]) {
    await see(`${method} ${JSON.stringify(args)}`, scores[method]({ pagination: ALL, ...args }), list => ({
      ...list,
      scores: list.scores.map(timed),
    }));
  }
  await see('prune young ones', scores.prune({ scorers: { maxAge: '1h' } }));
  await see('prune the oldest', scores.prune({ scorers: { maxAge: 0 } }, { maxRows: 1 }));
  await see('get a pruned one', scores.getScoreById({ id: first.score.id }));
  await see('prune the rest', scores.prune({ scorers: { maxAge: 0, batchSize: 1 } }));
  await scores.saveScore(score({ id: 'named' }));
  await see('clear', scores.dangerouslyClearAll());
  await see('get after clear', scores.getScoreById({ id: 'named' }));
}
