// The built binary, with its embedded ClickHouse, on free ports of loopback.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

process.env.MASTRA_TELEMETRY_DISABLED = '1';

const BINARY =
  process.env.SPANHOUSE_BIN ?? fileURLToPath(new URL('../../../../target/debug/spanhouse', import.meta.url));
const FREE_PORTS = {
  serve: ['--otlp-grpc-addr', '--otlp-http-addr', '--api-addr'].flatMap(flag => [flag, '127.0.0.1:0']),
  engine: [],
};

/** The first truthy value of `probe`. */
export async function eventually(what, probe) {
  for (const deadline = Date.now() + 120_000; Date.now() < deadline; await sleep(20)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`gave up waiting for ${what}`);
}

export class Server {
  /** `command` is `serve` or `engine`, and `config` the text of a settings file. */
  static async start({ command = 'serve', args = [], config = '' } = {}) {
    const server = new Server();
    server.dir = await mkdtemp(join(tmpdir(), 'spanhouse-mastra-'));
    const settings = join(server.dir, 'settings.toml');
    await writeFile(settings, config);
    server.args = [command, '--data-dir', join(server.dir, 'data'), '--config', settings, ...args];
    server.args.push(...FREE_PORTS[command], '--sql-http-port', '0', '--sql-native-port', '0');
    await server.#launch();
    return server;
  }

  async #launch() {
    const file = join(this.dir, 'data', 'endpoints.json');
    await rm(file, { force: true });
    const { SPANHOUSE_BIN: _notASetting, ...env } = process.env;
    const child = spawn(BINARY, this.args, { env, stdio: ['ignore', 'ignore', 'pipe'] });
    await once(child, 'spawn');
    let log = '';
    child.stderr.on('data', text => {
      log = (log + text).slice(-20_000);
    });
    this.child = child;
    this.exited = once(child, 'exit');
    process.once('exit', () => child.kill());
    this.endpoints = await eventually('the server to start', () => {
      if (child.exitCode !== null) throw new Error(`the server did not start:\n${log}`);
      return readFile(file, 'utf8').then(JSON.parse, () => undefined);
    });
    this.url = this.endpoints.api;
  }

  /** kill -9, and a new start on the same data. The ports change. */
  async crashAndRestart() {
    this.child.kill('SIGKILL');
    await this.exited;
    await this.#launch();
  }

  async stop() {
    this.child.kill();
    await this.exited;
    await rm(this.dir, { recursive: true, force: true });
  }

  /** The JSON of a `GET` under `/api/v1`, which must succeed. */
  async get(path) {
    const response = await fetch(`${this.url}/api/v1${path}`);
    if (!response.ok) throw new Error(`GET ${path}: ${await response.text()}`);
    return response.json();
  }

  /** Rows, as arrays. */
  async sql(query) {
    const { url, database, user, password } = this.endpoints.clickhouse;
    const headers = { 'x-clickhouse-user': user, 'x-clickhouse-key': password };
    const body = `${query} FORMAT JSONCompact`;
    const response = await fetch(`${url}/?database=${database}`, { method: 'POST', headers, body });
    if (!response.ok) throw new Error(`${query}: ${await response.text()}`);
    return (await response.json()).data;
  }
}
