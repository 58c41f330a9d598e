//! A trace in the JSON of Jaeger's v1 API, mapped according to OpenTelemetry's specification.

use std::collections::HashMap;
use std::sync::Arc;

use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use serde::Serialize;
use serde_json::{Value, json};

use crate::signals::attributes::plain::Plain;
use crate::signals::spans::StoredSpan;
use crate::signals::spans::query::{PART_SPANS, Part};
use crate::wire::schema::SPAN_KINDS;

#[derive(Serialize)]
pub struct Trace {
    #[serde(rename = "traceID")]
    trace_id: String,
    spans: Vec<Span>,
    processes: serde_json::Map<String, Value>,
    warnings: Option<[String; 1]>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Span {
    #[serde(rename = "traceID")]
    trace_id: String,
    #[serde(rename = "spanID")]
    span_id: String,
    operation_name: String,
    references: Vec<Value>,
    /// Microseconds, like the duration.
    start_time: u64,
    duration: u64,
    flags: u32,
    tags: Vec<Tag>,
    logs: Vec<Value>,
    #[serde(rename = "processID")]
    process_id: String,
    warnings: Option<[String; 1]>,
}

#[derive(Serialize)]
struct Tag {
    key: String,
    r#type: &'static str,
    value: Value,
}

/// Empty for none.
pub fn kind_name(kind: i32) -> &'static str {
    let known = usize::try_from(kind).ok().filter(|kind| *kind > 0);
    known.and_then(|kind| SPAN_KINDS.get(kind)).unwrap_or(&"")
}

/// What to tell the reader of a trace that is given only in part.
pub fn cut_warning(part: &Part) -> Option<String> {
    part.next?;
    let (count, id) = (part.spans.len(), part.trace_id);
    Some(format!(
        "this trace is too large, and only its first {count} spans are shown: \
         /api/v1/traces/{id}?limit={PART_SPANS} gives all of it in parts"
    ))
}

pub fn trace(part: Part) -> Trace {
    let mut trace = Trace {
        trace_id: part.trace_id.to_string(),
        spans: Vec::new(),
        processes: serde_json::Map::new(),
        warnings: cut_warning(&part).map(|warning| [warning]),
    };
    let mut process_ids = HashMap::new();
    for stored in &part.spans {
        let process_id = process_ids
            .entry(Arc::as_ptr(&stored.resource))
            .or_insert_with(|| {
                let attributes = stored.resource.0.attributes.iter();
                let tags = Vec::from_iter(
                    attributes
                        .filter(|pair| pair.key != "service.name")
                        .map(tag),
                );
                let id = format!("p{}", trace.processes.len() + 1);
                trace.processes.insert(
                    id.clone(),
                    json!({"serviceName": stored.service, "tags": tags}),
                );
                id
            });
        trace.spans.push(span(stored, process_id.clone()));
    }
    // Jaeger's UI and Grafana show the warnings of spans.
    if let Some(first) = trace.spans.first_mut() {
        first.warnings.clone_from(&trace.warnings);
    }
    trace
}

fn span(stored: &StoredSpan, process_id: String) -> Span {
    let span = &stored.span;
    let reference = |kind: &str, trace_id: &[u8], span_id: &[u8]| {
        let (trace_id, span_id) = (hex::encode(trace_id), hex::encode(span_id));
        json!({"refType": kind, "traceID": trace_id, "spanID": span_id})
    };
    let parent = Some(&span.parent_span_id).filter(|id| !id.is_empty());
    let parent = parent.map(|parent| reference("CHILD_OF", &span.trace_id, parent));
    let links = span
        .links
        .iter()
        .map(|link| reference("FOLLOWS_FROM", &link.trace_id, &link.span_id));
    let logs = span.events.iter().map(|event| {
        let fields = text_tag("event", &event.name)
            .into_iter()
            .chain(event.attributes.iter().map(tag));
        json!({"timestamp": event.time_unix_nano / 1000, "fields": Vec::from_iter(fields)})
    });
    Span {
        trace_id: hex::encode(&span.trace_id),
        span_id: hex::encode(&span.span_id),
        operation_name: span.name.clone(),
        references: parent.into_iter().chain(links).collect(),
        start_time: span.start_time_unix_nano / 1000,
        duration: stored.duration_nanos() / 1000,
        flags: span.flags & 0xff,
        tags: tags(stored),
        logs: logs.collect(),
        process_id,
        warnings: None,
    }
}

fn tags(stored: &StoredSpan) -> Vec<Tag> {
    let (span, scope, (code, message)) = (&stored.span, &stored.scope.0, stored.status());
    let status = match code {
        1 => "OK",
        2 => "ERROR",
        _ => "",
    };
    let mut tags = Vec::from_iter(span.attributes.iter().chain(&scope.attributes).map(tag));
    for (key, text) in [
        ("span.kind", kind_name(span.kind)),
        ("otel.scope.name", &scope.name),
        ("otel.scope.version", &scope.version),
        ("otel.status_code", status),
        ("otel.status_description", message),
        ("w3c.tracestate", &span.trace_state),
    ] {
        tags.extend(text_tag(key, text));
    }
    if status == "ERROR" {
        tags.retain(|tag| tag.key != "error");
        tags.push(Tag {
            key: "error".into(),
            r#type: "bool",
            value: true.into(),
        });
    }
    tags
}

fn text_tag(key: &str, text: &str) -> Option<Tag> {
    (!text.is_empty()).then(|| Tag {
        key: key.to_owned(),
        r#type: "string",
        value: text.into(),
    })
}

fn tag(pair: &KeyValue) -> Tag {
    let value = json!(Plain(pair.value.as_ref()));
    let (r#type, value) = match pair.value.as_ref().and_then(|any| any.value.as_ref()) {
        Some(Any::BoolValue(_)) => ("bool", value),
        Some(Any::IntValue(_)) => ("int64", value),
        Some(Any::DoubleValue(double)) if double.is_finite() => ("float64", value),
        Some(Any::BytesValue(_)) => ("binary", value),
        Some(Any::ArrayValue(_) | Any::KvlistValue(_)) => ("string", value.to_string().into()),
        _ if value.is_null() => ("string", "".into()),
        _ => ("string", value),
    };
    Tag {
        key: pair.key.clone(),
        r#type,
        value,
    }
}
