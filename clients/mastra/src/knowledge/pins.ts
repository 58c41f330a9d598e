/** Pins: pages, or lists of the pages under them, that the runs of some scopes are always given. */

import {
  createKnowledgeUlid,
  type KnowledgeListedPin,
  type KnowledgePin,
  type KnowledgePinKind,
  knowledgePinDepth,
} from '@mastra/core/storage';
import { given, keyOf } from '../documents.js';
import type { Change } from './change.js';
import { Reach } from './reach.js';
import { type Listing, narrowing, pageOf, scan } from './scan.js';
import { BY_AGE, type Input, type Output, type Tables } from './tables.js';

const KINDS: KnowledgePinKind[] = ['page', 'list'];

async function pinOf(change: Change, pageId: string, kind: KnowledgePinKind): Promise<KnowledgePin | null> {
  const pin = await change.tables.pins.get(keyOf(pageId, kind));
  return pin?.deletedAt ? null : pin;
}

function drop(change: Change, pin: KnowledgePin): void {
  change.savePin({ ...pin, deletedAt: change.now });
}

export async function dropPins(change: Change, pageId: string): Promise<void> {
  for (const kind of KINDS) {
    const pin = await pinOf(change, pageId, kind);
    if (pin) drop(change, pin);
  }
}

/** A pin that the other page has already gets the audience. */
export async function movePins(change: Change, fromId: string, pageId: string): Promise<void> {
  for (const kind of KINDS) {
    const pin = await pinOf(change, fromId, kind);
    if (!pin) continue;
    drop(change, pin);
    const kept = (await pinOf(change, pageId, kind)) ?? pin;
    const audience = [...new Set([...kept.audience, ...pin.audience])];
    change.savePin({ ...kept, pageId, audience, updatedAt: change.now });
  }
}

export async function addPinAudience(
  change: Change,
  input: Input<'addPinAudience'>,
): Output<'addPinAudience'> {
  const { pageId, kind = 'page', createdBy } = input;
  const [page, depth] = [await change.livePage(pageId), knowledgePinDepth(kind, input.depth)];
  const old = await pinOf(change, pageId, kind);
  const audience = [...new Set([...(old?.audience ?? []), ...input.audience])];
  if (old && old.audience.length === audience.length && old.depth === depth) return old;
  change.log('pin-added', page, { author: createdBy });
  const pin = old ?? { id: createKnowledgeUlid(), pageId, kind, createdBy, createdAt: change.now };
  return change.savePin({ ...pin, depth, audience, updatedAt: change.now });
}

export async function removePinAudience(
  change: Change,
  input: Input<'removePinAudience'>,
): Output<'removePinAudience'> {
  const pin = await pinOf(change, input.pageId, input.kind ?? 'page');
  if (!pin) return null;
  const removed = new Set(input.audience);
  const audience = pin.audience.filter(address => !removed.has(address));
  if (audience.length === pin.audience.length) return pin;
  change.log('pin-removed', await change.livePage(pin.pageId), { author: input.removedBy });
  if (audience.length > 0) return change.savePin({ ...pin, audience, updatedAt: change.now });
  drop(change, pin);
  return null;
}

export async function listPins(tables: Tables, input: Input<'listPins'>): Output<'listPins'> {
  const [reach, { pageIds, excludePageIds, withBody }] = [new Reach(tables, input.read), input];
  const audience = input.audience === 'all' ? undefined : input.audience;
  const where = {
    ...given({ kind: input.kind }),
    ...narrowing('audience', 'hasAny', audience),
    ...narrowing('pageId', 'in', pageIds),
    deletedAt: null,
  };
  const isWanted = (pin: KnowledgePin): boolean =>
    (audience?.some(address => pin.audience.includes(address)) ?? true) &&
    (pageIds?.includes(pin.pageId) ?? true) &&
    !(pin.kind === 'page' && excludePageIds?.includes(pin.pageId));

  async function select(batch: KnowledgePin[]): Promise<KnowledgeListedPin[]> {
    const pins = batch.filter(isWanted);
    const pages = await reach.livePagesById(pins.map(pin => pin.pageId));
    return pins.flatMap(pin => {
      const page = pages.get(pin.pageId);
      if (!page || (withBody && pin.kind === 'page' && !page.body?.trim())) return [];
      return { ...pin, pageName: page.name };
    });
  }

  const listing: Listing<KnowledgePin> = { where, order: BY_AGE, direction: 'DESC' };
  const { found: pins, ...next } = await pageOf(tables.pins, listing, input, select);
  if (!input.count) return { pins, ...next };
  if (input.cursor === undefined && !next.nextCursor) return { pins, total: pins.length };
  let total = 0;
  for await (const batch of scan(tables.pins, listing)) total += (await select(batch)).length;
  return { pins, ...next, total };
}
