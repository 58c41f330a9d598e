//! Sends the trace that `sdks.test.mjs` expects, as the `OTEL_*` variables say, and prints its id.

use std::error::Error;

use opentelemetry::trace::{Link, Span, SpanKind, Status, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Array, Context, KeyValue, Value};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::trace::SdkTracerProvider;

fn main() -> Result<(), Box<dyn Error>> {
    // Both transports need a runtime, which the batch processor's own thread would lack.
    let runtime = tokio::runtime::Runtime::new()?;
    let _entered = runtime.enter();
    let provider = SdkTracerProvider::builder()
        .with_simple_exporter(SpanExporter::builder().build()?)
        .build();
    let tracer = provider.tracer("send-trace");

    let parent = tracer.span_builder("checkout").with_kind(SpanKind::Server);
    let context = Context::current_with_span(parent.start(&tracer));
    let parent = context.span();
    let link = Link::new(
        parent.span_context().clone(),
        vec![KeyValue::new("reason", "retry")],
        0,
    );
    let mut child = tracer
        .span_builder("charge")
        .with_kind(SpanKind::Client)
        .with_links(vec![link])
        .with_attributes([
            KeyValue::new("text", "naïve ☕ 🚀"),
            KeyValue::new("integer", -42),
            KeyValue::new("double", 0.25),
            KeyValue::new("boolean", true),
            KeyValue::new("list", Value::Array(Array::I64(vec![1, 2]))),
        ])
        .start_with_context(&tracer, &context);
    child.add_event("declined", vec![KeyValue::new("attempt", 3)]);
    child.set_status(Status::error("no funds"));
    child.end();
    parent.end();

    provider.shutdown()?;
    println!("{}", parent.span_context().trace_id());
    Ok(())
}
