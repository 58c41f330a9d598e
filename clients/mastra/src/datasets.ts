import {
  type AddDatasetItemInput,
  type BatchDeleteItemsInput,
  type BatchInsertItemsInput,
  type CreateDatasetInput,
  type DatasetItem,
  type DatasetItemRow,
  type DatasetRecord,
  DatasetsStorage,
  type DatasetVersion,
  type DeleteDatasetItemInput,
  type ListDatasetItemsInput,
  type ListDatasetItemsOutput,
  type ListDatasetsInput,
  type ListDatasetsOutput,
  type ListDatasetVersionsInput,
  type ListDatasetVersionsOutput,
  type PurgeDatasetItemInput,
  type UpdateDatasetInput,
  type UpdateDatasetItemInput,
} from '@mastra/core/storage';
import { Connection, type SpanhouseOptions } from './connection.js';
import { invalid } from './errors.js';
import { type Argument, pageQuery, path, reader, tenancy, type Wire } from './wire.js';

const readDataset = reader<DatasetRecord>({
  optional: [
    'description',
    'metadata',
    'inputSchema',
    'groundTruthSchema',
    'requestContextSchema',
    'tags',
    'targetType',
    'targetIds',
    'scorerIds',
  ],
});
const readRow = reader<DatasetItemRow>({ optional: ['unmockedToolPolicy', 'scorerIds'] });
const readVersion = reader<DatasetVersion>({});

function readItem({ validTo: _validTo, isDeleted: _isDeleted, ...item }: Wire): DatasetItem {
  return readRow(item);
}

/** Versioned test cases. Mastra's base class checks items against the dataset's schemas. */
export class SpanhouseDatasets extends DatasetsStorage {
  readonly #api: Connection;

  constructor(options: SpanhouseOptions) {
    super();
    this.#api = new Connection(options);
  }

  async close(): Promise<void> {
    this.#api.close();
  }

  override dangerouslyClearAll(): Promise<void> {
    return this.#api.write('DELETE', '/state/domains/datasets');
  }

  override async createDataset(body: CreateDatasetInput): Promise<DatasetRecord> {
    if (body.id !== undefined) this.validateCallerDefinedDatasetId(body.id);
    return readDataset(await this.#api.call('POST', '/datasets', { body }));
  }

  override getDatasetById({
    id,
    filters,
  }: Argument<DatasetsStorage['getDatasetById']>): Promise<DatasetRecord | null> {
    return this.#api.find(path`/datasets/${id}`, readDataset, tenancy(filters));
  }

  protected override async _doUpdateDataset({
    id,
    filters,
    ...body
  }: UpdateDatasetInput): Promise<DatasetRecord> {
    return readDataset(
      await this.#api.call('PATCH', path`/datasets/${id}`, { body, query: tenancy(filters) }),
    );
  }

  override deleteDataset({ id, filters }: Argument<DatasetsStorage['deleteDataset']>): Promise<void> {
    return this.#api.writeIfFound('DELETE', path`/datasets/${id}`, { query: tenancy(filters) });
  }

  override listDatasets({
    pagination,
    orderBy,
    filters = {},
  }: ListDatasetsInput): Promise<ListDatasetsOutput> {
    const { datasetIds, targetIds: targetId, targetType, candidateKey, candidateId, name } = filters;
    // An empty list must match nothing, and no dataset has the empty id.
    const id = datasetIds?.length === 0 ? '' : datasetIds;
    const query = {
      ...pageQuery(pagination, orderBy),
      ...tenancy(filters),
      id,
      targetId,
      targetType,
      candidateKey,
      candidateId,
      name,
    };
    return this.#api.list('/datasets', 'datasets', readDataset, query);
  }

  protected override async _doAddItem({
    datasetId,
    filters,
    ...item
  }: AddDatasetItemInput): Promise<DatasetItem> {
    const [added] = await this._doBatchInsertItems({ datasetId, filters, items: [item] });
    return added as DatasetItem;
  }

  protected override async _doBatchInsertItems({
    datasetId,
    items,
    filters,
  }: BatchInsertItemsInput): Promise<DatasetItem[]> {
    const request = { body: { items }, query: tenancy(filters) };
    const added = await this.#api.call<{ items: Wire[] }>(
      'POST',
      path`/datasets/${datasetId}/items`,
      request,
    );
    return added.items.map(readItem);
  }

  protected override async _doUpdateItem({
    id,
    datasetId,
    filters,
    ...body
  }: UpdateDatasetItemInput): Promise<DatasetItem> {
    const request = { body, query: tenancy(filters) };
    return readItem(await this.#api.call('PATCH', path`/datasets/${datasetId}/items/${id}`, request));
  }

  protected override async _doDeleteItem({ id, datasetId, filters }: DeleteDatasetItemInput): Promise<void> {
    const item = await this.getItemById({ id });
    if (item && item.datasetId !== datasetId)
      throw invalid(`Item ${id} does not belong to dataset ${datasetId}`);
    return this.#api.writeIfFound('DELETE', path`/datasets/${datasetId}/items/${id}`, {
      query: tenancy(filters),
    });
  }

  protected override async _doBatchDeleteItems({
    datasetId,
    itemIds,
    filters,
  }: BatchDeleteItemsInput): Promise<void> {
    if (itemIds.length === 0) return;
    await this.#api.write('DELETE', path`/datasets/${datasetId}/items`, {
      body: { id: itemIds },
      query: tenancy(filters),
    });
  }

  protected override _doPurgeItem({ id, datasetId, filters }: PurgeDatasetItemInput): Promise<void> {
    return this.#api.writeIfFound('POST', path`/datasets/${datasetId}/items/${id}/purge`, {
      query: tenancy(filters),
    });
  }

  override listItems(args: ListDatasetItemsInput): Promise<ListDatasetItemsOutput> {
    const { datasetId, version, search, pagination, orderBy, filters } = args;
    const query = {
      ...pageQuery(pagination, orderBy),
      ...tenancy(filters),
      version,
      search: search || undefined,
    };
    return this.#api.list(path`/datasets/${datasetId}/items`, 'items', readItem, query);
  }

  override getItemById({
    id,
    datasetVersion,
  }: Argument<DatasetsStorage['getItemById']>): Promise<DatasetItem | null> {
    return this.#api.find(path`/dataset-items/${id}`, readItem, { version: datasetVersion });
  }

  override async getItemsByVersion({
    datasetId,
    version,
  }: Argument<DatasetsStorage['getItemsByVersion']>): Promise<DatasetItem[]> {
    return (await this.listItems({ datasetId, version, pagination: { page: 0, perPage: false } })).items;
  }

  override async getItemHistory(itemId: string): Promise<DatasetItemRow[]> {
    const readHistory = ({ items }: Wire): DatasetItemRow[] => (items as Wire[]).map(readRow);
    return (await this.#api.find(path`/dataset-items/${itemId}/history`, readHistory)) ?? [];
  }

  override async createDatasetVersion(datasetId: string, version: number): Promise<DatasetVersion> {
    return readVersion(
      await this.#api.call('POST', path`/datasets/${datasetId}/versions`, { body: { version } }),
    );
  }

  override listDatasetVersions({
    datasetId,
    pagination,
  }: ListDatasetVersionsInput): Promise<ListDatasetVersionsOutput> {
    return this.#api.list(
      path`/datasets/${datasetId}/versions`,
      'versions',
      readVersion,
      pageQuery(pagination),
    );
  }
}
