//! The spans that matched, as a search gives them with each trace.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use utoipa::ToSchema;

use crate::signals::spans::query;
use crate::support::clock::{millis, rfc3339};
use crate::traceql::Value;
use crate::wire::schema::{SPAN_KINDS, STATUS_CODES};

/// JavaScript rounds integers beyond this.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MatchedSpan {
    pub span_id: String,
    pub service: String,
    pub name: String,
    pub start_time: String,
    pub duration_ms: f64,
    /// The fields of the query's `select` that the span has. Durations are in milliseconds.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schema(value_type = Object, required = false)]
    pub selected: Map<String, Json>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SpanSet {
    pub span_count: u64,
    /// The longest first, and at most `spansPerSet`.
    pub spans: Vec<MatchedSpan>,
    /// Its groups and aggregates, such as `by(name)` and `count()`. Durations are in milliseconds.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schema(value_type = Object, required = false)]
    pub attributes: Map<String, Json>,
}

impl From<&query::MatchedSpan> for MatchedSpan {
    fn from(span: &query::MatchedSpan) -> Self {
        Self {
            span_id: hex::encode(span.span_id),
            service: span.service.clone(),
            name: span.name.clone(),
            start_time: rfc3339(span.start_nanos),
            duration_ms: millis(span.duration_nanos),
            selected: object(&span.fields),
        }
    }
}

impl From<&query::SpanSet> for SpanSet {
    fn from(set: &query::SpanSet) -> Self {
        Self {
            span_count: set.count,
            spans: set.spans.iter().map(MatchedSpan::from).collect(),
            attributes: object(&set.attributes),
        }
    }
}

pub(super) fn object(members: &[(impl ToString, Value)]) -> Map<String, Json> {
    members
        .iter()
        .map(|(name, value)| (name.to_string(), plain(value)))
        .collect()
}

/// What JSON cannot hold exactly becomes a string.
fn plain(value: &Value) -> Json {
    let name = |names: &[&str], number: &u8| names.get(usize::from(*number)).copied().into();
    match value {
        Value::Nil => Json::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(whole) if whole.unsigned_abs() > MAX_SAFE_INTEGER => whole.to_string().into(),
        Value::Int(whole) => (*whole).into(),
        Value::Float(number) if number.is_finite() => (*number).into(),
        Value::Float(number) => number.to_string().replace("inf", "Infinity").into(),
        Value::Duration(nanos) => (*nanos as f64 / 1e6).into(),
        Value::Text(text) => text.as_str().into(),
        Value::Status(code) => name(STATUS_CODES, code),
        Value::Kind(code) => name(SPAN_KINDS, code),
        Value::Json(text) => serde_json::from_str(text).unwrap_or_else(|_| text.as_str().into()),
    }
}
