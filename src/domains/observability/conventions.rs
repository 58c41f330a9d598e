//! Derives OpenTelemetry's attributes from a Mastra span, so that search and usage understand it.
//!
//! Nothing here is read back: Mastra's own fields are stored beside these.

use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue};
use opentelemetry_proto::tonic::trace::v1::span::{Link, SpanKind};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{Span, Status};

use super::fields::{SpanKey, text};
use crate::state::json::{self, NULL, Object};

/// By span type, as Mastra's OTLP exporter has them. Any other type is its own operation.
const OPERATIONS: &[(&str, &str, SpanKind)] = &[
    ("agent_run", "invoke_agent", SpanKind::Internal),
    ("workflow_run", "invoke_workflow", SpanKind::Internal),
    ("model_step", "agent_step", SpanKind::Internal),
    ("model_inference", "chat", SpanKind::Client),
    ("rag_embedding", "embeddings", SpanKind::Client),
    ("tool_call", "execute_tool", SpanKind::Internal),
    ("provider_tool_call", "execute_tool", SpanKind::Internal),
    ("mcp_tool_call", "execute_tool", SpanKind::Client),
    ("mcp_server_request", "mcp_server_request", SpanKind::Server),
];

/// A generation repeats the tokens of its inferences, and usage counts only the innermost.
const MODEL_CALLS: &[&str] = &["model_inference", "model_generation", "rag_embedding"];

/// Each count's attribute, after `gen_ai.usage.`, and its path within Mastra's `usage`.
const COUNTS: &[(&str, &[&str])] = &[
    ("input_tokens", &["inputTokens"]),
    ("output_tokens", &["outputTokens"]),
    ("cache_read.input_tokens", &["inputDetails", "cacheRead"]),
    (
        "cache_creation.input_tokens",
        &["inputDetails", "cacheWrite"],
    ),
    ("reasoning_tokens", &["outputDetails", "reasoning"]),
];

fn attribute(key: &str, value: Value) -> KeyValue {
    KeyValue {
        key: key.to_owned(),
        value: Some(AnyValue { value: Some(value) }),
        ..KeyValue::default()
    }
}

pub fn text_attribute(key: &str, text: String) -> KeyValue {
    attribute(key, Value::StringValue(text))
}

fn add(span: &mut Span, key: &str, text: Option<String>) {
    span.attributes
        .extend(text.map(|text| text_attribute(key, text)));
}

pub fn operation(span_type: &str) -> (&str, SpanKind) {
    let known = OPERATIONS.iter().find(|(name, ..)| *name == span_type);
    known.map_or((span_type, SpanKind::Internal), |known| (known.1, known.2))
}

pub fn metadata_attribute(key: &[u8]) -> String {
    format!("mastra.metadata.{}", String::from_utf8_lossy(key))
}

pub fn apply(record: &Object, span: &mut Span) {
    let field = |name| text(record, name);
    let span_type = field("spanType").unwrap_or_default();
    let (operation, kind) = operation(&span_type);
    span.kind = kind.into();
    add(span, "gen_ai.operation.name", Some(operation.to_owned()));
    add(span, "gen_ai.conversation.id", field("threadId"));
    add(span, "user.id", field("userId").or(field("resourceId")));
    if field("entityType").is_some_and(|entity| entity == "agent") {
        add(span, "gen_ai.agent.id", field("entityId"));
        add(span, "gen_ai.agent.name", field("entityName"));
    }
    if operation == "execute_tool" {
        let tool = field("entityName").or(field("entityId"));
        add(span, "gen_ai.tool.name", tool);
    }
    if MODEL_CALLS.contains(&span_type.as_str()) {
        add_model_call(record, span);
    }
    add_metadata(record, span);
    add_status(record, span);
    add_links(record, span);
}

fn add_model_call(record: &Object, span: &mut Span) {
    let details = Object::or_empty(record.get("attributes"));
    let told = |name| text(&details, name).or_else(|| text(record, name));
    add(span, "gen_ai.provider.name", told("provider"));
    add(span, "gen_ai.request.model", told("model"));
    add(span, "gen_ai.response.model", told("responseModel"));
    for (name, path) in COUNTS {
        let mut found = details.get("usage").cloned();
        for step in *path {
            found = Object::or_empty(found.as_ref()).take(step);
        }
        if let Some(count) = found.and_then(|json| serde_json::from_slice(&json).ok()) {
            let key = format!("gen_ai.usage.{name}");
            span.attributes
                .push(attribute(&key, Value::IntValue(count)));
        }
    }
}

/// Under the same names as over OTLP, so that one search finds both.
fn add_metadata(record: &Object, span: &mut Span) {
    let metadata = Object::or_empty(record.get("metadata"));
    for (key, json) in metadata.members().filter(|(_, json)| **json != NULL) {
        let spelled = || String::from_utf8_lossy(json).into_owned();
        let text = json::string(json).unwrap_or_else(spelled);
        add(span, &metadata_attribute(key), Some(text));
    }
}

fn add_status(record: &Object, span: &mut Span) {
    let mut status = Status::default();
    if let Some(error) = record.get("error") {
        let details = Object::or_empty(Some(error));
        let message = text(&details, "message").or_else(|| json::string(error));
        status.message = message.unwrap_or_default();
        status.set_code(StatusCode::Error);
        let kind = text(&details, "id").or_else(|| text(&details, "name"));
        add(span, "error.type", kind);
    } else if record.get("endedAt").is_some() {
        status.set_code(StatusCode::Ok);
    }
    span.status = Some(status);
}

fn add_links(record: &Object, span: &mut Span) {
    let links = record.get("links").and_then(json::elements);
    for link in links.unwrap_or_default() {
        if let Ok(key) = SpanKey::of(&Object::or_empty(Some(&link))) {
            span.links.push(Link {
                trace_id: key.trace_id.0.to_vec(),
                span_id: key.span_id.to_vec(),
                ..Link::default()
            });
        }
    }
}
