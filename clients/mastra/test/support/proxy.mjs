// Stands between the adapter and a server, to see requests and to spoil replies.
import { once } from 'node:events';
import http from 'node:http';

/** Each request takes the next of `faults`, if there is one: `lose`, `stall` or `busy`. */
export async function startProxy(target) {
  const proxy = { faults: [], requests: [], connections: 0 };
  const listener = http.createServer((request, response) => {
    const { method, url, headers } = request;
    proxy.requests.push({ method, url, headers });
    const fault = method === proxy.spares ? undefined : proxy.faults.shift();
    if (fault === 'busy') return void response.writeHead(503).end('busy');
    const forward = http.request(target, { method, path: url, headers }, reply => {
      if (!fault) return void reply.pipe(response.writeHead(reply.statusCode, reply.headers));
      reply.resume();
      if (fault === 'lose') request.socket.destroy();
    });
    request.pipe(forward);
  });
  listener.on('connection', () => proxy.connections++);
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  proxy.url = `http://127.0.0.1:${listener.address().port}`;
  proxy.stop = () => {
    listener.close();
    listener.closeAllConnections();
  };
  return proxy;
}
