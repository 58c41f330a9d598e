/** Datasets with the whole history of their items, and experiments. */

import type { DatasetItemRow, DatasetRecord, DatasetsStorage } from '@mastra/core/storage';
import { path } from '../wire.js';
import { requests, type Target } from './target.js';
import { each, inOrder, nested, oldestFirst, pages, type Walk, type Walker } from './walk.js';

async function saveHistory(to: Target, dataset: DatasetRecord, rows: DatasetItemRow[]): Promise<void> {
  for (const items of requests(rows))
    await to.put(path`/datasets/${dataset.id}/import`, { ...dataset, items });
  // The purge keeps later updates and results from bringing the content back.
  const purged = new Map(
    rows.flatMap(({ id, metadata }) => (metadata?.__purged === true ? [[id, metadata.purgedAt]] : [])),
  );
  for (const [id, purgedAt] of purged) {
    await to.api.write('POST', path`/datasets/${dataset.id}/items/${id}/purge`, { query: { purgedAt } });
  }
}

/**
 * Only the lists of old versions name the items that were deleted. A version is listed only if it
 * has more items than the histories so far explain, so most cost one count.
 */
async function walkItems(store: DatasetsStorage, walk: Walk, dataset: DatasetRecord): Promise<void> {
  const [seen, growth] = [new Set<string>(), new Map<number, number>()];
  const grow = (version: number, by: number): unknown => growth.set(version, (growth.get(version) ?? 0) + by);
  const listOf = (version?: number) =>
    nested('items', pagination => store.listItems({ datasetId: dataset.id, version, pagination }));

  async function walkVersion(version?: number): Promise<void> {
    for await (const listed of pages(walk, 'items', listOf(version))) {
      const ids = listed.map(item => item.id).filter(id => !seen.has(id));
      const rows: DatasetItemRow[] = [];
      await each(ids, async id => {
        seen.add(id);
        rows.push(...(await store.getItemHistory(id)).filter(row => row.datasetId === dataset.id));
      });
      for (const { datasetVersion, validTo } of rows.filter(row => !row.isDeleted)) {
        grow(datasetVersion, 1);
        if (validTo != null) grow(validTo, -1);
      }
      await walk.take('itemVersions', rows.length, to => saveHistory(to, dataset, rows));
      await walk.take('items', ids.length);
    }
  }

  await walkVersion();
  for (let [version, explained] = [0, 0]; version < dataset.version; version++) {
    const [, total] = await listOf(version)({ page: 0, perPage: 1 });
    if (total > explained + (growth.get(version) ?? 0)) await walkVersion(version);
    explained += growth.get(version) ?? 0;
  }
}

export const datasets: Walker<'datasets'> = async (store, walk) => {
  for await (const found of oldestFirst(
    walk,
    'datasets',
    nested('datasets', pagination => store.listDatasets({ pagination })),
  )) {
    for (const dataset of found) {
      const route = path`/datasets/${dataset.id}/import`;
      await walk.take('datasets', 1, to => to.put(route, dataset));
      await walkItems(store, walk, dataset);
      const list = nested('versions', pagination =>
        store.listDatasetVersions({ datasetId: dataset.id, pagination }),
      );
      for await (const versions of pages(walk, 'versions', list)) {
        await walk.take('versions', versions.length, to => to.put(route, { ...dataset, versions }));
      }
    }
  }
};

export const experiments: Walker<'experiments'> = async (store, walk) => {
  const list = nested('experiments', pagination => store.listExperiments({ pagination }));
  for await (const found of oldestFirst(walk, 'experiments', list)) {
    await inOrder(found, async experiment => {
      const [route, experimentId] = [path`/experiments/${experiment.id}/import`, experiment.id];
      await walk.take('experiments', 1, to => to.put(route, experiment));
      const ofIt = nested('results', pagination => store.listExperimentResults({ experimentId, pagination }));
      for await (const listed of pages(walk, 'results', ofIt)) {
        await walk.take('results', listed.length, async to => {
          for (const results of requests(listed)) await to.put(route, { ...experiment, results });
        });
      }
    });
  }
};
