// Sends the trace that sdks.test.mjs expects, as the OTEL_* variables say, and prints its id.

import { DiagConsoleLogger, DiagLogLevel, ROOT_CONTEXT, SpanKind, SpanStatusCode, diag, trace } from '@opentelemetry/api';
import { defaultResource, detectResources, serviceNameEnvDetector } from '@opentelemetry/resources';
import { BatchSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';

// By default the SDK keeps its complaints to itself.
diag.setLogger(new DiagConsoleLogger(), DiagLogLevel.WARN);

const exporters = {
  grpc: '@opentelemetry/exporter-trace-otlp-grpc',
  'http/protobuf': '@opentelemetry/exporter-trace-otlp-proto',
  'http/json': '@opentelemetry/exporter-trace-otlp-http',
};
const { OTLPTraceExporter } = await import(exporters[process.env.OTEL_EXPORTER_OTLP_PROTOCOL]);
const provider = new TracerProvider({
  resource: defaultResource().merge(detectResources({ detectors: [serviceNameEnvDetector] })),
  spanProcessors: [new BatchSpanProcessor({ exporter: new OTLPTraceExporter() })],
});
const tracer = provider.getTracer('send-trace');

const parent = tracer.startSpan('checkout', { kind: SpanKind.SERVER });
const child = tracer.startSpan(
  'charge',
  {
    kind: SpanKind.CLIENT,
    links: [{ context: parent.spanContext(), attributes: { reason: 'retry' } }],
    attributes: { text: 'naïve ☕ 🚀', integer: -42, double: 0.25, boolean: true, list: [1, 2] },
  },
  trace.setSpan(ROOT_CONTEXT, parent),
);
child.addEvent('declined', { attempt: 3 });
child.setStatus({ code: SpanStatusCode.ERROR, message: 'no funds' });
child.end();
parent.end();

await provider.shutdown();
console.log(parent.spanContext().traceId);
