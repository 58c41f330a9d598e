//! A stored row, turned back into the span that was sent.

use std::cmp::Reverse;

use anyhow::{Context, Result};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span, Status, TracesData};
use serde::Deserialize;

use super::ids::TraceId;
use super::position::Position;
use super::restore::{self, Attributes, Columns};
use crate::genai::GenAi;
use crate::genai::exchange::{Event, Record};
use crate::signals::attributes::documents::{Document, Extra, parse};
use crate::signals::attributes::origin::{self, Origins, SharedResource, SharedScope};
use crate::signals::attributes::values;

pub struct StoredSpan {
    pub trace_id: TraceId,
    pub position: Position,
    pub span: Span,
    pub service: String,
    pub resource: SharedResource,
    pub scope: SharedScope,
    pub genai: GenAi,
    pub(super) version: u64,
}

impl StoredSpan {
    /// OTLP's code and the message, or those of an error that only the attributes mark.
    pub fn status(&self) -> (i32, &str) {
        let status = self.span.status.as_ref();
        let (code, message) = status.map_or((0, ""), |status| (status.code, &status.message));
        match (self.genai.failed, message) {
            (false, _) => (code, message),
            (true, "") => (StatusCode::Error as i32, &self.genai.failure_message),
            (true, _) => (StatusCode::Error as i32, message),
        }
    }

    /// Its id, and its parent's unless it is a root.
    pub fn link(&self) -> (&[u8], Option<&[u8]>) {
        let parent = Some(&*self.span.parent_span_id).filter(|id| !id.is_empty());
        (&self.span.span_id, parent)
    }

    /// Where its exchange is read from.
    pub fn record(&self) -> Record<'_> {
        let events = self.span.events.iter().map(|event| Event {
            name: &event.name,
            attributes: &event.attributes,
            body: None,
        });
        Record {
            genai: &self.genai,
            attributes: &self.span.attributes,
            events: events.collect(),
        }
    }

    /// Zero for a span that ends before it starts.
    pub fn duration_nanos(&self) -> u64 {
        self.span
            .end_time_unix_nano
            .saturating_sub(self.span.start_time_unix_nano)
    }
}

/// The fields are the columns' names. Those of model calls are left out: deriving them again takes
/// less time than reading them.
#[derive(clickhouse::Row, Deserialize)]
pub struct SpanRow {
    trace_id: TraceId,
    span_id: [u8; 8],
    parent_span_id: [u8; 8],
    start_time: i64,
    duration_ns: u64,
    service: String,
    name: String,
    kind: i8,
    status: i8,
    status_message: String,
    #[serde(deserialize_with = "restore::attributes")]
    attributes: Attributes,
    text_chunks: Vec<Vec<u64>>,
    attribute_types: String,
    resource: String,
    scope: String,
    events: String,
    links: String,
    flags: u32,
    extra: String,
    version: u64,
}

impl Columns for SpanRow {
    fn attributes(&mut self) -> Option<(&mut Attributes, &[Vec<u64>])> {
        Some((&mut self.attributes, &self.text_chunks))
    }
}

impl SpanRow {
    fn position(&self) -> Position {
        Position {
            start_time: self.start_time,
            duration_ns: self.duration_ns,
            span_id: self.span_id,
        }
    }
}

/// The current copy of each span, by trace and then by position.
pub fn into_spans(mut rows: Vec<SpanRow>) -> Result<Vec<StoredSpan>> {
    rows.sort_by_key(|row| (row.trace_id, row.span_id, Reverse(row.version)));
    rows.dedup_by_key(|row| (row.trace_id, row.span_id));
    rows.sort_unstable_by_key(|row| (row.trace_id, row.position()));
    let mut reader = Reader::default();
    let read = |row: SpanRow| {
        let trace_id = row.trace_id;
        let span = reader.read(row);
        span.with_context(|| format!("a stored span of {trace_id} is malformed"))
    };
    rows.into_iter().map(read).collect()
}

#[derive(Default)]
struct Reader {
    origins: Origins,
}

impl Reader {
    fn read(&mut self, row: SpanRow) -> Result<StoredSpan> {
        let (trace_id, position) = (row.trace_id, row.position());
        let extra: Extra = parse(&row.extra)?;
        let start = row.start_time as u64;
        let [start, end] = extra
            .times
            .unwrap_or([start, start.saturating_add(row.duration_ns)]);
        let dropped = extra.dropped.unwrap_or_default();
        let (events, links): (Vec<Document>, Vec<Document>) =
            (parse(&row.events)?, parse(&row.links)?);
        let scope = self.origins.scope(row.scope)?;
        let texts = row.attributes.iter().map(|(key, text)| (&**key, &**text));
        let genai = GenAi::of_stored(&row.name, &scope.0.name, texts);
        let span = Span {
            trace_id: trace_id.0.to_vec(),
            span_id: row.span_id.to_vec(),
            parent_span_id: match row.parent_span_id {
                [0, 0, 0, 0, 0, 0, 0, 0] => Vec::new(),
                parent => parent.to_vec(),
            },
            trace_state: extra.trace_state.unwrap_or_default(),
            flags: row.flags,
            name: row.name,
            kind: extra.kind.unwrap_or(row.kind.into()),
            start_time_unix_nano: start,
            end_time_unix_nano: end,
            attributes: values::read(row.attributes, &row.attribute_types),
            dropped_attributes_count: dropped[0],
            events: events.into_iter().map(Document::into_event).collect(),
            dropped_events_count: dropped[1],
            links: links.into_iter().map(Document::into_link).collect(),
            dropped_links_count: dropped[2],
            status: Some(Status {
                message: row.status_message,
                code: extra.status.unwrap_or(row.status.into()),
            }),
        };
        Ok(StoredSpan {
            trace_id,
            position,
            span,
            service: row.service,
            resource: self.origins.resource(row.resource)?,
            scope,
            genai,
            version: row.version,
        })
    }
}

/// Groups spans by resource and scope, as OTLP has them.
pub fn to_traces_data(spans: impl IntoIterator<Item = StoredSpan>) -> TracesData {
    let resource_spans = origin::group(
        spans.into_iter().map(|it| (it.resource, it.scope, it.span)),
        |(scope, schema_url), spans| ScopeSpans {
            scope: Some(scope),
            spans,
            schema_url,
        },
        |(resource, schema_url), scope_spans| ResourceSpans {
            resource: Some(resource),
            scope_spans,
            schema_url,
        },
    );
    TracesData { resource_spans }
}
