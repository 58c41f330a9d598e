"""Sends the trace that sdks.test.mjs expects, as the OTEL_* variables say, and prints its id."""

import os

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Link, SpanKind, StatusCode, format_trace_id

if os.environ["OTEL_EXPORTER_OTLP_PROTOCOL"] == "grpc":
    from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
else:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
tracer = provider.get_tracer("send-trace")

with tracer.start_as_current_span("checkout", kind=SpanKind.SERVER) as parent:
    child = tracer.start_span(
        "charge",
        kind=SpanKind.CLIENT,
        links=[Link(parent.get_span_context(), {"reason": "retry"})],
        attributes={
            "text": "naïve ☕ 🚀",
            "integer": -42,
            "double": 0.25,
            "boolean": True,
            "list": [1, 2],
        },
    )
    child.add_event("declined", {"attempt": 3})
    child.set_status(StatusCode.ERROR, "no funds")
    child.end()

provider.shutdown()
print(format_trace_id(parent.get_span_context().trace_id))
