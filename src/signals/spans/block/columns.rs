//! Decodes spans straight into the columns of `span_rows`, with no allocation for a plain span.

use std::ops::Range;

use opentelemetry_proto::tonic::trace::v1::status::StatusCode;

use super::chunks::Chunker;
use super::gather::Gatherer;
use super::genai_columns::GenAiColumns;
use super::rows::{MAX_START_NANOS, Row, Run};
use super::seen::{Facts, Seen};
use super::span_block::SpanBlock;
use crate::clickhouse::native::{Block, Dictionary, put_string, put_written};
use crate::genai::{Alias, GenAi};
use crate::signals::attributes::column::AttributeColumns;
use crate::signals::attributes::documents::{self, Extra};
use crate::signals::attributes::nested_keys::{Nest, NestedKeys};
use crate::signals::attributes::shared::Shared;
use crate::wire::schema::{self, Message, SPAN_KINDS, STATUS_CODES, event, link, span, status};
use crate::wire::{Fields, attribute};

/// The bytes of a span that are not its attributes' values.
const TYPICAL_REST: usize = 200;
const FETCHED_TOGETHER: usize = 32;
/// What a row takes in the columns of fixed width and in the index.
const FIXED_ROW_BYTES: usize = 192;

#[derive(Default)]
pub struct Columns<'a> {
    trace_id: Vec<u8>,
    span_id: Vec<u8>,
    parent_span_id: Vec<u8>,
    start_time: Vec<u8>,
    duration_ns: Vec<u8>,
    name: Dictionary,
    kind: Vec<u8>,
    status: Vec<u8>,
    status_message: Vec<u8>,
    attributes: AttributeColumns<'a>,
    shares_text: bool,
    chunker: Chunker,
    events: Vec<u8>,
    links: Vec<u8>,
    flags: Vec<u8>,
    extra: Vec<u8>,
    genai: GenAiColumns,
    gatherer: Gatherer,
    received_day: Vec<u8>,
    version: Vec<u8>,
    pub nested_keys: NestedKeys,

    /// By a key's number in `attributes`.
    aliases: Vec<Option<Alias>>,
    /// Of the span at hand, with where each one's text is in `attributes`.
    aliased: Vec<(Alias, Range<usize>)>,
    /// Likewise, where the text of each of its attributes is.
    values: Vec<Range<usize>>,
}

/// A span's fields, but for its ids and attributes.
#[derive(Default)]
struct Scalars<'a> {
    parent: &'a [u8],
    trace_state: &'a [u8],
    name: &'a [u8],
    status_message: &'a [u8],
    kind: i32,
    status: i32,
    start: u64,
    end: u64,
    flags: u32,
    dropped: [u32; 3],
    has_events: bool,
    has_links: bool,
}

impl<'a> Columns<'a> {
    /// Takes the first of `rows`, and as many more as fit in `max_bytes`.
    pub fn fill(run: &'a Run, rows: &[Row], max_bytes: usize, shares_text: bool) -> Self {
        let mut columns = Self {
            shares_text,
            ..Self::default()
        };
        // Enough for most batches, so that the largest columns are not moved.
        let span_bytes: usize = rows.iter().map(|row| run.span(row).len()).sum();
        let values = span_bytes.saturating_sub(rows.len() * TYPICAL_REST);
        let values = values.max(span_bytes / 4).min(max_bytes);
        columns.attributes.texts.reserve(values);
        columns.trace_id.reserve(rows.len() * 33);
        columns.aliases.push(None);
        for rows in rows.chunks(FETCHED_TOGETHER) {
            fetch_into_cache(run, rows);
            for row in rows {
                columns.push(row, run.span(row), &run.shared);
                if columns.bytes() >= max_bytes {
                    return columns;
                }
            }
        }
        columns
    }

    pub fn len(&self) -> usize {
        self.kind.len()
    }

    /// About how much memory the columns take.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.len() * FIXED_ROW_BYTES
            + self.name.bytes()
            + self.status_message.len()
            + self.attributes.bytes()
            + self.chunker.bytes()
            + self.events.len()
            + self.links.len()
            + self.extra.len()
            + 2 * self.genai.text_bytes()
            + self.gatherer.bytes()
            + self.nested_keys.bytes
    }

    fn push(&mut self, row: &Row, bytes: &'a [u8], shared: &Shared) {
        let span = self.read(bytes);
        let start = span.start.min(MAX_START_NANOS);
        let kind = usize::try_from(span.kind)
            .ok()
            .filter(|n| *n < SPAN_KINDS.len());
        let mut status = usize::try_from(span.status)
            .ok()
            .filter(|n| *n < STATUS_CODES.len());

        put_trace_id(&mut self.trace_id, row.trace_id);
        self.span_id.extend(row.span_id.to_be_bytes());
        self.parent_span_id
            .extend(<[u8; 8]>::try_from(span.parent).unwrap_or_default());
        self.start_time.extend(start.to_le_bytes());
        self.duration_ns
            .extend(span.end.saturating_sub(span.start).to_le_bytes());
        self.name.push(span.name);
        self.kind.push(kind.unwrap_or(0) as u8);
        put_string(&mut self.status_message, span.status_message);
        self.flags.extend(span.flags.to_le_bytes());
        self.received_day.extend(row.received_day().to_le_bytes());
        self.version.extend(row.version.to_le_bytes());

        self.push_attributes();
        if self.aliased.is_empty() {
            self.genai.skip();
        } else {
            let found = self.aliased.drain(..);
            let found = found.map(|(alias, text)| (alias, &self.attributes.texts[text]));
            let call = GenAi::derive(span.name, &shared.scope_names[row.scope as usize], found);
            self.genai.push(&call);
            if call.failed {
                status = Some(StatusCode::Error as usize);
            }
            let service = str::from_utf8(&shared.services[row.resource as usize]);
            self.gatherer.keep(
                self.kind.len() - 1,
                Facts::of(call, service.unwrap_or_default()),
            );
        }
        if self.shares_text {
            let (number, texts) = (self.kind.len() - 1, &mut self.attributes.texts);
            self.chunker.take(number, row, &self.values, texts);
        }
        let status = status.unwrap_or(0) as u8;
        self.status.push(status);
        let within = |present: bool| if present { bytes } else { &[] };
        let (events, links) = (within(span.has_events), within(span.has_links));
        put_documents(&mut self.events, events, span::EVENTS, &schema::EVENT);
        put_documents(&mut self.links, links, span::LINKS, &schema::LINK);
        self.note_nested_keys(within(self.attributes.has_array()), events, links);

        let trace_state = Some(span.trace_state).filter(|state| !state.is_empty());
        let extra = Extra {
            trace_state: trace_state.map(|state| String::from_utf8_lossy(state).into_owned()),
            dropped: Some(span.dropped).filter(|counts| *counts != [0; 3]),
            times: (start != span.start || span.end < start).then_some([span.start, span.end]),
            kind: kind.is_none().then_some(span.kind),
            status: (i32::from(status) != span.status).then_some(span.status),
        };
        put_written(&mut self.extra, |out| {
            if extra != Extra::default() {
                // Writing this to memory cannot fail.
                serde_json::to_writer(out, &extra).ok();
            }
        });
    }

    /// Each argument is the span, or is empty if the span has none of that.
    #[inline]
    fn note_nested_keys(&mut self, arrays: &[u8], events: &[u8], links: &[u8]) {
        let mut note = |nest, message, number| {
            self.nested_keys
                .note(nest, Fields(message).each(number).map(attribute));
        };
        note(Nest::Array, arrays, span::ATTRIBUTES);
        for event in Fields(events).each(span::EVENTS) {
            note(Nest::Event, event, event::ATTRIBUTES);
        }
        for link in Fields(links).each(span::LINKS) {
            note(Nest::Link, link, link::ATTRIBUTES);
        }
    }

    /// Leaves the attributes in `self.attributes`.
    fn read(&mut self, bytes: &'a [u8]) -> Scalars<'a> {
        let mut span = Scalars::default();
        for (number, value) in Fields(bytes) {
            match number {
                span::ATTRIBUTES => self.attributes.gather(value.bytes()),
                span::PARENT_SPAN_ID => span.parent = value.bytes(),
                span::TRACE_STATE => span.trace_state = value.bytes(),
                span::NAME => span.name = value.bytes(),
                span::KIND => span.kind = value.number() as i32,
                span::START => span.start = value.number(),
                span::END => span.end = value.number(),
                span::FLAGS => span.flags = value.number() as u32,
                span::EVENTS => span.has_events = true,
                span::LINKS => span.has_links = true,
                span::DROPPED_ATTRIBUTES => span.dropped[0] = value.number() as u32,
                span::DROPPED_EVENTS => span.dropped[1] = value.number() as u32,
                span::DROPPED_LINKS => span.dropped[2] = value.number() as u32,
                span::STATUS => {
                    for (number, value) in Fields(value.bytes()) {
                        match number {
                            status::MESSAGE => span.status_message = value.bytes(),
                            status::CODE => span.status = value.number() as i32,
                            _ => {}
                        }
                    }
                }
                _ => {}
            }
        }
        span
    }

    fn push_attributes(&mut self) {
        self.values.clear();
        self.attributes.end_row(|key, number, text| {
            self.values.push(text.clone());
            if number == self.aliases.len() {
                self.aliases.push(Alias::of(key));
            }
            if let Some(alias) = self.aliases[number] {
                self.aliased.push((alias, text));
            }
        });
    }

    /// `rows` are those that the columns took.
    pub fn take_seen(&mut self, rows: &[Row]) -> Seen {
        let columns = [&self.parent_span_id, &self.start_time, &self.duration_ns];
        std::mem::take(&mut self.gatherer).into_seen(rows, columns.map(|it| it.as_chunks().0))
    }

    /// `rows` are those that the columns took.
    pub fn into_block(mut self, rows: &[Row], shared: &Shared, token: String) -> SpanBlock {
        let mut block = Block::new(self.kind.len());
        block.plain("trace_id", "String", self.trace_id);
        block.plain("span_id", "FixedString(8)", self.span_id);
        block.plain("parent_span_id", "FixedString(8)", self.parent_span_id);
        block.plain("start_time", "DateTime64(9, 'UTC')", self.start_time);
        block.plain("duration_ns", "UInt64", self.duration_ns);
        block.dictionary("name", self.name);
        block.plain("kind", &enum_type(SPAN_KINDS), self.kind);
        block.plain("status", &enum_type(STATUS_CODES), self.status);
        block.plain("status_message", "String", self.status_message);
        block.plain("events", "String", self.events);
        block.plain("links", "String", self.links);
        block.plain("flags", "UInt32", self.flags);
        block.plain("extra", "String", self.extra);
        block.plain("received_day", "Date", self.received_day);
        block.plain("version", "UInt64", self.version);
        self.genai.add_to(&mut block);
        shared.add_to(&mut block, rows.iter().map(|row| (row.resource, row.scope)));
        let mut values = std::mem::take(&mut self.attributes.texts);
        if self.chunker.bytes() > 0 {
            values.shrink_to_fit();
        }
        self.attributes.add_to(&mut block);
        SpanBlock {
            block,
            values,
            chunks: self.chunker.finish(),
            token,
        }
    }
}

/// Sorted spans lie all over the batch's memory. Decoding would wait for each cache line in turn,
/// while these loads wait side by side.
fn fetch_into_cache(run: &Run, rows: &[Row]) {
    for row in rows {
        let lines = run.span(row).iter().step_by(64).take(12);
        std::hint::black_box(lines.fold(0, |sum, byte| sum ^ byte));
    }
}

/// The messages in field `number` of `span` as a JSON list, or the empty string for no span.
fn put_documents(column: &mut Vec<u8>, span: &[u8], number: u32, table: &Message) {
    put_written(column, |out| {
        if !span.is_empty() {
            documents::write_all(out, table, Fields(span).each(number));
        }
    });
}

pub fn put_trace_id(column: &mut Vec<u8>, trace_id: u128) {
    let mut digits = hex::Buffer::<16>::new();
    put_string(column, digits.format(&trace_id.to_be_bytes()).as_bytes());
}

fn enum_type(names: &[&str]) -> String {
    let members = names
        .iter()
        .enumerate()
        .map(|(number, name)| format!("'{name}' = {number}"));
    format!("Enum8({})", Vec::from_iter(members).join(", "))
}
