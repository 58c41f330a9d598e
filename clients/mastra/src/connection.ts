import { randomUUID } from 'node:crypto';
import http from 'node:http';
import https from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { urlToHttpOptions } from 'node:url';
import { type PaginationInfo, RunFenceConflictError } from '@mastra/core/storage';
import { hasCode, invalid, readProblem, refused, unfinished } from './errors.js';
import type { Fenced } from './fences.js';
import { type Path, type Query, queryString, toJson, type Wire } from './wire.js';

export interface SpanhouseOptions {
  /** The server's API address, such as `http://127.0.0.1:4319`. */
  url: string;
  /** Sent as `Authorization: Bearer`. */
  token?: string;
  /** How long the server may stay silent before a request is sent again. The default is 30,000. */
  timeoutMs?: number;
  /**
   * How often a request is sent again, within twice `timeoutMs`. By default there is no other limit,
   * once the server has answered this process.
   */
  maxRetries?: number;
}

type Method = 'GET' | 'PUT' | 'POST' | 'PATCH' | 'DELETE';

interface Request {
  query?: Query;
  /** A value, or its JSON. */
  body?: object | string;
  /** Writes only over this version of the record or, if `null`, only where there is none. */
  over?: string | null;
  /** The caller has no use for the record, which the server then need not remember either. */
  minimal?: boolean;
  fenced?: Fenced;
}

interface Reply {
  status: number;
  etag: string;
  text: string;
}

export interface Versioned<T> {
  record: T;
  etag: string;
}

export type Page<Name extends string, T> = Record<Name, T[]> & { pagination: PaginationInfo };

const MAX_SOCKETS = 64;
const IDS_PER_REQUEST = 50;
const RETRIED_STATUSES = [408, 429, 502, 503, 504];
/** Each lost race is another process's win, so this many are a hundred writes in a row by others. */
const MAX_LOST_RACES = 100;

/** About 8 seconds, so that a wrong address is soon reported. */
const RETRIES_OF_UNKNOWN_SERVER = 10;

/** The origins that have answered. Every domain has a connection of its own, and they share this. */
const knownServers = new Set<string>();

/** The distinct ids, in groups that keep a URL short. */
export function* idBatches(ids: string[]): Generator<string[]> {
  const distinct = [...new Set(ids)];
  while (distinct.length > 0) yield distinct.splice(0, IDS_PER_REQUEST);
}

/** Everything is private, because Mastra copies objects that it can see into spans and logs. */
export class Connection {
  readonly #base: URL;
  readonly #headers: http.OutgoingHttpHeaders;
  readonly #timeoutMs: number;
  readonly #maxRetries: number | undefined;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;
  /** What all requests share. */
  readonly #target: http.RequestOptions;
  readonly #turns = new Map<string, Promise<unknown>>();

  constructor({ url, token, timeoutMs = 30_000, maxRetries }: SpanhouseOptions) {
    const base = URL.parse(url);
    if (!base || !['http:', 'https:'].includes(base.protocol)) {
      throw invalid("url must be the address of spanhouse's API, such as http://127.0.0.1:4319");
    }
    if (token && !/^[ -~]+$/.test(token)) throw invalid('token must be printable ASCII');
    if (!(timeoutMs > 0 && timeoutMs < 2 ** 31)) throw invalid('timeoutMs must be from 1 to 2147483647');
    if (maxRetries !== undefined && !(Number.isInteger(maxRetries) && maxRetries >= 0)) {
      throw invalid('maxRetries must be a whole number from 0');
    }
    base.pathname = `${base.pathname.replace(/(\/api\/v1)?\/*$/, '')}/api/v1`;
    this.#base = base;
    this.#headers = token ? { authorization: `Bearer ${token}` } : {};
    this.#timeoutMs = timeoutMs;
    this.#maxRetries = maxRetries;
    this.#protocol = base.protocol === 'https:' ? https : http;
    this.#agent = new this.#protocol.Agent({ keepAlive: true, maxSockets: MAX_SOCKETS });
    const { protocol, hostname, port, auth } = urlToHttpOptions(base);
    this.#target = { protocol, hostname, port, auth, agent: this.#agent, timeout: timeoutMs };
  }

  /** The answer's JSON. */
  async call<T = Wire>(method: Method, path: Path, request: Request = {}): Promise<T> {
    const { fenced } = request;
    const reply = await this.#exchange(method, path, request);
    if (fenced && reply.status === 409 && readProblem(reply.text).code === 'stale-fence') {
      throw new RunFenceConflictError(fenced.fence, fenced.operation);
    }
    if (reply.status >= 300) throw refused(`${method} ${path}`, reply.status, reply.text);
    return this.#parse(reply);
  }

  /** A write whose answer is of no use. */
  async write(method: Method, path: Path, request: Request = {}): Promise<void> {
    await this.call(method, path, { ...request, minimal: true });
  }

  /** Like `write`, but a missing record is no error. */
  async writeIfFound(method: Method, path: Path, request: Request = {}): Promise<void> {
    try {
      if (path !== undefined) await this.write(method, path, request);
    } catch (error) {
      if (!hasCode(error, 'no-such-record')) throw error;
    }
  }

  async find<T>(path: Path, read: (record: Wire) => T, query?: Query): Promise<T | null> {
    return (await this.findVersioned(path, read, query))?.record ?? null;
  }

  async findVersioned<T>(path: Path, read: (record: Wire) => T, query?: Query): Promise<Versioned<T> | null> {
    if (path === undefined) return null;
    const reply = await this.#exchange('GET', path, { query });
    // Most reads of an agent's turn find nothing, so this makes no error object.
    if (reply.status === 404 && readProblem(reply.text).code === 'no-such-record') return null;
    if (reply.status >= 300) throw refused(`GET ${path}`, reply.status, reply.text);
    return { record: read(this.#parse(reply)), etag: reply.etag };
  }

  /** A page of the records under `name`. Mastra takes the list of a missing parent to be empty. */
  async list<Name extends string, T>(
    path: Path,
    name: Name,
    read: (record: Wire) => T,
    query: Query,
  ): Promise<Page<Name, T>> {
    const empty = {
      [name]: [],
      pagination: { total: 0, page: query.page, perPage: query.perPage, hasMore: false },
    };
    const readPage = (page: Wire): Wire => ({ ...page, [name]: (page[name] as Wire[]).map(read) });
    return ((await this.find(path, readPage, query)) ?? empty) as Page<Name, T>;
  }

  /**
   * Repeats `attempt`, which reads and then writes `over` what it read, until no one came between.
   * Changes with one `key` take turns, so only other processes and plain writes cause a repeat.
   */
  async change<T>(key: string, attempt: () => Promise<T>): Promise<T> {
    const untilWon = async (): Promise<T> => {
      for (let lost = 0; ; lost++) {
        try {
          return await attempt();
        } catch (error) {
          if (!hasCode(error, 'version-mismatch')) throw error;
          if (lost === MAX_LOST_RACES) throw unfinished(`others kept changing ${key}`, error);
        }
        await sleep(Math.random() * Math.min(2 ** lost, 100));
      }
    };
    const turn = (this.#turns.get(key) ?? Promise.resolve()).then(untilWon, untilWon);
    this.#turns.set(key, turn);
    try {
      return await turn;
    } finally {
      if (this.#turns.get(key) === turn) this.#turns.delete(key);
    }
  }

  /** Requests that are under way finish. */
  close(): void {
    for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
  }

  #parse<T>({ text, status }: Reply): T {
    try {
      return status === 204 ? (undefined as T) : JSON.parse(text);
    } catch (error) {
      throw invalid(`${this.#base.origin} does not answer as spanhouse's API does`, error);
    }
  }

  async #exchange(method: Method, path: Path, request: Request): Promise<Reply> {
    const { body, over, minimal, fenced } = request;
    const query = fenced ? { ...request.query, fence: fenced.fence } : request.query;
    if (path === undefined)
      throw invalid('an id must be a string that is not empty and has no lone surrogate');
    const headers = { ...this.#headers };
    // One key for every try, so that a write whose reply was lost is not carried out again.
    if (method !== 'GET') headers['idempotency-key'] = randomUUID();
    if (minimal) headers.prefer = 'return=minimal';
    if (over) headers['if-match'] = over;
    if (over === null) headers['if-none-match'] = '*';
    const payload =
      body === undefined ? undefined : Buffer.from(typeof body === 'string' ? body : toJson(body));
    if (payload)
      Object.assign(headers, { 'content-type': 'application/json', 'content-length': payload.length });
    const options = {
      ...this.#target,
      method,
      headers,
      path: this.#base.pathname + path + queryString(query),
    };

    const deadline = performance.now() + 2 * this.#timeoutMs;
    const most =
      this.#maxRetries ?? (knownServers.has(this.#base.origin) ? Infinity : RETRIES_OF_UNKNOWN_SERVER);
    for (let retries = 0; ; retries++) {
      const isLast = (): boolean => retries === most || performance.now() >= deadline;
      try {
        const reply = await this.#send(options, payload);
        knownServers.add(this.#base.origin);
        if (!RETRIED_STATUSES.includes(reply.status) || isLast()) return reply;
      } catch (error) {
        const { message, code } = error as NodeJS.ErrnoException;
        const text = `spanhouse at ${this.#base.origin} did not answer ${method} ${path}: ${message || code}`;
        if (isLast()) throw unfinished(text, error);
      }
      await sleep(Math.min(2000, 40 * 2 ** retries) * (0.5 + Math.random() / 2));
    }
  }

  #send(options: http.RequestOptions, payload: Buffer | undefined): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const request = this.#protocol.request(options, response => {
        let text = '';
        response.setEncoding('utf8');
        response.on('data', (chunk: string) => {
          text += chunk;
        });
        response.on('error', reject);
        response.on('end', () => {
          resolve({ status: response.statusCode ?? 0, etag: response.headers.etag ?? '', text });
        });
      });
      request.on('timeout', () => request.destroy(new Error(`silent for ${this.#timeoutMs} ms`)));
      request.on('error', reject);
      request.end(payload);
    });
  }
}
