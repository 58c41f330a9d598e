//! The rows of `model_call_rows`: made from a trace's spans, and encoded.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::clickhouse::Insert;
use crate::clickhouse::native::{Block, Dictionary, Nullable, put_string};
use crate::genai::{self, GenAi, Member};
use crate::signals::spans::block::{BUCKET_SECONDS, Outline, put_trace_id, received_day};
use crate::signals::spans::ids::{SpanId, TraceId};
use crate::support::clock::NANOS_PER_SECOND;

pub const TABLE: &str = "model_call_rows";

/// The fields are the columns' names.
#[derive(clickhouse::Row, Deserialize, Clone, PartialEq)]
pub struct CallRow {
    pub trace_id: TraceId,
    pub span_id: SpanId,
    pub start_time: i64,
    pub duration_ns: u64,
    pub counts: bool,
    service: String,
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
    /// Of the copy of the span that this row was made from.
    pub span_version: u64,
    pub version: u64,
}

impl CallRow {
    /// A row replaces the one that has the same key.
    pub fn key(&self) -> (u64, TraceId, SpanId) {
        let bucket = self.start_time as u64 / NANOS_PER_SECOND / u64::from(BUCKET_SECONDS);
        (bucket, self.trace_id, self.span_id)
    }
}

/// One row for each report among `spans`, which have distinct ids. Their version is the lowest.
pub fn count(trace_id: TraceId, spans: &[Outline]) -> Vec<CallRow> {
    static NO_FACTS: LazyLock<GenAi> = LazyLock::new(GenAi::default);
    let members = Vec::from_iter(spans.iter().map(|span| Member {
        id: span.span_id,
        parent: span.parent_span_id,
        start: span.start_nanos,
        end: span.start_nanos.saturating_add(span.duration_nanos),
        genai: span.facts.as_ref().map_or(&*NO_FACTS, |facts| &facts.genai),
    }));
    let mut rows = Vec::new();
    for report in genai::reports(&members) {
        let (span, call) = (&spans[report.member], report.call);
        let usage = call.usage.unwrap_or_default();
        let price = || genai::list_cost(&call, span.start_nanos);
        let service = span.facts.as_ref().map(|facts| facts.service.clone());
        rows.push(CallRow {
            trace_id,
            span_id: span.span_id,
            start_time: span.start_nanos as i64,
            duration_ns: span.duration_nanos,
            counts: report.counts,
            list_cost: report.counts.then(price).flatten(),
            service: service.unwrap_or_default(),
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
            span_version: span.version,
            version: 0,
        });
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
    plain("trace_id", "String", &|out, row| {
        put_trace_id(out, u128::from_be_bytes(row.trace_id.0))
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

const LONG_NUMBERS: [Column<u64>; 3] = [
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
const NAMES: [TextColumn; 5] = [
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
