//! What the clients that draw a trace as a tree read back from a span's JSON.

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SpanOutline {
    pub span_id: String,
    pub parent_span_id: Option<String>,
    pub name: String,
    pub service: String,
    status: String,
    pub status_message: String,
    pub start_time: String,
    start_time_unix_nano: String,
    pub duration_ms: f64,
    #[serde(default)]
    pub gen_ai: Value,
}

impl SpanOutline {
    pub fn start_nanos(&self) -> u64 {
        self.start_time_unix_nano.parse().unwrap_or(0)
    }

    pub fn failed(&self) -> bool {
        self.status == "error"
    }
}
