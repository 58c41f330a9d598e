// The adapter against a server that has tokens and TLS.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { setDefaultCACertificates } from 'node:tls';
import { SpanhouseStore } from 'spanhouse-mastra';
import { Server } from './support/server.mjs';

/** As in docs/access.md. */
const CERTIFY = `req -x509 -newkey rsa:2048 -noenc -days 365 -keyout key.pem -out cert.pem -subj /CN=localhost
  -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -addext basicConstraints=CA:FALSE`;

test('over TLS, the API token writes, the read token reads, and no token does neither', async t => {
  const dir = mkdtempSync(join(tmpdir(), 'spanhouse-tls-'));
  t.after(() => rmSync(dir, { recursive: true }));
  execFileSync('openssl', CERTIFY.split(/\s+/), { cwd: dir, stdio: 'ignore' });
  const config = `api_token = "for-writing"
    read_token = "for-reading"
    tls_cert = "${dir}/cert.pem"
    tls_key = "${dir}/key.pem"`;
  const server = await Server.start({ config });
  t.after(() => server.stop());
  const memory = token =>
    new SpanhouseStore({ id: 'test', url: server.url, token, maxRetries: 0 }).stores.memory;
  const thread = { id: 't', resourceId: 'r', title: 'Hello', createdAt: new Date(), updatedAt: new Date() };

  await assert.rejects(memory('for-writing').saveThread({ thread }), /certificate/);
  setDefaultCACertificates([readFileSync(join(dir, 'cert.pem'))]);
  await memory('for-writing').saveThread({ thread });

  const reader = memory('for-reading');
  assert.equal((await reader.getThreadById({ threadId: 't' })).title, 'Hello');
  assert.deepEqual((await reader.listMessages({ threadId: 't' })).messages, []);
  await assert.rejects(reader.saveThread({ thread }), /needs the API token/);
  await assert.rejects(memory().getThreadById({ threadId: 't' }), /needs a token/);
});
