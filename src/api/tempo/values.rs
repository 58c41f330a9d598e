//! TraceQL's fields and values, as Tempo writes them.

use serde_json::{Value as Json, json};

use crate::api::span_view::name_or_number;
use crate::traceql::{Field, Intrinsic, Value};
use crate::wire::schema::{SPAN_KINDS, STATUS_CODES};

/// Tempo's answers use these, whichever name the query had.
pub const SHORT_NAMES: [(Intrinsic, &str); 8] = [
    (Intrinsic::Name, "name"),
    (Intrinsic::Status, "status"),
    (Intrinsic::StatusMessage, "statusMessage"),
    (Intrinsic::Kind, "kind"),
    (Intrinsic::Duration, "duration"),
    (Intrinsic::TraceDuration, "traceDuration"),
    (Intrinsic::RootName, "rootName"),
    (Intrinsic::RootService, "rootServiceName"),
];

/// An attribute's has its scope.
pub fn name_of(field: &Field) -> String {
    let mut names = SHORT_NAMES.iter();
    match names.find(|(it, _)| *field == Field::Intrinsic(*it)) {
        Some((_, name)) => (*name).to_owned(),
        None => field.to_string(),
    }
}

pub fn text_of(value: &Value) -> String {
    match value {
        Value::Nil => "nil".into(),
        Value::Bool(flag) => flag.to_string(),
        Value::Int(whole) => whole.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Duration(nanos) => {
            let sign = if *nanos < 0 { "-" } else { "" };
            format!(
                "{sign}{:?}",
                std::time::Duration::from_nanos(nanos.unsigned_abs())
            )
        }
        Value::Text(text) | Value::Json(text) => text.clone(),
        Value::Status(code) => name_or_number(STATUS_CODES, (*code).into()),
        Value::Kind(code) => name_or_number(SPAN_KINDS, (*code).into()),
    }
}

/// What JSON has no number for is a word.
pub fn double(number: f64) -> Json {
    match number {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if number.is_nan() => "NaN".into(),
        _ => number.into(),
    }
}

/// OTLP's `KeyValue`.
pub fn key_value(key: &str, value: &Value) -> Json {
    let value = match value {
        Value::Bool(flag) => json!({"boolValue": flag}),
        Value::Int(whole) => json!({"intValue": whole.to_string()}),
        Value::Float(number) => json!({"doubleValue": double(*number)}),
        other => json!({"stringValue": text_of(other)}),
    };
    json!({"key": key, "value": value})
}
