// Reads all that fill.mjs wrote, without the copy's own ways of finding records.
import { USER } from '../app/app.mjs';
import { KINDS } from '../differential/editor.mjs';
import { ALL } from '../differential/transcript.mjs';

const pagination = ALL;
const sortedBy = (name, records) => records.toSorted((a, b) => a[name].localeCompare(b[name]));

/** As JSON, where an empty field counts as absent. Ids and times are compared exactly. */
const plain = value => JSON.parse(JSON.stringify(value ?? 'nothing', (_, member) => member ?? undefined));

export async function readAll(stores, { itemIds, pageIds }) {
  const answers = {};
  async function see(step, answer, view = it => it) {
    const found = view(await answer);
    answers[step] = plain(found);
    return found;
  }
  const each = (items, read) => Promise.all(items.map(read));

  const { memory, workflows, datasets, experiments, observability, knowledge } = stores;
  const { threads } = await see('threads', memory.listThreads(ALL));
  await each([...threads, { id: 'gone', resourceId: USER }], async ({ id, resourceId }) => {
    await see(`messages ${id}`, memory.listMessages({ threadId: id, ...ALL }), page => page.messages);
    await see(`observations ${id}`, memory.getObservationalMemoryHistory(id, resourceId, 100));
  });
  await see(
    'current observations',
    each(['garden', null], threadId => memory.getObservationalMemory(threadId, 'gardener')),
  );
  await see('observations of a resource', memory.getObservationalMemoryHistory(null, 'gardener', 100));
  await see(
    'resources',
    each([USER, 'threadless'], resourceId => memory.getResourceById({ resourceId })),
  );
  await see('runs', workflows.listWorkflowRuns());
  await see('definitions', stores.workflowDefinitions.list());
  await see('scores', stores.scores.listScoresByScorerId({ scorerId: 'non-empty', pagination }));

  const datasetId = 'greetings';
  await see('datasets', datasets.listDatasets({ pagination }));
  const { versions } = await see('versions', datasets.listDatasetVersions({ datasetId, pagination }));
  await each([{}, ...versions], ({ version }) =>
    see(`items ${version}`, datasets.listItems({ datasetId, version, pagination })),
  );
  await see(
    'histories',
    each(itemIds, id => datasets.getItemHistory(id)),
  );
  await see('search', datasets.listItems({ datasetId, search: 'THERE', pagination }));
  await each((await see('experiments', experiments.listExperiments({ pagination }))).experiments, ({ id }) =>
    see(`results ${id}`, experiments.listExperimentResults({ experimentId: id, pagination }), page =>
      sortedBy('id', page.results),
    ),
  );

  const { spans: roots } = await observability.listTraces({ pagination: { page: 0, perPage: 100 } });
  await each(roots, ({ traceId }) =>
    // The server stamps a span with the time at which it arrives.
    see(`trace ${traceId}`, observability.getTrace({ traceId }), ({ spans }) =>
      sortedBy('spanId', spans).map(({ createdAt, updatedAt, ...span }) => span),
    ),
  );

  await each(KINDS, async ({ domain, parent }) => {
    await see(
      domain,
      each(['a', 'b'], id => stores[domain].getByIdResolved(id)),
    );
    await see(`${domain} versions`, stores[domain].listVersions({ [parent]: 'a' }));
  });
  await see('blob', stores.blobs.get('hash'));
  await see(
    'favorites',
    each(['ada', USER, 'stranger'], userId =>
      stores.favorites.listFavoritedIds({ userId, entityType: 'agent' }),
    ),
  );
  await see('schedules', stores.schedules.listSchedules());
  await see('triggers', stores.schedules.listTriggers('hourly'), triggers => sortedBy('id', triggers));
  await see('tasks', stores.backgroundTasks.listTasks({}));
  await see(
    'states',
    each(['task', 'own'], type => stores.threadState.getState({ threadId: 'thread/1', type })),
  );
  await see(
    'notifications',
    each(['thread/1', 'unborn'], threadId => stores.notifications.listNotifications({ threadId })),
  );
  await see(
    'installations',
    each(['slack', 'own'], platform => stores.channels.listInstallations(platform)),
  );
  await see(
    'configs',
    each(['slack', 'own'], platform => stores.channels.getConfig(platform)),
  );
  await see('sessions', stores.harness.listSessions());
  await see('connections', stores.toolProviderConnections.listConnectionsByAuthor({ authorId: 'ada' }));

  const read = 'all';
  await see(
    'pages',
    each(pageIds, id => knowledge.getPage({ id, read })),
  );
  await see('pages by name', knowledge.listPages({ read }));
  await see(
    'notes',
    each(pageIds, pageId => knowledge.listNotes({ pageId, read, includeDeleted: true })),
  );
  await see('links', knowledge.listPageLinks({ pageIds, read }));
  await see('links to nothing', knowledge.listPageBodyLinkSources({ refs: ['later'] }));
  await see('pins', knowledge.listPins({ audience: 'all', read }));
  await see('activity', knowledge.listPageActivity({ read }));
  return answers;
}
