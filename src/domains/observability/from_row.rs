//! A row of `span_rows`, turned back into the record that Mastra sent.

use std::cmp::Reverse;

use bytes::Bytes;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::fields::{self, DETAILS, HEAVY, OTHER, PAYLOADS, SpanKey, TEXTS};
use super::to_otlp::NANOS_PER_MILLI;
use crate::signals::attributes::redact::MASKED;
use crate::signals::spans::REMOTE_PARENT;
use crate::signals::spans::TraceId;
use crate::signals::spans::restore::{self, Attributes, Columns};
use crate::signals::spans::{ENDED, FROM_MASTRA};
use crate::state::Time;
use crate::state::json::{NULL, Object, to_json};

/// The fields are the columns' names.
#[derive(clickhouse::Row, Deserialize)]
pub struct MastraRow {
    trace_id: TraceId,
    span_id: [u8; 8],
    parent_span_id: [u8; 8],
    flags: u32,
    name: String,
    start_time: i64,
    duration_ns: u64,
    #[serde(deserialize_with = "restore::attributes")]
    attributes: Attributes,
    text_chunks: Vec<Vec<u64>>,
    version: u64,
}

impl Columns for MastraRow {
    fn attributes(&mut self) -> Option<(&mut Attributes, &[Vec<u64>])> {
        Some((&mut self.attributes, &self.text_chunks))
    }
}

impl MastraRow {
    pub fn received_micros(&self) -> u64 {
        self.version % ENDED
    }

    /// The highest-ranking copy of each span that Mastra saved.
    pub fn winners(mut rows: Vec<Self>) -> Vec<Self> {
        rows.retain(|row| row.version >= FROM_MASTRA);
        rows.sort_by_key(|row| (row.key(), Reverse(row.version)));
        rows.dedup_by_key(|row| row.key());
        rows
    }

    pub fn key(&self) -> SpanKey {
        SpanKey {
            trace_id: self.trace_id,
            span_id: self.span_id,
        }
    }

    pub fn is_root(&self) -> bool {
        self.parent_span_id == [0; 8] || self.flags == REMOTE_PARENT
    }

    /// Among spans that start in the same millisecond, roots come first and then the longest, so
    /// that parents precede their children.
    pub fn start_order(&self) -> (i64, bool, Reverse<u64>) {
        (self.start_time, !self.is_root(), Reverse(self.duration_ns))
    }

    pub fn weight(&self) -> usize {
        self.attributes.iter().map(|(_, text)| text.len()).sum()
    }

    pub fn drop_payloads(&mut self) {
        let is_heavy = |key: &str| fields::field(key).is_some_and(|name| HEAVY.contains(&name));
        self.attributes.retain(|(key, _)| !is_heavy(key));
    }

    pub fn record(&self) -> Object {
        let time = |nanos: u64| to_json(Time((nanos / NANOS_PER_MILLI).cast_signed()));
        let start = self.start_time.cast_unsigned();
        let end = (self.version & ENDED != 0).then(|| time(start + self.duration_ns));
        let parent = (!self.is_root()).then(|| hex::encode(self.parent_span_id));
        let received = time(self.received_micros() * 1000);
        let mut record = Object::default()
            .with("traceId", to_json(self.trace_id))
            .with("spanId", to_json(hex::encode(self.span_id)))
            .with("parentSpanId", to_json(parent))
            .with("name", to_json(&self.name))
            .with("isEvent", to_json(false))
            .with("startedAt", time(start))
            .with("endedAt", end.unwrap_or(NULL))
            .with("createdAt", received.clone())
            .with("updatedAt", received);
        for name in TEXTS.iter().chain(PAYLOADS).chain(DETAILS) {
            record.set(name, NULL);
        }
        let mut other = Object::default();
        for (key, text) in &self.attributes {
            let raw = || as_json(text);
            match fields::field(key) {
                Some(name) if TEXTS.contains(&name) => record.set(name, to_json(text)),
                Some(name) if PAYLOADS.contains(&name) => record.set(name, raw()),
                _ if key == OTHER => other = Object::or_empty(Some(&raw())),
                _ => {}
            }
        }
        record.merge(other);
        record
    }

    /// The record for a list. Of its payloads, only those stay from which a preview must be made.
    pub fn summary(&self) -> Object {
        let mut record = self.record();
        let details = Object::or_empty(record.get("attributes"));
        for name in ["model", "provider"] {
            if let (None, Some(older)) = (record.get(name), fields::text(&details, name)) {
                record.set(name, to_json(older));
            }
        }
        for name in HEAVY {
            let is_previewed = matches!(*name, "input" | "output");
            if !is_previewed || record.get(&format!("{name}Preview")).is_some() {
                record.take(name);
            }
        }
        record
    }
}

/// A payload is JSON, unless masking has replaced it.
fn as_json(text: &str) -> Bytes {
    if text.contains(MASKED) && serde_json::from_str::<IgnoredAny>(text).is_err() {
        return to_json(text);
    }
    Bytes::copy_from_slice(text.as_bytes())
}
