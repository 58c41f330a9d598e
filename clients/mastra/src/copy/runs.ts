/** Workflow runs and definitions, and scores. */

import type { ScoresStorage } from '@mastra/core/storage';
import { invalid } from '../errors.js';
import { path } from '../wire.js';
import { editorEntities } from './editor.js';
import { each, flat, inOrder, nested, oldestFirst, type Walk, type Walker } from './walk.js';

export const workflows: Walker<'workflows'> = async (store, walk) => {
  // Snapshots can be large, so they are read one by one.
  const list = flat('runs', paging => store.listWorkflowRuns({ ...paging, summary: true }));
  for await (const runs of oldestFirst(walk, 'runs', list)) {
    const journaled = runs.filter(run => run.storageVersion === 2).length;
    if (journaled > 0)
      walk.leave('The journals of runs with storageVersion 2, which are copied as snapshots', journaled);
    await walk.take('runs', runs.length, to =>
      inOrder(runs, async ({ workflowName, runId }) => {
        const run = await store.getWorkflowRunById({ workflowName, runId });
        if (!run) throw invalid(`The source lists the run ${runId} of ${workflowName}, but does not give it`);
        const { createdAt, updatedAt, resourceId } = run;
        const snapshot = typeof run.snapshot === 'string' ? JSON.parse(run.snapshot) : run.snapshot;
        await to.stores.workflows.persistWorkflowSnapshot({
          workflowName,
          runId,
          resourceId,
          snapshot,
          createdAt,
          updatedAt,
        });
      }),
    );
  }
  walk.leave('Any leases and fences of runs, which end with the stopped app');
};

export const workflowDefinitions: Walker<'workflowDefinitions'> = async (store, walk) => {
  const { definitions } = await store.list();
  await walk.take('definitions', definitions.length, to =>
    each(definitions, definition => to.put(path`/workflow-definitions/${definition.id}/import`, definition)),
  );
};

/** Mastra's type demands a scorer, but without one the SQL stores list all scores. */
async function listsAllScores(store: ScoresStorage): Promise<boolean> {
  const pagination = { page: 0, perPage: 1 };
  const listed = await store
    .listScoresByScorerId({ scorerId: undefined as never, pagination })
    .catch(() => null);
  return Boolean(listed?.scores.length);
}

async function knownScorers(walk: Walk): Promise<Set<string>> {
  const ids = new Set(walk.known.scorerIds);
  for await (const stored of editorEntities(walk, 'scorerDefinitions', walk.source))
    for (const { id } of stored) ids.add(id);
  walk.leave(
    'Any scores of a scorer that is neither stored nor in known.scorerIds: the source listed none without a scorer',
  );
  return ids;
}

export const scores: Walker<'scores'> = async (store, walk) => {
  for (const scorerId of (await listsAllScores(store)) ? [undefined as never] : await knownScorers(walk)) {
    const list = nested('scores', pagination => store.listScoresByScorerId({ scorerId, pagination }));
    for await (const found of oldestFirst(walk, 'scores', list)) {
      await walk.take('scores', found.length, to =>
        inOrder(found, score => to.put(path`/scores/${score.id}`, score)),
      );
    }
  }
};
