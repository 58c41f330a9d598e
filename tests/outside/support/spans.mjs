// Made-up spans, sent as OTLP/JSON.

import assert from 'node:assert/strict';

export const traceId = number => number.toString(16).padStart(32, '0');
export const spanId = number => number.toString(16).padStart(16, '0');

/** Ten minutes ago, in milliseconds. Spans count their times from here. */
export const ORIGIN = Date.now() - 600_000;
export const nanos = millis => `${ORIGIN + millis}000000`;

function anyValue(value) {
  if (Array.isArray(value)) return { arrayValue: { values: value.map(anyValue) } };
  if (typeof value === 'object') return { kvlistValue: { values: keyValues(value) } };
  if (typeof value === 'number') return Number.isInteger(value) ? { intValue: value } : { doubleValue: value };
  return typeof value === 'boolean' ? { boolValue: value } : { stringValue: value };
}

export const keyValues = (object = {}) => Object.entries(object).map(([key, value]) => ({ key, value: anyValue(value) }));

/** `trace`, and each span's `id`, `parent` and links' `trace` and `span`, are numbers. A span may have its own `trace`. */
export async function send(server, trace, spans, headers) {
  const resourceSpans = spans.map(({ id, parent, start = 0, end = start + 10, service = 'test', ...span }) => ({
    resource: { attributes: keyValues({ 'service.name': service, ...span.resource }) },
    scopeSpans: [{
      scope: { ...span.scope, attributes: keyValues(span.scope?.attributes) },
      spans: [{
        traceId: traceId(span.trace ?? trace),
        spanId: spanId(id),
        parentSpanId: parent ? spanId(parent) : undefined,
        name: span.name ?? `span ${id}`,
        kind: span.kind,
        traceState: span.traceState,
        startTimeUnixNano: nanos(start),
        endTimeUnixNano: nanos(end),
        attributes: keyValues(span.attributes),
        status: span.error && { code: 2, message: span.error },
        events: span.events?.map(event => ({ name: event.name, timeUnixNano: nanos(start + 1), attributes: keyValues(event.attributes) })),
        links: span.links?.map(link => ({ traceId: traceId(link.trace), spanId: spanId(link.span), attributes: keyValues(link.attributes) })),
      }],
    }],
  }));
  await write(server, 'POST', '/v1/traces', { resourceSpans }, headers);
}

/** A request with a JSON body, which must succeed. */
export async function write(server, method, route, body, otherHeaders) {
  const headers = { 'content-type': 'application/json', ...otherHeaders };
  const response = await fetch(server.endpoints.api + route, { method, headers, body: JSON.stringify(body) });
  assert.equal(response.status, 200, `${method} ${route}: ${await response.text()}`);
}
