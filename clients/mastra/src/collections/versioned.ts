/** What the editor's domains share: a thin entity, whose settings are in numbered versions. */

import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type {
  ListVersionsInputBase,
  StorageFavoriteEntityType,
  StorageListAgentsInput,
  VersionBase,
} from '@mastra/core/storage';
import type { SpanhouseOptions } from '../connection.js';
import { type Collection, Documents, given, type Other } from '../documents.js';
import { hasCode, invalid } from '../errors.js';
import { reader, toJson, type Wire } from '../wire.js';
import type { Favorite } from './favorites.js';

export interface Kind {
  /** As Mastra names one. The domain and its collection are the plural. */
  noun: string;
  /** The member by which a version names its entity. */
  parent: string;
  /** The entity's own fields, which lists can filter by. Any other is a setting. */
  fields: string[];
  /** The settings whose update makes a new version. Without these, only `createVersion` does. */
  revised?: string[];
  /** Of a list that names none. */
  listedStatus?: 'published';
  favoriteType?: StorageFavoriteEntityType;
}

type Entity = Wire & { id: string; activeVersionId?: string; metadata?: Wire };
type Version = Wire & VersionBase;
/** Mapping the members makes them concrete. */
type Concrete<Domain> = Domain & Pick<Domain, keyof Domain>;
type Listing = StorageListAgentsInput & Wire;

function pick(record: Wire, names: string[]): Wire {
  return given(Object.fromEntries(names.map(name => [name, record[name]])));
}

/** As they would be stored. */
function isSame(one: unknown, other: unknown): boolean {
  return isDeepStrictEqual(JSON.parse(toJson(one ?? null)), JSON.parse(toJson(other ?? null)));
}

function position(
  { page = 0, perPage }: ListVersionsInputBase | Listing,
  usual: number,
): { page: number; perPage: number | false } {
  const size = perPage ?? usual;
  if (page < 0 || Number(size) < 0) throw invalid('page and perPage must be >= 0');
  return { page, perPage: size };
}

/** A subclass of `Base`, which is one of Mastra's classes that extend `VersionedStorageDomain`. */
export function versioned<Domain>(
  Base: abstract new () => Domain,
  kind: Kind,
): new (
  options: SpanhouseOptions,
) => Concrete<Domain> & { close(): Promise<void> } {
  const { noun, parent, fields, revised, favoriteType } = kind;

  class Versioned extends (Base as unknown as new () => object) {
    readonly #documents: Documents;
    readonly #entities: Collection<Entity>;
    readonly #versions: Collection<Version>;

    constructor(options: SpanhouseOptions) {
      super();
      this.#documents = new Documents(options, `${noun}s`);
      this.#entities = this.#documents.collection(
        `${noun}s`,
        reader({ optional: ['activeVersionId', ...fields] }),
      );
      this.#versions = this.#documents.collection(`${noun}Versions`, reader({}));
    }

    async close(): Promise<void> {
      this.#documents.close();
    }

    dangerouslyClearAll(): Promise<void> {
      return this.#documents.clear();
    }

    async getById(id: string): Promise<Entity | null> {
      const entity = await this.#entities.get(id);
      return entity && this.#counted(entity);
    }

    async create(input: Record<string, Entity>): Promise<Entity> {
      const { id, ...sent } = input[noun] as Entity;
      const now = new Date();
      const entity: Entity = { id, status: 'draft', ...pick(sent, fields), createdAt: now, updatedAt: now };
      if (fields.includes('visibility') && entity.authorId) entity.visibility ??= 'private';
      const changedFields = Object.keys(sent).filter(name => !fields.includes(name));
      const first = {
        ...pick(sent, changedFields),
        versionNumber: 1,
        changedFields,
        changeMessage: 'Initial version',
      };
      if (!(await this.#entities.create(id, entity, [this.#newVersion(id, first)]))) {
        throw invalid(`${noun} ${id} already exists`);
      }
      return this.#counted(entity);
    }

    async update({ id, ...sent }: Entity): Promise<Entity> {
      const changes = pick(sent, ['status', 'activeVersionId', ...fields]);
      if (revised && 'activeVersionId' in changes) changes.status ??= 'published';
      const updated = await this.#entities.change(id, async (old, alsoSave) => {
        if (!old) throw invalid(`${noun} ${id} not found`);
        alsoSave.push(...(await this.#revision(id, pick(sent, revised ?? []))));
        const metadata = 'metadata' in changes && { metadata: { ...old.metadata, ...sent.metadata } };
        return { ...old, ...changes, ...metadata, updatedAt: new Date() };
      });
      return this.#counted(updated);
    }

    /** The next version, if `settings` change the latest. */
    async #revision(id: string, settings: Wire): Promise<Other[]> {
      if (Object.keys(settings).length === 0) return [];
      const latest = await this.getLatestVersion(id);
      if (!latest) throw invalid(`No versions found for ${noun} ${id}`);
      const changedFields = Object.keys(settings).filter(name => !isSame(settings[name], latest[name]));
      if (changedFields.length === 0) return [];
      const [versionNumber, changeMessage] = [
        latest.versionNumber + 1,
        `Updated ${changedFields.join(', ')}`,
      ];
      return [this.#newVersion(id, { ...latest, ...settings, versionNumber, changedFields, changeMessage })];
    }

    #newVersion(entityId: string, version: Wire): Other {
      const id = randomUUID();
      const data = { ...version, id, [parent]: entityId, createdAt: new Date() };
      return { collection: this.#versions.name, id, data };
    }

    async delete(id: string): Promise<void> {
      await this.deleteVersionsByParentId(id);
      await this.#entities.delete(id);
    }

    /** People write these by hand, so there are few enough to filter and page here. */
    async list(listing: Listing = {}): Promise<Wire> {
      const { page, perPage } = position(listing, 100);
      const { orderBy, status = kind.listedStatus, entityIds, pinFavoritedFor: userId } = listing;
      const where = {
        ...given({ status }),
        ...pick(
          listing,
          fields.filter(name => name !== 'metadata'),
        ),
      };
      const order = { orderBy: orderBy?.field ?? 'createdAt', direction: orderBy?.direction ?? 'DESC' };
      const [all, favorites] = await Promise.all([
        this.#entities.list({ where, ...order }),
        this.#favorites(),
      ]);
      const hasMetadata = await Promise.all(all.map(entity => this.#hasMetadata(entity, listing)));
      const found = all.filter(({ id }, index) => hasMetadata[index] && (entityIds?.includes(id) ?? true));

      const pinned = new Set(favorites.filter(it => it.userId === userId).map(it => it.entityId));
      const others = listing.favoritedOnly ? [] : found.filter(({ id }) => !pinned.has(id));
      const listed = [...found.filter(({ id }) => pinned.has(id)), ...others];
      const [start, end] = perPage === false ? [0, Infinity] : [page * perPage, (page + 1) * perPage];
      const entities = listed.slice(start, end).map(entity => withCount(entity, favorites));
      return { [`${noun}s`]: entities, total: listed.length, page, perPage, hasMore: end < listed.length };
    }

    async #hasMetadata(entity: Entity, { metadata, status }: Listing): Promise<boolean> {
      const wanted = Object.entries(metadata ?? {});
      if (wanted.length === 0) return true;
      let holder: Wire | null = entity;
      if (!fields.includes('metadata')) {
        const active = status === 'draft' ? undefined : entity.activeVersionId;
        holder = await (active ? this.getVersion(active) : this.getLatestVersion(entity.id));
      }
      const found = holder?.metadata as Wire | undefined;
      return wanted.every(([name, value]) => found?.[name] !== undefined && isSame(found[name], value));
    }

    async #favorites(entityId?: string): Promise<Favorite[]> {
      if (!favoriteType) return [];
      try {
        const favorites = this.#documents.collection('favorites', reader<Favorite>({}));
        return await favorites.list({ where: given({ entityType: favoriteType, entityId }) });
      } catch (error) {
        if (hasCode(error, 'domain-off')) return [];
        throw error;
      }
    }

    async #counted(entity: Entity): Promise<Entity> {
      return withCount(entity, await this.#favorites(entity.id));
    }

    /** It also writes the entity, as it is, so that two processes cannot take one number. */
    async createVersion(input: Omit<Version, 'createdAt'>): Promise<Version> {
      const version = { ...input, createdAt: new Date() } as Version;
      const entityId = version[parent] as string;
      const entity = await this.#entities.change(entityId, async (old, alsoSave) => {
        if (await this.getVersionByNumber(entityId, version.versionNumber)) {
          throw invalid(`Version number ${version.versionNumber} already exists for ${noun} ${entityId}`);
        }
        alsoSave.push({ collection: this.#versions.name, id: version.id, data: version });
        return old;
      });
      if (!entity) await this.#versions.save(version.id, version);
      return version;
    }

    getVersion(id: string): Promise<Version | null> {
      return this.#versions.get(id);
    }

    getVersions(ids: string[]): Promise<Version[]> {
      return this.#versions.getMany(ids);
    }

    getVersionByNumber(entityId: string, versionNumber: number): Promise<Version | null> {
      return this.#versions.first({ where: { [parent]: entityId, versionNumber } });
    }

    getLatestVersion(entityId: string): Promise<Version | null> {
      return this.#versions.first({
        where: { [parent]: entityId },
        orderBy: 'versionNumber',
        direction: 'DESC',
      });
    }

    async listVersions(listing: ListVersionsInputBase & Wire): Promise<Wire> {
      const { page, perPage } = position(listing, 20);
      const { field = 'versionNumber', direction = 'DESC' } = listing.orderBy ?? {};
      const search = { where: { [parent]: listing[parent] }, orderBy: field, direction };
      const { found, total } = await this.#versions.search(
        perPage === false ? search : { ...search, page, perPage },
      );
      return {
        versions: found,
        total,
        page,
        perPage,
        hasMore: perPage !== false && (page + 1) * perPage < total,
      };
    }

    async deleteVersion(id: string): Promise<void> {
      await this.#versions.delete(id);
    }

    async deleteVersionsByParentId(entityId: string): Promise<void> {
      await this.#versions.deleteWhere({ [parent]: entityId });
    }

    countVersions(entityId: string): Promise<number> {
      return this.#versions.count({ where: { [parent]: entityId } });
    }
  }

  function withCount(entity: Entity, favorites: Favorite[]): Entity {
    if (!favoriteType) return entity;
    return { ...entity, favoriteCount: favorites.filter(it => it.entityId === entity.id).length };
  }

  return Versioned as never;
}
