/** Notes: short statements on a page, which their stamps and mentions can hide. */

import {
  assertKnowledgeNoteTextWithinBound,
  createKnowledgeUlid,
  KnowledgeConflictError,
  type KnowledgeNote,
  KnowledgeNotFoundError,
  type KnowledgePageActivityAction,
  type KnowledgeProvenance,
} from '@mastra/core/storage';
import { invalid } from '../errors.js';
import type { Change } from './change.js';
import { Reach } from './reach.js';
import { BY_ID, compare, pageOf, scan } from './scan.js';
import { BY_AGE, countBy, type Input, type Output, type Tables } from './tables.js';

function distinct(ids: string[]): string[] {
  return [...new Set(ids)].sort(compare);
}

async function checkedStamps(change: Change, ids: string[]): Promise<string[]> {
  if (ids.length === 0) throw invalid('A note needs at least one stamp scope');
  for (const id of ids) {
    if (!(await change.page(id))?.isScope) throw invalid(`Note stamp ${id} is not a scope page`);
  }
  return distinct(ids);
}

export async function addNote(change: Change, input: Input<'addNote'>): Promise<KnowledgeNote> {
  const { id = createKnowledgeUlid(), pageId, text, when, provenance } = input;
  assertKnowledgeNoteTextWithinBound(text);
  const page = await change.livePage(pageId);
  const [stampScopeIds, mentions] = [
    await checkedStamps(change, input.stampScopeIds),
    distinct(input.mentions),
  ];
  for (const mention of mentions) await change.livePage(mention);
  if (await change.tables.notes.get(id)) throw new KnowledgeConflictError(id);
  change.log('note-added', page, provenance, id);
  const made = { version: 1, createdAt: change.now, updatedAt: change.now };
  return change.saveNote({ id, pageId, text, when, stampScopeIds, mentions, provenance, ...made });
}

async function noteThatIs(change: Change, id: string, state: 'live' | 'removed'): Promise<KnowledgeNote> {
  const note = await change.tables.notes.get(id);
  if (!note || (note.deletedAt ? 'removed' : 'live') !== state) throw new KnowledgeNotFoundError('note', id);
  return note;
}

async function revise(
  change: Change,
  note: KnowledgeNote,
  action: KnowledgePageActivityAction,
  by: KnowledgeProvenance,
): Promise<KnowledgeNote> {
  const page = await change.page(note.pageId);
  if (!page) throw new KnowledgeNotFoundError('page', note.pageId);
  change.log(action, page, by, note.id);
  return change.saveNote({ ...note, version: note.version + 1, updatedAt: change.now });
}

export async function restampNote(change: Change, input: Input<'restampNote'>): Promise<KnowledgeNote> {
  const note = await noteThatIs(change, input.id, 'live');
  if (note.version !== input.expectedVersion) throw new KnowledgeConflictError(note.id);
  const stampScopeIds = await checkedStamps(change, input.stampScopeIds);
  return revise(change, { ...note, stampScopeIds }, 'note-restamped', input.provenance);
}

export async function removeNote(change: Change, input: Input<'removeNote'>): Promise<KnowledgeNote> {
  const note = await noteThatIs(change, input.id, 'live');
  const removed = { ...note, deletedAt: change.now, deletedBy: input.deletedBy };
  return revise(change, removed, 'note-removed', input.provenance);
}

export async function restoreNote(change: Change, input: Input<'restoreNote'>): Promise<KnowledgeNote> {
  const { deletedAt, deletedBy, ...note } = await noteThatIs(change, input.id, 'removed');
  return revise(change, note, 'note-restored', input.provenance);
}

/** The notes on one page, and the mentions of it, go to another. */
export async function moveNotes(change: Change, fromId: string, toId: string): Promise<void> {
  const moved = (id: string): string => (id === fromId ? toId : id);
  for (const where of [{ pageId: fromId }, { mentions: { hasAny: [fromId] } }]) {
    for await (const batch of scan(change.tables.notes, { where, order: BY_ID })) {
      for (const note of batch) {
        change.saveNote({
          ...note,
          pageId: moved(note.pageId),
          mentions: distinct(note.mentions.map(moved)),
        });
      }
    }
  }
}

export async function getNote(
  tables: Tables,
  { id, read, includeDeleted }: Input<'getNote'>,
): Output<'getNote'> {
  const note = await tables.notes.get(id);
  if (!note || (note.deletedAt && !includeDeleted)) return null;
  return (await new Reach(tables, read).notes([note]))[0] ?? null;
}

export function countNotes(
  tables: Tables,
  { pageIds: ids, read }: Input<'countNotes'>,
): Output<'countNotes'> {
  const reach = new Reach(tables, read);
  return countBy(tables.notes, { member: 'pageId', ids, where: { deletedAt: null } }, batch =>
    reach.notes(batch),
  );
}

export async function listNotes(tables: Tables, input: Input<'listNotes'>): Output<'listNotes'> {
  const [reach, { pageId }] = [new Reach(tables, input.read), input];
  const where = input.includeDeleted ? { pageId } : { pageId, deletedAt: null };
  const { found, ...next } = await pageOf(tables.notes, { where, order: BY_AGE }, input, batch =>
    reach.notes(batch),
  );
  return { notes: found, ...next };
}

export async function listNotesMentioning(
  tables: Tables,
  input: Input<'listNotesMentioning'>,
): Output<'listNotesMentioning'> {
  const [reach, { pageId }] = [new Reach(tables, input.read), input];
  const where = { mentions: { hasAny: [pageId] }, deletedAt: null };
  const { found, ...next } = await pageOf(
    tables.notes,
    { where, order: BY_AGE, direction: 'DESC' },
    input,
    batch => reach.notes(batch.filter(note => note.pageId !== pageId)),
  );
  return { notes: found, ...next };
}
