/** Scopes: the pages that have an address, and decide who reads the pages below them. */

import {
  assertKnowledgePageDescriptionWithinBound,
  createKnowledgeUlid,
  type KnowledgePage,
  type KnowledgePageTemplateInput,
  type KnowledgeProvenance,
} from '@mastra/core/storage';
import { invalid } from '../errors.js';
import type { Change } from './change.js';
import { Reach } from './reach.js';
import { BY_ID, collect, compare, pageOf, scan, scanAmong, startingWith } from './scan.js';
import { BY_POSITION, countBy, type Input, type Output, type Tables } from './tables.js';
import { createPage } from './tree.js';

type Declared = Pick<Input<'materializeScope'>, 'address' | 'declaration' | 'name' | 'description'>;

async function ensureScope(
  change: Change,
  { address, declaration, name, description }: Declared,
  parentId: string | null,
  by: KnowledgeProvenance,
): Promise<{ scope: KnowledgePage; created: boolean }> {
  assertKnowledgePageDescriptionWithinBound(description);
  const known = await change.lastPage({ address });
  if (known) return { scope: known, created: false };
  if (parentId !== null) await change.livePage(parentId);
  const [id, position] = [createKnowledgeUlid(), await change.nextPosition(parentId, true)];
  const fields = {
    id,
    scopeId: id,
    parentId,
    isScope: true,
    address,
    declaration,
    position,
    name,
    description,
  };
  return { scope: change.addPage(fields, by), created: true };
}

async function linked(change: Change, scope: KnowledgePage, parentId: string): Promise<KnowledgePage> {
  const above = await change.lineage(await change.livePage(parentId), () => true);
  if (above.includes(scope.id))
    throw invalid(`Scope ${scope.id} cannot be under itself or its own descendant`);
  return change.revisePage(scope, { parentId, position: await change.nextPosition(parentId, true) });
}

async function ensurePages(
  change: Change,
  templates: KnowledgePageTemplateInput[],
  parentId: string,
  provenance: KnowledgeProvenance,
): Promise<void> {
  for (const { key, name, description, pages = [] } of templates) {
    const page =
      (await change.lastPage({ parentId, key })) ??
      (await createPage(change, { parentId, key, name, description, provenance }));
    await ensurePages(change, pages, page.id, provenance);
  }
}

export async function materializeScope(
  change: Change,
  input: Input<'materializeScope'>,
): Output<'materializeScope'> {
  const { parentId, provenance } = input;
  let { scope, created } = await ensureScope(change, input, parentId ?? null, provenance);
  if (parentId != null && scope.parentId === null) scope = await linked(change, scope, parentId);
  for (const child of input.children ?? []) await ensureScope(change, child, scope.id, provenance);
  await ensurePages(change, input.pages ?? [], scope.id, provenance);
  if (parentId === undefined || parentId === scope.parentId) return { scope, created };
  return {
    scope,
    created,
    parentConflict: { existingParentId: scope.parentId, requestedParentId: parentId },
  };
}

export async function renameScopeDeclaration(
  change: Change,
  { from, to, check }: Input<'renameScopeDeclaration'>,
): Promise<number> {
  const scopes: KnowledgePage[] = [];
  for (const declaration of [from, startingWith(`${from}/`)]) {
    scopes.push(...(await collect(scan(change.tables.pages, { where: { declaration }, order: BY_ID }))));
  }
  const renamed = ({ declaration = '' }: KnowledgePage): string => to + declaration.slice(from.length);
  check(
    scopes.map(scope => ({
      address: scope.address ?? '',
      from: scope.declaration ?? '',
      to: renamed(scope),
    })),
  );
  for (const scope of scopes) change.savePage({ ...scope, declaration: renamed(scope) });
  return scopes.length;
}

export function getScopesByAddress({ pages }: Tables, addresses: string[]): Promise<KnowledgePage[]> {
  return collect(scanAmong(pages, addresses, some => ({ address: { in: some } })));
}

export async function listScopeDeclarations({ pages }: Tables): Output<'listScopeDeclarations'> {
  const counts = new Map<string, number>();
  for await (const batch of scan(pages, { where: { declaration: { exists: true } }, order: BY_ID })) {
    for (const { declaration = '' } of batch) counts.set(declaration, (counts.get(declaration) ?? 0) + 1);
  }
  const sorted = [...counts].sort(([one], [other]) => compare(one, other));
  return sorted.map(([declaration, scopes]) => ({ declaration, scopes }));
}

/** The live scopes, or the other live pages, directly under a page. */
export async function listChildren(
  tables: Tables,
  { parentId, read = 'all', ...position }: Input<'listChildScopes'>,
  isScope: boolean,
): Output<'listChildScopes'> {
  const reach = new Reach(tables, read);
  const listing = { where: { parentId, isScope, deletedAt: null }, order: BY_POSITION };
  const { found, ...next } = await pageOf(tables.pages, listing, position, batch => reach.pages(batch));
  return { pages: found, ...next };
}

export function countChildren(
  tables: Tables,
  { parentIds: ids, read }: Input<'countChildScopes'>,
  isScope: boolean,
): Output<'countChildScopes'> {
  const [reach, where] = [new Reach(tables, read), { isScope, deletedAt: null }];
  return countBy(tables.pages, { member: 'parentId', ids, where }, batch => reach.pages(batch));
}
