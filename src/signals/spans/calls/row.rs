//! The rows of `model_call_rows`: made from a trace's spans or a log event, and encoded.

use serde::{Deserialize, Deserializer};

use crate::clickhouse::Insert;
use crate::clickhouse::native::{Block, Dictionary, Nullable, put_string};
use crate::genai::{self, GenAi, Sighting, Usage};
use crate::signals::spans::block::{BUCKET_SECONDS, Outline, put_trace_id, received_day};
use crate::signals::spans::ids::{SpanId, TraceId};
use crate::support::clock::NANOS_PER_SECOND;

pub const TABLE: &str = "model_call_rows";

/// The fields are the columns' names.
#[derive(clickhouse::Row, Deserialize, Clone, PartialEq, Default)]
pub struct CallRow {
    /// A log event may have none.
    #[serde(deserialize_with = "trace_id_or_empty")]
    pub trace_id: Option<TraceId>,
    pub span_id: SpanId,
    /// Zero and empty for a span.
    pub event_hash: u64,
    pub event_name: String,
    pub start_time: i64,
    pub duration_ns: u64,
    pub counts: bool,
    pub service: String,
    operation: String,
    provider: String,
    model: String,
    pub agent: String,
    pub thread_id: String,
    pub user_id: String,
    pub response_id: String,
    pub input_tokens: u32,
    pub output_tokens: u32,
    cache_read_tokens: u32,
    cache_write_tokens: u32,
    reasoning_tokens: u32,
    pub reported_cost: Option<f64>,
    list_cost: Option<f64>,
    /// Of the copy of the span that this row was made from. For an event, when it was received.
    pub span_version: u64,
    pub version: u64,
}

fn trace_id_or_empty<'de, D: Deserializer<'de>>(column: D) -> Result<Option<TraceId>, D::Error> {
    Ok(String::deserialize(column)?.parse().ok())
}

impl CallRow {
    pub fn of_no_call(trace_id: Option<TraceId>, span_id: SpanId, start_nanos: u64) -> Self {
        Self {
            trace_id,
            span_id,
            start_time: start_nanos as i64,
            ..Self::default()
        }
    }

    /// A span's row replaces the one that has the same key.
    pub fn key(&self) -> (u64, Option<TraceId>, SpanId) {
        let bucket = self.start_time as u64 / NANOS_PER_SECOND / u64::from(BUCKET_SECONDS);
        (bucket, self.trace_id, self.span_id)
    }

    pub fn is_event(&self) -> bool {
        self.event_hash != 0
    }

    pub fn end(&self) -> u64 {
        (self.start_time as u64).saturating_add(self.duration_ns)
    }

    /// Also prices the call, if the row counts.
    pub fn with_call(self, call: GenAi) -> Self {
        let usage = call.usage.unwrap_or_default();
        let price = || genai::list_cost(&call, self.start_time as u64);
        Self {
            list_cost: self.counts.then(price).flatten(),
            operation: call.operation,
            provider: call.provider,
            model: call.model,
            agent: call.agent,
            thread_id: call.thread_id,
            user_id: call.user_id,
            response_id: call.response_id,
            input_tokens: usage.input,
            output_tokens: usage.output,
            cache_read_tokens: usage.cache_read,
            cache_write_tokens: usage.cache_write,
            reasoning_tokens: usage.reasoning,
            reported_cost: call.reported_cost,
            ..self
        }
    }

    pub fn call(&self) -> GenAi {
        GenAi {
            operation: self.operation.clone(),
            provider: self.provider.clone(),
            model: self.model.clone(),
            agent: self.agent.clone(),
            thread_id: self.thread_id.clone(),
            user_id: self.user_id.clone(),
            response_id: self.response_id.clone(),
            usage: Some(Usage {
                input: self.input_tokens,
                output: self.output_tokens,
                cache_read: self.cache_read_tokens,
                cache_write: self.cache_write_tokens,
                reasoning: self.reasoning_tokens,
            }),
            reported_cost: self.reported_cost,
            ..GenAi::default()
        }
    }

    pub fn sighting(&self) -> Sighting {
        Sighting {
            event_name: self.event_name.clone(),
            trace_id: self.trace_id.map(|id| id.0),
            span_id: self.span_id,
            start: self.start_time as u64,
            end: self.end(),
            service: self.service.clone(),
            counts: self.counts,
            call: self.call(),
        }
    }
}

/// One row for each report among `spans`, which have distinct ids. Their version is the lowest.
pub fn count(trace_id: TraceId, spans: &[Outline]) -> Vec<CallRow> {
    let mut rows = Vec::new();
    for report in genai::reports(&Vec::from_iter(spans.iter().map(Outline::member))) {
        let span = &spans[report.member];
        let service = span.facts.as_ref().map(|facts| facts.service.clone());
        let row = CallRow {
            duration_ns: span.duration_nanos,
            counts: report.counts,
            service: service.unwrap_or_default(),
            span_version: span.version,
            ..CallRow::of_no_call(Some(trace_id), span.span_id, span.start_nanos)
        };
        rows.push(row.with_call(report.call));
    }
    rows
}

pub fn encode(rows: &[CallRow]) -> Insert {
    let mut block = Block::new(rows.len());
    let mut plain = |name, data_type, put: &dyn Fn(&mut Vec<u8>, &CallRow)| {
        let mut column = Vec::new();
        rows.iter().for_each(|row| put(&mut column, row));
        block.plain(name, data_type, column);
    };
    plain("trace_id", "String", &|out, row| match row.trace_id {
        Some(id) => put_trace_id(out, u128::from_be_bytes(id.0)),
        None => put_string(out, b""),
    });
    plain("span_id", "FixedString(8)", &|out, row| {
        out.extend(row.span_id)
    });
    plain("start_time", "DateTime64(9, 'UTC')", &|out, row| {
        out.extend(row.start_time.to_le_bytes())
    });
    plain("counts", "Bool", &|out, row| out.push(row.counts.into()));
    plain("received_day", "Date", &|out, row| {
        out.extend(received_day(row.span_version).to_le_bytes())
    });
    for (name, of) in LONG_NUMBERS {
        plain(name, "UInt64", &|out, row| {
            out.extend(of(row).to_le_bytes())
        });
    }
    for (name, of) in TOKENS {
        plain(name, "UInt32", &|out, row| {
            out.extend(of(row).to_le_bytes())
        });
    }
    for (name, of) in IDS {
        plain(name, "String", &|out, row| {
            put_string(out, of(row).as_bytes())
        });
    }
    for (name, of) in NAMES {
        let mut column = Dictionary::default();
        rows.iter().for_each(|row| column.push(of(row).as_bytes()));
        block.dictionary(name, column);
    }
    for (name, of) in COSTS {
        let mut column = Nullable::default();
        rows.iter().for_each(|row| column.push(of(row)));
        block.nullable(name, column);
    }
    block.into_insert(TABLE, uuid::Uuid::new_v4().to_string())
}

type Column<Value> = (&'static str, fn(&CallRow) -> Value);
type TextColumn = (&'static str, fn(&CallRow) -> &str);

const LONG_NUMBERS: [Column<u64>; 4] = [
    ("event_hash", |row| row.event_hash),
    ("duration_ns", |row| row.duration_ns),
    ("span_version", |row| row.span_version),
    ("version", |row| row.version),
];
const TOKENS: [Column<u32>; 5] = [
    ("input_tokens", |row| row.input_tokens),
    ("output_tokens", |row| row.output_tokens),
    ("cache_read_tokens", |row| row.cache_read_tokens),
    ("cache_write_tokens", |row| row.cache_write_tokens),
    ("reasoning_tokens", |row| row.reasoning_tokens),
];
const IDS: [TextColumn; 3] = [
    ("thread_id", |row| &row.thread_id),
    ("user_id", |row| &row.user_id),
    ("response_id", |row| &row.response_id),
];
const NAMES: [TextColumn; 6] = [
    ("event_name", |row| &row.event_name),
    ("service", |row| &row.service),
    ("operation", |row| &row.operation),
    ("provider", |row| &row.provider),
    ("model", |row| &row.model),
    ("agent", |row| &row.agent),
];
const COSTS: [Column<Option<f64>>; 2] = [
    ("reported_cost", |row| row.reported_cost),
    ("list_cost", |row| row.list_cost),
];
