// Jaeger's own binary, which is only there to serve the files of its web page.

import { Daemon, freeAddresses, onPath } from './process.mjs';

export async function startJaeger() {
  // We must know the page's port beforehand, and Jaeger's agent that of its collector.
  const [page, collector] = await freeAddresses(2);
  // Any listener that is not named here would bind every interface.
  const unused = [
    'admin.http.host-port',
    'collector.http-server.host-port',
    'http-server.host-port',
    'processor.jaeger-binary.server-host-port',
    'processor.jaeger-compact.server-host-port',
    'processor.zipkin-compact.server-host-port',
    'query.grpc-server.host-port',
  ];
  const flags = [
    `--query.http-server.host-port=${page}`,
    `--collector.grpc-server.host-port=${collector}`,
    `--reporter.grpc.host-port=${collector}`,
    ...unused.map(flag => `--${flag}=127.0.0.1:0`),
  ];
  // Or it would send traces of itself to the default port of an agent.
  const jaeger = new Daemon(onPath('jaeger-all-in-one'), flags, { JAEGER_DISABLED: 'true' });
  const url = `http://${page}`;
  await jaeger.until('its page', () => fetch(url).then(response => response.ok, () => false));
  return { url, stop: () => jaeger.stop() };
}
