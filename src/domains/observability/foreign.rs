//! A span that came over OTLP, as a record of Mastra's.

use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use serde_json::{Value, json};

use super::fields::{self, DETAILS, HEAVY, PAYLOADS, TEXTS};
use super::to_otlp::NANOS_PER_MILLI;
use crate::signals::attributes::plain::Attributes;
use crate::signals::spans::StoredSpan;
use crate::state::Time;
use crate::state::json::{NULL, Object, to_json};

fn time(nanos: u64) -> Time {
    Time((nanos / NANOS_PER_MILLI).cast_signed())
}

pub fn record(stored: &StoredSpan, is_light: bool) -> Object {
    let span = &stored.span;
    let (start, end) = (span.start_time_unix_nano, span.end_time_unix_nano);
    let parent = (!span.parent_span_id.is_empty()).then(|| hex::encode(&span.parent_span_id));
    let (status, message) = stored.status();
    let error = (status == StatusCode::Error as i32).then(|| json!({"message": message}));
    let mut attributes = json!(Attributes(&span.attributes));
    let span_type = match &attributes[fields::attribute("spanType")] {
        Value::String(own) => own.clone(),
        _ => "generic".to_owned(),
    };
    if !span.events.is_empty() {
        let events = span.events.iter().map(|event| {
            let (time, attributes) = (time(event.time_unix_nano), Attributes(&event.attributes));
            json!({"name": event.name, "time": time, "attributes": attributes})
        });
        attributes["otel.events"] = events.collect();
    }
    let mut record = Object::default();
    for name in TEXTS.iter().chain(PAYLOADS).chain(DETAILS) {
        record.set(name, NULL);
    }
    record = record
        .with("traceId", to_json(stored.trace_id))
        .with("spanId", to_json(hex::encode(&span.span_id)))
        .with("parentSpanId", to_json(parent))
        .with("name", to_json(&span.name))
        .with("spanType", to_json(span_type))
        .with("isEvent", to_json(false))
        .with("startedAt", to_json(time(start)))
        .with("endedAt", to_json((end > 0).then(|| time(end.max(start)))))
        .with("createdAt", to_json(time(start)))
        .with("updatedAt", to_json(time(end.max(start))))
        .with("serviceName", to_json(&stored.service))
        .with("error", to_json(error))
        .with("attributes", to_json(attributes))
        .with(
            "metadata",
            to_json(Attributes(&stored.resource.0.attributes)),
        );
    for name in HEAVY.iter().filter(|_| is_light) {
        record.set(name, NULL);
    }
    record
}
