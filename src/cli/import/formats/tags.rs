//! Tags, in which Jaeger, Zipkin and Grafana keep attributes and the fields that they lack.

use base64::prelude::{BASE64_STANDARD, Engine};
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::span::Event;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;

use super::converted::{self, Converted, attribute};
use super::object::{self, Object};

/// From a list of `{key, value}`, each with Jaeger's `type` or without.
pub fn list(owner: &Object, key: &str) -> Result<Vec<KeyValue>, String> {
    owner.each(key, |tag| {
        let text = || tag.text("value");
        let typed = match &tag.text("type").to_ascii_lowercase()[..] {
            "bool" => text().parse().ok().map(Value::BoolValue),
            "int64" => text().parse().ok().map(Value::IntValue),
            "float64" => text().parse().ok().map(Value::DoubleValue),
            "binary" => BASE64_STANDARD.decode(text()).ok().map(Value::BytesValue),
            _ => None,
        };
        let value = typed.or_else(|| object::value(tag.get("value")));
        Ok(attribute(tag.text("key"), value))
    })
}

/// From a log of Jaeger or Grafana, whose time counts `unit` nanoseconds.
pub fn event(log: Object, unit: u64) -> Result<Event, String> {
    let mut attributes = list(&log, "fields")?;
    let name = Some(log.text("name")).filter(|name| !name.is_empty());
    let name = name.or_else(|| take(&mut attributes, "event"));
    Ok(Event {
        time_unix_nano: log.nanos("timestamp", unit)?,
        name: name.unwrap_or_else(|| "log".into()),
        attributes,
        dropped_attributes_count: 0,
    })
}

/// Removes a tag whose value is text, true or false.
pub fn take(tags: &mut Vec<KeyValue>, key: &str) -> Option<String> {
    take_if(tags, key, |_| true)
}

pub fn take_if(tags: &mut Vec<KeyValue>, key: &str, fits: impl Fn(&str) -> bool) -> Option<String> {
    let at = tags.iter().rposition(|tag| tag.key == key)?;
    let text = match tags[at].value.as_ref()?.value.as_ref()? {
        Value::StringValue(text) => text.clone(),
        Value::BoolValue(flag) => flag.to_string(),
        _ => return None,
    };
    fits(&text).then(|| tags.remove(at))?;
    Some(text)
}

/// Moves the tags that stand for a span's kind, status, trace state and scope to those fields.
pub fn lift(converted: &mut Converted) {
    let (span, scope) = (&mut converted.span, &mut converted.scope);
    let tags = &mut span.attributes;
    if let Some(kind) = take_if(tags, "span.kind", |name| converted::kind(name) != 0) {
        span.kind = converted::kind(&kind);
    }
    if let Some(code) = take(tags, "otel.status_code") {
        let message = take(tags, "otel.status_description").unwrap_or_default();
        span.status = converted::status(&code, message);
    }
    let status = span.status.get_or_insert_default();
    if status.code() != StatusCode::Ok && take_if(tags, "error", |flag| flag == "true").is_some() {
        status.set_code(StatusCode::Error);
    }
    for (key, field) in [
        ("w3c.tracestate", &mut span.trace_state),
        ("otel.library.name", &mut scope.name),
        ("otel.library.version", &mut scope.version),
    ] {
        let newer = key.replace("library", "scope");
        let found = [take(tags, key), take(tags, &newer)];
        if let Some(text) = found.into_iter().flatten().next_back() {
            *field = text;
        }
    }
}
