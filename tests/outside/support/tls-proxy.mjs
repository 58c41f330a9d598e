// TLS in front of a plain HTTP port on loopback, with a certificate authority made for the occasion.

import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import { request } from 'node:http';
import { createServer } from 'node:https';
import path from 'node:path';
import { pipeline } from 'node:stream';

import { run, scratchDir } from './process.mjs';

async function certify(name, dir, ...args) {
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', `${name}.key`];
  await run('openssl', ['req', '-x509', ...key, '-subj', `/CN=${name}`, '-out', `${name}.pem`, ...args], { cwd: dir });
}

/** `names` are the certificate's, as in `DNS:localhost`. */
export async function startTlsProxy(upstream, names) {
  const dir = scratchDir();
  await certify('authority', dir);
  const signed = ['-CA', 'authority.pem', '-CAkey', 'authority.key'];
  const extensions = ['basicConstraints=critical,CA:FALSE', `subjectAltName=${names}`];
  await certify('proxy', dir, ...signed, ...extensions.flatMap(extension => ['-addext', extension]));

  const exchanges = [];
  const [key, cert] = ['proxy.key', 'proxy.pem'].map(file => readFileSync(path.join(dir, file)));
  const server = createServer({ key, cert }, (incoming, outgoing) => {
    const url = new URL(incoming.url, upstream);
    const exchange = { parameters: url.searchParams, answerHeaders: {} };
    exchanges.push(exchange);
    const forwarded = request(url, { method: incoming.method, headers: incoming.headers, agent: false }, answer => {
      exchange.answerHeaders = answer.headers;
      pipeline(answer, outgoing.writeHead(answer.statusCode, answer.headers), () => {});
    });
    incoming.pipe(forwarded).on('error', () => outgoing.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    port: server.address().port,
    authority: path.join(dir, 'authority.pem'),
    /** One for each request that got through. */
    exchanges,
    stop() {
      server.close().closeAllConnections();
      rmSync(dir, { recursive: true });
    },
  };
}
