//! Decodes log records straight into the columns of `log_rows`, with no allocation for a plain one.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::calls::{Calls, Encoded};
use super::rows::{Row, Run};
use super::severity;
use crate::clickhouse::native::{Block, Dictionary, put_string, put_written};
use crate::signals::attributes::column::{AttributeColumns, put_value};
use crate::signals::attributes::shared::Shared;
use crate::signals::spans::put_trace_id;
use crate::wire::Fields;
use crate::wire::logs::log_record;

/// What a row takes in the columns of fixed width and in the index.
const FIXED_ROW_BYTES: usize = 176;

/// The fields that few records have, and the values that their columns cannot hold.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Extra {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped_attributes_count: Option<u32>,
    /// One that is after 2106.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<u64>,
    /// In hex, if it has the wrong length or is all zero.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span_id: Option<String>,
}

#[derive(Default)]
pub struct Columns<'a> {
    /// Of each row, and 0 for none.
    pub traces: Vec<u128>,
    pub calls: Calls,
    has_time: Vec<u8>,
    has_observed_time: Vec<u8>,
    observed_after_ns: Vec<u8>,
    trace_id: Vec<u8>,
    span_id: Vec<u8>,
    severity: Vec<u8>,
    severity_number: Vec<u8>,
    severity_text: Dictionary,
    event_name: Dictionary,
    body: Vec<u8>,
    body_type: Dictionary,
    attributes: AttributeColumns<'a>,
    flags: Vec<u8>,
    extra: Vec<u8>,
    // Of the record at hand, and kept to spare allocations.
    codes: Vec<u8>,
    places: Vec<(&'a [u8], Range<usize>)>,
}

/// A record's fields, but for its attributes.
#[derive(Default)]
struct Scalars<'a> {
    time: u64,
    observed_time: u64,
    trace_id: &'a [u8],
    span_id: &'a [u8],
    severity_number: i32,
    severity_text: &'a [u8],
    event_name: &'a [u8],
    body: Option<&'a [u8]>,
    flags: u32,
    dropped: u32,
}

impl<'a> Columns<'a> {
    /// Takes the first of `rows`, and as many more as fit in `max_bytes`.
    pub fn fill(run: &'a Run, rows: &[Row], max_bytes: usize) -> Self {
        let mut columns = Self::default();
        for row in rows {
            columns.push(run, row);
            if columns.bytes() >= max_bytes {
                break;
            }
        }
        columns
    }

    /// About how much memory the columns take.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.traces.len() * FIXED_ROW_BYTES
            + self.severity_text.bytes()
            + self.event_name.bytes()
            + self.body.len()
            + self.body_type.bytes()
            + self.attributes.bytes()
            + self.extra.len()
            + self.calls.bytes()
    }

    fn push(&mut self, run: &'a Run, row: &Row) {
        let record = self.read(run.record(row));
        self.places.clear();
        self.attributes
            .end_row(|key, _, place| self.places.push((key, place)));

        self.has_time.push(u8::from(record.time != 0));
        self.has_observed_time
            .push(u8::from(record.observed_time != 0));
        let observed_after = match record.observed_time {
            0 => 0,
            observed => observed.wrapping_sub(row.key.time),
        };
        self.observed_after_ns.extend(observed_after.to_le_bytes());

        let trace_id = u128::from_be_bytes(record.trace_id.try_into().unwrap_or_default());
        let span_id: [u8; 8] = record.span_id.try_into().unwrap_or_default();
        match trace_id {
            0 => put_string(&mut self.trace_id, b""),
            _ => put_trace_id(&mut self.trace_id, trace_id),
        }
        self.traces.push(trace_id);
        self.span_id.extend(span_id);

        self.severity
            .push(severity::of(record.severity_number, record.severity_text));
        self.severity_number
            .extend(record.severity_number.to_le_bytes());
        self.severity_text.push(record.severity_text);
        self.event_name.push(record.event_name);
        self.flags.extend(record.flags.to_le_bytes());

        self.codes.clear();
        let mut body_len = 0;
        match record.body {
            Some(body) => body_len = put_value(&mut self.body, body, &mut self.codes),
            None => put_string(&mut self.body, b""),
        }
        self.body_type.push(&self.codes);
        let encoded = Encoded {
            row,
            event_name: record.event_name,
            body: &self.body[self.body.len() - body_len..],
            trace_id,
            span_id,
            attributes: &self.places,
            texts: &self.attributes.texts,
        };
        self.calls.note(run, &encoded);

        let invalid =
            |id: &[u8], is_void: bool| (is_void && !id.is_empty()).then(|| hex::encode(id));
        let extra = Extra {
            dropped_attributes_count: Some(record.dropped).filter(|count| *count != 0),
            time: Some(record.time).filter(|time| *time > row.key.time),
            trace_id: invalid(record.trace_id, trace_id == 0),
            span_id: invalid(record.span_id, span_id == [0; 8]),
        };
        put_written(&mut self.extra, |out| {
            if extra != Extra::default() {
                // Writing this to memory cannot fail.
                serde_json::to_writer(out, &extra).ok();
            }
        });
    }

    /// Leaves the attributes in `self.attributes`.
    fn read(&mut self, bytes: &'a [u8]) -> Scalars<'a> {
        let mut record = Scalars::default();
        for (number, value) in Fields(bytes) {
            match number {
                log_record::ATTRIBUTES => self.attributes.gather(value.bytes()),
                log_record::TIME => record.time = value.number(),
                log_record::OBSERVED_TIME => record.observed_time = value.number(),
                log_record::TRACE_ID => record.trace_id = value.bytes(),
                log_record::SPAN_ID => record.span_id = value.bytes(),
                log_record::SEVERITY_NUMBER => record.severity_number = value.number() as i32,
                log_record::SEVERITY_TEXT => record.severity_text = value.bytes(),
                log_record::EVENT_NAME => record.event_name = value.bytes(),
                log_record::BODY => record.body = Some(value.bytes()),
                log_record::FLAGS => record.flags = value.number() as u32,
                log_record::DROPPED_ATTRIBUTES => record.dropped = value.number() as u32,
                _ => {}
            }
        }
        record
    }

    /// `rows` are those that the columns took.
    pub fn into_block(self, rows: &[Row], shared: &Shared) -> Block {
        let mut block = Block::new(rows.len());
        let times = numbers(rows, |row| row.key.time.to_le_bytes());
        block.plain("time", "DateTime64(9, 'UTC')", times);
        let hashes = numbers(rows, |row| row.key.request_hash.to_le_bytes());
        block.plain("request_hash", "UInt64", hashes);
        block.plain(
            "place",
            "UInt32",
            numbers(rows, |row| row.key.place.to_le_bytes()),
        );
        block.plain("has_time", "Bool", self.has_time);
        block.plain("has_observed_time", "Bool", self.has_observed_time);
        block.plain("observed_after_ns", "Int64", self.observed_after_ns);
        block.plain("trace_id", "String", self.trace_id);
        block.plain("span_id", "FixedString(8)", self.span_id);
        block.plain("severity", "UInt8", self.severity);
        block.plain("severity_number", "Int32", self.severity_number);
        block.dictionary("severity_text", self.severity_text);
        block.dictionary("event_name", self.event_name);
        block.plain("body", "String", self.body);
        block.dictionary("body_type", self.body_type);
        self.attributes.add_to(&mut block);
        block.plain("flags", "UInt32", self.flags);
        block.plain("extra", "String", self.extra);
        let days = numbers(rows, |row| row.received_day().to_le_bytes());
        block.plain("received_day", "Date", days);
        let receipts = numbers(rows, |row| row.received_micros.to_le_bytes());
        block.plain("received_micros", "UInt64", receipts);
        shared.add_to(&mut block, rows.iter().map(|row| (row.resource, row.scope)));
        block
    }
}

fn numbers<const WIDTH: usize>(rows: &[Row], of: impl Fn(&Row) -> [u8; WIDTH]) -> Vec<u8> {
    Vec::from_iter(rows.iter().map(of)).into_flattened()
}
