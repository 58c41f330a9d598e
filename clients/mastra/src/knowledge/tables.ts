/** The collections of knowledge, and how its records become documents. */

import {
  canonicalKnowledgeName,
  type KnowledgeNote,
  type KnowledgePage,
  type KnowledgePageActivityEvent,
  type KnowledgePageBodyLink,
  type KnowledgePageStore,
  type KnowledgePin,
} from '@mastra/core/storage';
import { type Collection, type Documents, keyOf, type Other } from '../documents.js';
import { invalid } from '../errors.js';
import { reader, type Wire } from '../wire.js';
import { type Order, scanAmong } from './scan.js';

/** The argument and the result of one of Mastra's methods. */
export type Input<Name extends keyof KnowledgePageStore> = Parameters<KnowledgePageStore[Name]>[0];
export type Output<Name extends keyof KnowledgePageStore> = ReturnType<KnowledgePageStore[Name]>;

/** A transaction cannot delete, so a pin that is gone stays with this mark. */
export type StoredPin = KnowledgePin & { deletedAt?: Date };

/** The links in one page's body. */
export interface BodyLinks {
  pageId: string;
  links: KnowledgePageBodyLink[];
}

/** The server compares text of up to 2,048 bytes, and the key of an order has two parts. */
const MAX_COMPARED_BYTES = 1000;
const COMPARED = ['id', 'key', 'position', 'address', 'declaration'];
/** How many characters of a name, of up to four bytes each, are compared. */
const INDEXED_LENGTH = MAX_COMPARED_BYTES / 4;
/** Up to here reads by key, which the server answers from its cache, beat one query. */
const FEW = 8;

export function indexed(text: string): string {
  return [...text.slice(0, 2 * INDEXED_LENGTH)].slice(0, INDEXED_LENGTH).join('').toWellFormed();
}

/** The server orders by one member, so each order is a member that ends in the id. */
function orderBy<T extends { id: string }>(member: string, first: (record: T) => string): Order<T> {
  return { member, keyOf: record => `${first(record)}\x01${record.id}` };
}

export const BY_POSITION = orderBy<KnowledgePage>('byPosition', page => page.position);
export const BY_NAME = orderBy<KnowledgePage>('byName', page => indexed(page.name));
export const BY_AGE = orderBy<{ id: string; createdAt: Date }>('byAge', it => it.createdAt.toISOString());

const readFields = reader({ dates: ['deletedAt', 'when'] });

function read<T>({ byPosition, byName, byAge, canonicalName, ...record }: Wire): T {
  return readFields(record) as T;
}

/** ClickHouse cannot search a document that has a lone surrogate anywhere. */
function searchable(name: string, value: unknown): unknown {
  if (typeof value !== 'string') return value;
  if (COMPARED.includes(name) && Buffer.byteLength(value) > MAX_COMPARED_BYTES) {
    throw invalid(`In knowledge, ${name} must be at most ${MAX_COMPARED_BYTES} bytes long`);
  }
  return value.toWellFormed();
}

function documentOf(collection: string, id: string, record: object): Other {
  return { collection, id, data: JSON.parse(JSON.stringify(record, searchable)) };
}

export function pageDocument(page: KnowledgePage): Other {
  return documentOf('knowledgePages', page.id, {
    ...page,
    canonicalName: indexed(canonicalKnowledgeName(page.name)),
    byPosition: BY_POSITION.keyOf(page),
    byName: BY_NAME.keyOf(page),
    byAge: BY_AGE.keyOf(page),
  });
}

export function noteDocument(note: KnowledgeNote): Other {
  return documentOf('knowledgeNotes', note.id, { ...note, byAge: BY_AGE.keyOf(note) });
}

export function pinDocument(pin: StoredPin): Other {
  return documentOf('knowledgePins', keyOf(pin.pageId, pin.kind), { ...pin, byAge: BY_AGE.keyOf(pin) });
}

export function eventDocument(event: KnowledgePageActivityEvent): Other {
  return documentOf('knowledgeActivity', event.id, event);
}

export function linksDocument({ pageId, links }: BodyLinks): Other {
  return documentOf('knowledgeLinks', pageId, {
    pageId,
    links: links.map(({ ref, toPageId, count }) => ({ ref, toPageId, count })),
    toPageIds: links.flatMap(link => link.toPageId ?? []),
    unresolvedRefs: links.flatMap(link => (link.toPageId ? [] : link.ref)),
  });
}

export class Tables {
  readonly pages: Collection<KnowledgePage>;
  readonly notes: Collection<KnowledgeNote>;
  readonly pins: Collection<StoredPin>;
  readonly links: Collection<BodyLinks>;
  readonly activity: Collection<KnowledgePageActivityEvent>;
  readonly revisions: Collection<{ number: number }>;

  constructor(documents: Documents) {
    this.pages = documents.collection('knowledgePages', read<KnowledgePage>);
    this.notes = documents.collection('knowledgeNotes', read<KnowledgeNote>);
    this.pins = documents.collection('knowledgePins', read<StoredPin>);
    this.links = documents.collection('knowledgeLinks', read<BodyLinks>);
    this.activity = documents.collection('knowledgeActivity', read<KnowledgePageActivityEvent>);
    this.revisions = documents.collection('knowledgeRevisions', read<{ number: number }>);
  }
}

/** Those that exist. */
export async function byId<T extends { id: string }>(
  collection: Collection<T>,
  ids: string[],
): Promise<Map<string, T>> {
  const distinct = [...new Set(ids)];
  const found =
    distinct.length <= FEW
      ? await Promise.all(distinct.map(id => collection.get(id)))
      : await collection.getMany(distinct);
  return new Map(found.flatMap(record => (record ? [[record.id, record]] : [])));
}

/** How many of the records that `select` lets pass have each of `ids` as their `member`. */
export async function countBy<T extends { id: string }>(
  collection: Collection<T>,
  { member, ids, where }: { member: keyof T & string; ids: string[]; where: Wire },
  select: (records: T[]) => Promise<T[]>,
): Promise<Record<string, number>> {
  const counts = new Map<unknown, number>(ids.map(id => [id, 0]));
  for await (const batch of scanAmong(collection, ids, some => ({ ...where, [member]: { in: some } }))) {
    for (const { [member]: id } of await select(batch)) counts.set(id, (counts.get(id) ?? 0) + 1);
  }
  return Object.fromEntries(counts);
}
