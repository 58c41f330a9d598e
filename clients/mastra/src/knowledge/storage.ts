import {
  type KnowledgeSchemaInspection,
  KnowledgeStorage,
  type KnowledgeStorageCapabilities,
} from '@mastra/core/storage';
import type { SpanhouseOptions } from '../connection.js';
import { Documents } from '../documents.js';
import { Change } from './change.js';
import * as links from './links.js';
import * as notes from './notes.js';
import * as pages from './pages.js';
import * as pins from './pins.js';
import * as scopes from './scopes.js';
import { searchPages } from './search.js';
import { type Input, type Output, Tables } from './tables.js';
import * as tree from './tree.js';

/** Not core's constant, so that a core with a newer contract notices. */
const VERSION = 4;

/** A tree of pages and notes that agents share, in scopes that decide who reads them. */
export class SpanhouseKnowledge extends KnowledgeStorage {
  readonly #documents: Documents;
  readonly #tables: Tables;

  constructor(options: SpanhouseOptions) {
    const documents = new Documents(options, 'knowledge');
    const { origin, pathname } = new URL(options.url);
    super({ storageIsolationKey: `spanhouse:${origin}${pathname.replace(/\/+$/, '')}` });
    this.#documents = documents;
    this.#tables = new Tables(documents);
  }

  async close(): Promise<void> {
    this.#documents.close();
  }

  override dangerouslyClearAll(): Promise<void> {
    return this.#documents.clear();
  }

  override dangerouslyReset(): Promise<void> {
    return this.#documents.clear();
  }

  override getCapabilities(): KnowledgeStorageCapabilities {
    return {
      contractVersion: VERSION,
      schemaVersion: VERSION,
      supportsSchemaInspection: true,
      supportsExplicitReset: true,
      supportsPinKinds: true,
    };
  }

  /** Documents need no tables of their own. */
  override async inspectSchema(): Promise<KnowledgeSchemaInspection> {
    return { status: 'compatible', schemaVersion: VERSION };
  }

  override materializeScope(input: Input<'materializeScope'>): Output<'materializeScope'> {
    return Change.run(this.#tables, change => scopes.materializeScope(change, input));
  }

  override renameScopeDeclaration(input: Input<'renameScopeDeclaration'>): Output<'renameScopeDeclaration'> {
    return Change.run(this.#tables, change => scopes.renameScopeDeclaration(change, input));
  }

  override getScopesByAddress(input: Input<'getScopesByAddress'>): Output<'getScopesByAddress'> {
    return scopes.getScopesByAddress(this.#tables, input);
  }

  override listScopeDeclarations(): Output<'listScopeDeclarations'> {
    return scopes.listScopeDeclarations(this.#tables);
  }

  override listChildScopes(input: Input<'listChildScopes'>): Output<'listChildScopes'> {
    return scopes.listChildren(this.#tables, input, true);
  }

  override countChildScopes(input: Input<'countChildScopes'>): Output<'countChildScopes'> {
    return scopes.countChildren(this.#tables, input, true);
  }

  override listChildPages(input: Input<'listChildPages'>): Output<'listChildPages'> {
    return scopes.listChildren(this.#tables, input, false);
  }

  override countChildPages(input: Input<'countChildPages'>): Output<'countChildPages'> {
    return scopes.countChildren(this.#tables, input, false);
  }

  override getPage(input: Input<'getPage'>): Output<'getPage'> {
    return pages.getPage(this.#tables, input);
  }

  override getPages(input: Input<'getPages'>): Output<'getPages'> {
    return pages.getPages(this.#tables, input);
  }

  override getPageByPath(input: Input<'getPageByPath'>): Output<'getPageByPath'> {
    return pages.getPageByPath(this.#tables, input);
  }

  override findPagesByName(input: Input<'findPagesByName'>): Output<'findPagesByName'> {
    return pages.findPagesByName(this.#tables, input);
  }

  override listPages(input: Input<'listPages'>): Output<'listPages'> {
    return pages.listPages(this.#tables, input);
  }

  override listPageActivity(input: Input<'listPageActivity'>): Output<'listPageActivity'> {
    return pages.listPageActivity(this.#tables, input);
  }

  override searchPages(input: Input<'searchPages'>): Output<'searchPages'> {
    return searchPages(this.#tables, input);
  }

  override createPage(input: Input<'createPage'>): Output<'createPage'> {
    return Change.run(this.#tables, change => tree.createPage(change, input));
  }

  override updatePage(input: Input<'updatePage'>): Output<'updatePage'> {
    return Change.run(this.#tables, change => tree.updatePage(change, input));
  }

  override movePage(input: Input<'movePage'>): Output<'movePage'> {
    return Change.run(this.#tables, change => tree.movePage(change, input));
  }

  override mergePages(input: Input<'mergePages'>): Output<'mergePages'> {
    return Change.run(this.#tables, change => tree.mergePages(change, input));
  }

  override deletePage(input: Input<'deletePage'>): Output<'deletePage'> {
    return Change.run(this.#tables, change => tree.deletePage(change, input));
  }

  override getNote(input: Input<'getNote'>): Output<'getNote'> {
    return notes.getNote(this.#tables, input);
  }

  override countNotes(input: Input<'countNotes'>): Output<'countNotes'> {
    return notes.countNotes(this.#tables, input);
  }

  override listNotes(input: Input<'listNotes'>): Output<'listNotes'> {
    return notes.listNotes(this.#tables, input);
  }

  override listNotesMentioning(input: Input<'listNotesMentioning'>): Output<'listNotesMentioning'> {
    return notes.listNotesMentioning(this.#tables, input);
  }

  override addNote(input: Input<'addNote'>): Output<'addNote'> {
    return Change.run(this.#tables, change => notes.addNote(change, input));
  }

  override restampNote(input: Input<'restampNote'>): Output<'restampNote'> {
    return Change.run(this.#tables, change => notes.restampNote(change, input));
  }

  override removeNote(input: Input<'removeNote'>): Output<'removeNote'> {
    return Change.run(this.#tables, change => notes.removeNote(change, input));
  }

  override restoreNote(input: Input<'restoreNote'>): Output<'restoreNote'> {
    return Change.run(this.#tables, change => notes.restoreNote(change, input));
  }

  override replacePageBodyLinks(input: Input<'replacePageBodyLinks'>): Output<'replacePageBodyLinks'> {
    return links.replacePageBodyLinks(this.#tables, input);
  }

  override listPageBodyLinkSources(
    input: Input<'listPageBodyLinkSources'>,
  ): Output<'listPageBodyLinkSources'> {
    return links.listPageBodyLinkSources(this.#tables, input);
  }

  override countPageLinks(input: Input<'countPageLinks'>): Output<'countPageLinks'> {
    return links.countPageLinks(this.#tables, input);
  }

  override listPageLinks(input: Input<'listPageLinks'>): Output<'listPageLinks'> {
    return links.listPageLinks(this.#tables, input);
  }

  override addPinAudience(input: Input<'addPinAudience'>): Output<'addPinAudience'> {
    return Change.run(this.#tables, change => pins.addPinAudience(change, input));
  }

  override removePinAudience(input: Input<'removePinAudience'>): Output<'removePinAudience'> {
    return Change.run(this.#tables, change => pins.removePinAudience(change, input));
  }

  override listPins(input: Input<'listPins'>): Output<'listPins'> {
    return pins.listPins(this.#tables, input);
  }
}
