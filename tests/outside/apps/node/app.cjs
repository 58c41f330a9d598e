// An Express app that knows nothing of OpenTelemetry. It calls itself once for each order, and ends.

const express = require('express');
const pino = require('pino');

const log = pino();
const app = express();

app.get('/orders/:order', (request, response) => {
  const order = Number(request.params.order);
  log.info({ order }, `looking up order ${order} ☕`);
  if (order % 10 !== 0) return response.send('found');
  log.error({ order, err: new RangeError('out of stock') }, `order ${order} failed`);
  response.status(500).send('failed');
});

const server = app.listen(0, '127.0.0.1', async () => {
  log.info('listening');
  for (let order = 1; order <= Number(process.argv[2]); order++) {
    const response = await fetch(`http://127.0.0.1:${server.address().port}/orders/${order}`);
    await response.text();
  }
  server.close();
});
