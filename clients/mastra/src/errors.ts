import { MastraError } from '@mastra/core/error';
import {
  createStorageErrorId,
  type DatasetItemIdentityConflictDetail,
  DatasetItemIdentityConflictError,
} from '@mastra/core/storage';

/** The server's `application/problem+json`. */
interface Problem {
  detail?: string;
  field?: string;
  code?: string;
  details?: { conflicts?: DatasetItemIdentityConflictDetail[] };
}

/** Refusals that Mastra recognises by an id of its own. */
const MASTRA_IDS: Record<string, Uppercase<string>> = {
  'dataset-id-conflict': 'DATASET_ID_CONFLICT',
  'item-purged': 'DATASET_ITEM_PURGED',
};

/** For what the adapter refuses by itself. */
export function invalid(text: string, cause?: unknown): MastraError {
  const id = createStorageErrorId('SPANHOUSE', 'REQUEST', 'INVALID');
  return new MastraError({ id, domain: 'STORAGE', category: 'USER', text }, cause);
}

/** For a call that was given up. */
export function unfinished(text: string, cause: unknown): MastraError {
  const id = createStorageErrorId('SPANHOUSE', 'REQUEST', 'UNFINISHED');
  return new MastraError({ id, domain: 'STORAGE', category: 'THIRD_PARTY', text }, cause);
}

export function refused(request: string, status: number, body: string): MastraError {
  const { detail = body.slice(0, 200), field, code, details } = readProblem(body);
  if (code === 'item-identity-conflict')
    return new DatasetItemIdentityConflictError(details?.conflicts ?? []);
  return new MastraError({
    id: MASTRA_IDS[code ?? ''] ?? createStorageErrorId('SPANHOUSE', 'REQUEST', 'REFUSED'),
    domain: 'STORAGE',
    category: status < 500 ? 'USER' : 'THIRD_PARTY',
    text: `spanhouse answered ${request} with ${status}: ${detail}`,
    details: { status, ...(code && { code }), ...(field && { field }) },
  });
}

/** A proxy in front of the server may answer with anything. */
export function readProblem(body: string): Problem {
  try {
    return JSON.parse(body) ?? {};
  } catch {
    return {};
  }
}

export function hasCode(error: unknown, code: string): boolean {
  return error instanceof MastraError && error.details?.code === code;
}
