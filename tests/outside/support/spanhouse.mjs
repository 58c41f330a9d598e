// The built binary, on free ports and in a data folder of its own.

import assert from 'node:assert/strict';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import path from 'node:path';

import { Daemon, TARGET, run, scratchDir } from './process.mjs';

const BINARY = path.resolve(process.env.SPANHOUSE_BIN || path.join(TARGET, 'debug/spanhouse'));

class Spanhouse extends Daemon {
  /** `endpoints.json`. */
  endpoints;
  #dataDir;

  constructor(args, env) {
    const dataDir = scratchDir();
    super(BINARY, [...args, '--data-dir', dataDir, '--sql-http-port', '0', '--sql-native-port', '0'], env);
    this.#dataDir = dataDir;
  }

  async ready() {
    const file = path.join(this.#dataDir, 'endpoints.json');
    await this.until('endpoints.json', () => existsSync(file));
    this.endpoints = JSON.parse(readFileSync(file));
    return this;
  }

  /** The body of a `GET` that must succeed. */
  async json(route) {
    const response = await fetch(this.endpoints.api + route);
    const body = await response.text();
    assert.equal(response.status, 200, `GET ${route}: ${body}`);
    return JSON.parse(body);
  }

  /** What a client command prints. */
  async cli(...args) {
    return (await run(BINARY, [...args, '--data-dir', this.#dataDir])).stdout;
  }

  async stop() {
    await super.stop();
    rmSync(this.#dataDir, { recursive: true, force: true });
  }
}

export function serve(env) {
  const addresses = ['otlp-grpc', 'otlp-http', 'api'].flatMap(name => [`--${name}-addr`, '127.0.0.1:0']);
  return new Spanhouse(['serve', ...addresses], env).ready();
}

export function engine() {
  return new Spanhouse(['engine']).ready();
}
