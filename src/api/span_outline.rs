//! What the clients that draw a trace as a tree read back from a span's JSON.

use serde::Deserialize;
use serde_json::Value;

use crate::support::clock::millis;
use crate::support::tree::{self, Node};

const EXCEPTION_WORDS: [&str; 2] = ["exception.message", "exception.type"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SpanOutline {
    pub span_id: String,
    parent_span_id: Option<String>,
    pub name: String,
    pub service: String,
    status: String,
    status_message: String,
    #[serde(default)]
    events: Vec<Value>,
    pub start_time: String,
    start_time_unix_nano: String,
    pub duration_ms: f64,
    #[serde(default)]
    pub gen_ai: Value,
}

impl SpanOutline {
    fn start_nanos(&self) -> u64 {
        self.start_time_unix_nano.parse().unwrap_or(0)
    }

    pub fn millis_after(&self, first: &Self) -> f64 {
        millis(self.start_nanos().saturating_sub(first.start_nanos()))
    }

    pub fn failed(&self) -> bool {
        self.status == "error"
    }

    /// The status message, or else what its last exception says.
    pub fn reason(&self) -> &str {
        let events = self.events.iter().rev();
        let said = events.flat_map(|event| EXCEPTION_WORDS.map(|key| &event["attributes"][key]));
        let mut reasons = [&*self.status_message]
            .into_iter()
            .chain(said.filter_map(Value::as_str));
        reasons
            .find(|text| !text.trim().is_empty())
            .unwrap_or_default()
    }
}

/// From the start of the first span to the last end.
pub fn total_millis(spans: &[SpanOutline]) -> f64 {
    let ends = spans
        .iter()
        .map(|span| span.millis_after(&spans[0]) + span.duration_ms);
    ends.fold(0.0, f64::max)
}

pub fn tree_order(spans: &[SpanOutline]) -> Vec<Node> {
    let links = spans
        .iter()
        .map(|span| (&span.span_id, span.parent_span_id.as_ref()));
    tree::order(&Vec::from_iter(links))
}
