/** Changes to pages, which keep their tree whole. */

import {
  assertKnowledgePageDescriptionWithinBound,
  createKnowledgeUlid,
  KnowledgeConflictError,
  KnowledgeMoveTooLargeError,
  type KnowledgePage,
  KnowledgePageDepthError,
  KnowledgePageHasChildrenError,
  KnowledgePageKeyConflictError,
  MAX_KNOWLEDGE_MOVE_PAGES,
  MAX_KNOWLEDGE_PAGE_DEPTH,
} from '@mastra/core/storage';
import type { Where } from '../documents.js';
import { invalid } from '../errors.js';
import { type Change, MAX_CHANGED, tooLarge } from './change.js';
import { moveNotes } from './notes.js';
import { dropPins, movePins } from './pins.js';
import { collect, scanAmong } from './scan.js';
import type { Input } from './tables.js';

/** The ids from `page` up to its scope, without that. Their number is the page's depth. */
function pathOf(change: Change, page: KnowledgePage): Promise<string[]> {
  return change.lineage(page, ({ isScope }) => !isScope);
}

function checkVersion(page: KnowledgePage, version: number): void {
  if (page.version !== version) throw new KnowledgeConflictError(page.id);
}

async function ordinaryPage(change: Change, id: string, verb: string): Promise<KnowledgePage> {
  const page = await change.livePage(id);
  if (page.isScope) throw invalid(`Cannot ${verb} ${id}: it is a scope page`);
  return page;
}

/** No stored page under `parentId` may have the key of one of `pages`, unless that one is leaving. */
async function checkKeys(
  change: Change,
  pages: KnowledgePage[],
  parentId: string,
  leavingId: string,
): Promise<void> {
  const keys = pages.flatMap(page => page.key ?? []);
  const taken = (some: string[]): Where => ({ parentId, key: { in: some }, deletedAt: null });
  const holders = await collect(scanAmong(change.tables.pages, keys, taken));
  const clash = holders.find(holder => holder.id !== leavingId);
  if (clash?.key) throw new KnowledgePageKeyConflictError(clash.key, parentId);
}

export async function createPage(change: Change, input: Input<'createPage'>): Promise<KnowledgePage> {
  const { id = createKnowledgeUlid(), parentId, key, name, body } = input;
  assertKnowledgePageDescriptionWithinBound(input.description);
  const parent = await change.livePage(parentId);
  if ((await pathOf(change, parent)).length >= MAX_KNOWLEDGE_PAGE_DEPTH)
    throw new KnowledgePageDepthError(parentId);
  if (await change.page(id)) throw new KnowledgeConflictError(id);
  if (key !== undefined && !/^[^/#%]+$/.test(key)) {
    throw invalid(`Knowledge page key "${key}" must not be empty, and must not contain "/", "#" or "%"`);
  }
  if (key && (await change.lastPage({ parentId, key })))
    throw new KnowledgePageKeyConflictError(key, parentId);
  const place = {
    scopeId: parent.scopeId,
    parentId,
    position: input.position ?? (await change.nextPosition(parentId, false)),
  };
  const description = input.description || undefined;
  return change.addPage({ id, ...place, isScope: false, key, name, description, body }, input.provenance);
}

export async function updatePage(change: Change, input: Input<'updatePage'>): Promise<KnowledgePage> {
  assertKnowledgePageDescriptionWithinBound(input.description);
  const page = await change.livePage(input.id);
  checkVersion(page, input.expectedVersion);
  change.log('page-updated', page, input.provenance);
  return change.revisePage(page, {
    name: input.name ?? page.name,
    description: input.description === undefined ? page.description : input.description || undefined,
    body: input.body ?? page.body,
    updatedBy: input.provenance,
  });
}

/** The ordinary pages below `id`, the deleted ones too, level by level. */
async function levelsBelow(change: Change, id: string): Promise<KnowledgePage[][]> {
  const [levels, seen]: [KnowledgePage[][], Set<string>] = [[], new Set([id])];
  for (let parents = [id]; parents.length > 0; ) {
    const level: KnowledgePage[] = [];
    const under = (some: string[]): Where => ({ parentId: { in: some }, isScope: false });
    for await (const batch of scanAmong(change.tables.pages, parents, under)) {
      level.push(...batch.filter(page => !seen.has(page.id)));
      for (const page of batch) seen.add(page.id);
      if (seen.size > MAX_CHANGED) throw tooLarge();
    }
    levels.push(level);
    parents = level.map(page => page.id);
  }
  return levels;
}

/** Checks that `levels` fit under `parent`, and gives them its scope. Deleted pages do not count. */
async function carry(
  change: Change,
  id: string,
  levels: KnowledgePage[][],
  parent: KnowledgePage,
): Promise<void> {
  const path = await pathOf(change, parent);
  if (path.includes(id)) throw invalid(`Cannot put ${id} into its own subtree`);
  const live = levels.map(level => level.filter(page => !page.deletedAt));
  const count = live.flat().length;
  if (count > MAX_KNOWLEDGE_MOVE_PAGES) throw new KnowledgeMoveTooLargeError(id, count);
  const height = live.findLastIndex(level => level.length > 0) + 1;
  if (path.length + height > MAX_KNOWLEDGE_PAGE_DEPTH) throw new KnowledgePageDepthError(id);
  await checkKeys(change, live[0] ?? [], parent.id, id);
  for (const page of levels.flat()) {
    if (page.scopeId !== parent.scopeId) change.savePage({ ...page, scopeId: parent.scopeId });
  }
}

export async function movePage(change: Change, input: Input<'movePage'>): Promise<KnowledgePage> {
  const { id, parentId, provenance } = input;
  const page = await ordinaryPage(change, id, 'move');
  checkVersion(page, input.expectedVersion);
  const parent = await change.livePage(parentId);
  const position = input.position ?? (await change.nextPosition(parentId, false));
  await carry(change, id, [[page], ...(await levelsBelow(change, id))], parent);
  const moved = change.revisePage(page, {
    parentId,
    position,
    scopeId: parent.scopeId,
    updatedBy: provenance,
  });
  change.log('page-moved', moved, provenance);
  return moved;
}

export async function mergePages(change: Change, input: Input<'mergePages'>): Promise<KnowledgePage> {
  const source = await ordinaryPage(change, input.sourceId, 'merge');
  const target = await ordinaryPage(change, input.targetId, 'merge into');
  checkVersion(source, input.sourceVersion);
  const [{ scopeId }, { provenance }] = [target, input];
  const gone = { deletedAt: change.now, deletedBy: provenance.author, mergedInto: target.id };
  change.log(
    'page-merged',
    change.revisePage(source, { ...gone, scopeId, updatedBy: provenance }),
    provenance,
  );
  const levels = await levelsBelow(change, source.id);
  await carry(change, source.id, levels, target);
  for (const child of levels[0] ?? []) change.savePage({ ...child, scopeId, parentId: target.id });
  await moveNotes(change, source.id, target.id);
  await movePins(change, source.id, target.id);
  return target;
}

export async function deletePage(change: Change, input: Input<'deletePage'>): Promise<KnowledgePage> {
  const { id, deletedBy } = input;
  const page = await ordinaryPage(change, id, 'delete');
  checkVersion(page, input.expectedVersion);
  if (await change.lastPage({ parentId: id })) throw new KnowledgePageHasChildrenError(id);
  await dropPins(change, id);
  change.log('page-deleted', page, { author: deletedBy });
  return change.revisePage(page, { deletedAt: change.now, deletedBy, updatedBy: { author: deletedBy } });
}
