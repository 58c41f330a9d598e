import { FavoritesStorage, type FavoriteToggleResult, type StorageFavoriteKey } from '@mastra/core/storage';
import type { SpanhouseOptions } from '../connection.js';
import { type Collection, Documents, keyOf } from '../documents.js';
import { invalid } from '../errors.js';
import { type Argument, reader } from '../wire.js';

export type Favorite = StorageFavoriteKey & { createdAt: Date };

function idOf({ userId, entityType, entityId }: StorageFavoriteKey): string {
  return keyOf(userId, entityType, entityId);
}

/** Users' favorite agents and skills. An entity's count is made from these when it is read. */
export class SpanhouseFavorites extends FavoritesStorage {
  readonly #documents: Documents;
  readonly #favorites: Collection<Favorite>;

  constructor(options: SpanhouseOptions) {
    super();
    this.#documents = new Documents(options, 'favorites');
    this.#favorites = this.#documents.collection('favorites', reader({}));
  }

  override async init(): Promise<void> {}

  async close(): Promise<void> {
    this.#documents.close();
  }

  override dangerouslyClearAll(): Promise<void> {
    return this.#documents.clear();
  }

  override async favorite(key: StorageFavoriteKey): Promise<FavoriteToggleResult> {
    const { userId, entityType, entityId } = await this.#checked(key);
    await this.#favorites.create(idOf(key), { userId, entityType, entityId, createdAt: new Date() });
    return { favorited: true, favoriteCount: await this.#count(key) };
  }

  override async unfavorite(key: StorageFavoriteKey): Promise<FavoriteToggleResult> {
    await this.#favorites.delete(idOf(await this.#checked(key)));
    return { favorited: false, favoriteCount: await this.#count(key) };
  }

  async #checked(key: StorageFavoriteKey): Promise<StorageFavoriteKey> {
    const entities = this.#documents.collection(`${key.entityType}s`, data => data);
    if (await entities.get(key.entityId)) return key;
    throw invalid(`${key.entityType} ${key.entityId} not found`);
  }

  #count({ entityType, entityId }: StorageFavoriteKey): Promise<number> {
    return this.#favorites.count({ where: { entityType, entityId } });
  }

  override async isFavorited(key: StorageFavoriteKey): Promise<boolean> {
    return (await this.#favorites.get(idOf(key))) !== null;
  }

  override async isFavoritedBatch({
    entityIds,
    ...user
  }: Argument<FavoritesStorage['isFavoritedBatch']>): Promise<Set<string>> {
    const found = await this.#favorites.getMany(entityIds.map(entityId => idOf({ ...user, entityId })));
    return new Set(found.map(({ entityId }) => entityId));
  }

  override async listFavoritedIds({
    userId,
    entityType,
  }: Argument<FavoritesStorage['listFavoritedIds']>): Promise<string[]> {
    const found = await this.#favorites.list({
      where: { userId, entityType },
      orderBy: 'createdAt',
      direction: 'DESC',
    });
    return found.map(({ entityId }) => entityId);
  }

  override deleteFavoritesForEntity({
    entityType,
    entityId,
  }: Argument<FavoritesStorage['deleteFavoritesForEntity']>): Promise<number> {
    return this.#favorites.deleteWhere({ entityType, entityId });
  }
}
