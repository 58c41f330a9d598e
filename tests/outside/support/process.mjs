// Programs that the tests start, and end.

import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, constants, mkdirSync, mkdtempSync } from 'node:fs';
import { createServer } from 'node:net';
import path from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';

export const TARGET = path.resolve(import.meta.dirname, '../../../target');
/** Where `check.sh` installs and builds. */
export const BUILT = path.join(TARGET, 'outside');

/** Only reached when something is broken, or on the first fetch of the ClickHouse library. */
const PATIENCE_MS = 180_000;

/** Polls until `probe` gives something. */
export async function until(what, probe) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const found = await probe();
    if (found) return found;
    assert.ok(Date.now() < deadline, `gave up waiting for ${what}`);
    await setTimeout(25);
  }
}

/** Under `target`, because the system's temporary folder may be memory, where fsync means nothing. */
export function scratchDir() {
  mkdirSync(BUILT, { recursive: true });
  return mkdtempSync(path.join(BUILT, 'scratch-'));
}

export async function freeAddresses(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map(server => once(server, 'listening')));
  const addresses = servers.map(server => `127.0.0.1:${server.address().port}`);
  await Promise.all(servers.map(server => once(server.close(), 'close')));
  return addresses;
}

/** Out of reach of the developer's own settings, but for where the ClickHouse library is. */
function environment(added) {
  const isSetting = name => /^(SPANHOUSE_(?!ENGINE_LIB$|CACHE_DIR$)|OTEL_|JAEGER_|SSL_CERT_)/.test(name);
  const kept = Object.entries(process.env).filter(([name]) => !isSetting(name));
  return { ...Object.fromEntries(kept), ...added };
}

export function onPath(...names) {
  const files = process.env.PATH.split(path.delimiter).flatMap(dir => names.map(name => path.join(dir, name)));
  return files.find(isExecutable) ?? assert.fail(`${names[0]} is not on PATH`);
}

function isExecutable(file) {
  try {
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** What a program that must succeed prints. */
export function run(file, args, { env, cwd } = {}) {
  return promisify(execFile)(file, args, { env: environment(env), cwd, timeout: PATIENCE_MS, maxBuffer: 64 << 20 });
}

/** A program that runs until it is stopped. */
export class Daemon {
  log = '';
  #child;
  #ended;
  #running = true;

  constructor(file, args, env) {
    this.#child = spawn(file, args, { env: environment(env), stdio: ['ignore', 'pipe', 'pipe'] });
    for (const output of [this.#child.stdout, this.#child.stderr]) {
      output.setEncoding('utf8').on('data', text => (this.log += text));
    }
    this.#child.on('error', error => (this.log += error));
    this.#ended = new Promise(resolve => this.#child.on('close', resolve)).then(() => (this.#running = false));
  }

  /** As `until`, but fails with the log, and at once if the program ends. */
  async until(what, probe) {
    try {
      return await until(what, () => {
        assert.ok(this.#running, `it ended before ${what}`);
        return probe();
      });
    } catch (cause) {
      await this.stop();
      throw new Error(`${this.#child.spawnfile}: ${cause.message}\n${this.log}`, { cause });
    }
  }

  async stop() {
    this.#child.kill();
    await this.#ended;
  }
}
