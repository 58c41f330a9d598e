//! One span in full.

use std::collections::HashSet;

use askama::Template;
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::span::{Event, Link};
use tokio::runtime::Handle;

use super::outline::{self, Outline};
use crate::api::span_view::name_or_number;
use crate::genai::exchange::Record;
use crate::signals::attributes::plain;
use crate::signals::logs::{LogFilter, LogPage, LogReader, StoredLog, severity};
use crate::signals::spans::{SpanId, StoredSpan};
use crate::ui::address::Address;
use crate::ui::exchange::Exchange;
use crate::ui::format::{self, Service};
use crate::ui::payload;
use crate::wire::schema::{SPAN_KINDS, STATUS_CODES};

/// A longer value is folded.
const PREVIEW_BYTES: usize = 100;
/// Of attributes, of events, of log records and of links.
const MAX_ITEMS: usize = 1000;

#[derive(Template)]
#[template(path = "panel.html")]
pub struct Panel {
    id: String,
    name: String,
    service: Service,
    zoom: Option<Address>,
    similar: Address,
    error: Option<String>,
    warnings: Vec<String>,
    facts: Vec<(&'static str, String)>,
    exchange: Exchange,
    attributes: Attributes,
    /// Each with its name, and its time after the span's start.
    events: Vec<(String, String, Attributes)>,
    logs: Vec<Log>,
    links: Vec<(String, Address, Attributes)>,
    resource: Attributes,
    scope: String,
    scope_attributes: Attributes,
}

impl askama::filters::HtmlSafe for Panel {}

struct Log {
    /// The severity and the event.
    title: String,
    /// Its time after the span's start.
    after: String,
    body: String,
    attributes: Attributes,
}

#[derive(Template)]
#[template(path = "attributes.html")]
struct Attributes(Vec<Attribute>);

impl askama::filters::HtmlSafe for Attributes {}

struct Attribute {
    key: String,
    kind: &'static str,
    text: String,
    preview: Option<String>,
    /// The search for other spans that have this value.
    search: Option<Address>,
}

pub fn text_of(pair: &KeyValue) -> String {
    match plain::value(pair) {
        serde_json::Value::String(text) => text,
        other => other.to_string(),
    }
}

impl Attributes {
    fn new(pairs: &[KeyValue], can_search: bool) -> Self {
        let attributes = pairs.iter().take(MAX_ITEMS).map(|pair| {
            let kind = match pair.value.as_ref().and_then(|any| any.value.as_ref()) {
                Some(Value::StringValue(_)) => "string",
                Some(Value::BoolValue(_)) => "bool",
                Some(Value::IntValue(_)) => "int",
                Some(Value::DoubleValue(_)) => "double",
                Some(Value::BytesValue(_)) => "bytes",
                Some(Value::ArrayValue(_)) => "array",
                Some(Value::KvlistValue(_)) => "map",
                Some(Value::StringValueStrindex(_)) | None => "empty",
            };
            let text = text_of(pair);
            let is_long = text.len() > PREVIEW_BYTES;
            let is_plain = matches!(kind, "string" | "bool" | "int") && !is_long;
            // A search would take these in a key for its operator.
            let is_plain = is_plain && !pair.key.contains(['=', '!', '<', '>']);
            let search = || Address::search().with("attr", format!("{}={text}", pair.key));
            Attribute {
                key: format::name(&pair.key),
                kind,
                preview: is_long.then(|| format::cut(&text, PREVIEW_BYTES / 2)),
                search: (can_search && is_plain).then(search),
                text: match is_long {
                    true => payload::readable(&text.into()),
                    false => text,
                },
            }
        });
        let mut attributes = Vec::from_iter(attributes);
        attributes.sort_by(|a, b| a.key.cmp(&b.key));
        Self(attributes)
    }
}

impl Panel {
    /// `earlier` is the page of its exchange, counted from the end. Blocks while it reads the span's logs.
    pub fn new(outline: &Outline, place: usize, earlier: usize, reader: &LogReader) -> Self {
        let stored = outline.span(place);
        let mut warnings = warnings(outline, place);
        let logs = logs_of(stored, reader, &mut warnings);
        let (span, scope) = (&stored.span, &stored.scope.0);
        let id = hex::encode(&span.span_id);
        let event = |event: &Event| {
            let after = offset(span.start_time_unix_nano, event.time_unix_nano);
            let attributes = Attributes::new(&event.attributes, false);
            (format::name(&event.name), after, attributes)
        };
        let link = |link: &Link| {
            let trace_id = hex::encode(&link.trace_id);
            let to = Address::trace(&trace_id).with("span", hex::encode(&link.span_id));
            (trace_id, to, Attributes::new(&link.attributes, false))
        };
        let trace = Address::trace(&hex::encode(&span.trace_id));
        let (zoom, here) = (trace.with("zoom", &id), trace.with("span", &id));
        let similar = Address::search().with("service", &stored.service);
        Self {
            name: format::long_text(&span.name),
            service: Service::new(&stored.service),
            zoom: (outline.is_whole && place > 0 && outline.family(place).len() > 1)
                .then_some(zoom),
            similar: similar.with("name", &span.name),
            error: outline::failed(stored).then(|| format::long_text(stored.status().1)),
            warnings,
            facts: facts(outline, place),
            exchange: Exchange::page(
                &with_logged_events(stored, &logs).exchange(),
                earlier,
                Some(&here),
            ),
            attributes: Attributes::new(&span.attributes, true),
            events: span.events.iter().take(MAX_ITEMS).map(event).collect(),
            logs: logs
                .iter()
                .map(|log| Log::new(log, span.start_time_unix_nano))
                .collect(),
            links: span.links.iter().take(MAX_ITEMS).map(link).collect(),
            resource: Attributes::new(&stored.resource.0.attributes, true),
            scope: format::name(format!("{} {}", scope.name, scope.version).trim()),
            scope_attributes: Attributes::new(&scope.attributes, false),
            id,
        }
    }
}

impl Log {
    fn new(log: &StoredLog, span_start: u64) -> Self {
        let level = Some(log.severity)
            .filter(|severity| *severity > 0)
            .map(severity::level);
        let title = format!(
            "{} {}",
            level.unwrap_or_default().to_uppercase(),
            log.event_name()
        );
        let body = log.record.body.as_ref().map(plain::of_any);
        Self {
            title: format::name(title.trim()),
            after: offset(span_start, log.key.time),
            body: body.as_ref().map(payload::readable).unwrap_or_default(),
            attributes: Attributes::new(&log.record.attributes, false),
        }
    }
}

/// Oldest first. The span is shown even if they cannot be read.
fn logs_of(span: &StoredSpan, reader: &LogReader, warnings: &mut Vec<String>) -> Vec<StoredLog> {
    let filter = LogFilter {
        trace_id: Some(span.trace_id),
        span_id: SpanId::try_from(&*span.span.span_id).ok(),
        ..LogFilter::default()
    };
    let found = Handle::current().block_on(reader.search(&filter, MAX_ITEMS, None));
    let LogPage { mut logs, next } = found.unwrap_or_else(|error| {
        warnings.push(format!("Its logs cannot be read: {error}"));
        LogPage::default()
    });
    if next.is_some() {
        warnings.push(format!(
            "Of its log records, the newest {MAX_ITEMS} are shown."
        ));
    }
    logs.reverse();
    logs
}

/// A sender may write a message both ways, so a kind of event that the span has is not added.
fn with_logged_events<'a>(span: &'a StoredSpan, logs: &'a [StoredLog]) -> Record<'a> {
    let mut record = span.record();
    let known: HashSet<_> = record.events.iter().map(|event| event.name).collect();
    let events = logs.iter().map(StoredLog::event);
    record
        .events
        .extend(events.filter(|event| event.is_of_its_span() && !known.contains(event.name)));
    record
}

fn offset(origin: u64, time: u64) -> String {
    let sign = if time < origin { '−' } else { '+' };
    format!("{sign}{}", format::duration(time.abs_diff(origin)))
}

fn facts(outline: &Outline, place: usize) -> Vec<(&'static str, String)> {
    let stored = outline.span(place);
    let StoredSpan { span, genai, .. } = stored;
    let start = outline
        .origin
        .map(|origin| offset(origin, span.start_time_unix_nano));
    let usage = genai.usage.unwrap_or_default();
    let status = Some(stored.status().0).filter(|code| *code != 0 && !outline::failed(stored));
    let status = status.map(|code| name_or_number(STATUS_CODES, code));
    let mut facts = vec![
        ("Duration", format::duration(stored.duration_nanos())),
        ("Start", start.unwrap_or_default()),
        ("Kind", name_or_number(SPAN_KINDS, span.kind)),
        ("Status", status.unwrap_or_default()),
        ("Model", genai.model.clone()),
        ("Agent", genai.agent.clone()),
        ("Tool", genai.tool.clone()),
    ];
    // A sum over only some of its descendants would mislead.
    let counted = if outline.is_whole {
        outline.family(place)
    } else {
        place..place + 1
    };
    facts.extend(outline.usage(counted));
    facts.extend([
        ("Cached", format::count_if_any(usage.cache_read.into())),
        ("Reasoning", format::count_if_any(usage.reasoning.into())),
        ("Trace state", format::name(&span.trace_state)),
    ]);
    facts.retain(|(_, value)| !value.is_empty());
    facts
}

fn warnings(outline: &Outline, place: usize) -> Vec<String> {
    let span = &outline.span(place).span;
    let mut warnings = Vec::new();
    if outline.is_detached(place) {
        let parent = hex::encode(&span.parent_span_id);
        warnings.push(match outline.find(&parent) {
            Some(_) => format!("Its line of parents, from {parent} on, runs in a circle."),
            None => format!("Its parent, {parent}, has not arrived."),
        });
    }
    if let Some(parent) = outline.nodes[place].parent
        && let parent_start = outline.span(parent).span.start_time_unix_nano
        && parent_start > span.start_time_unix_nano
    {
        let early = format::duration(parent_start - span.start_time_unix_nano);
        warnings.push(format!(
            "It starts {early} before its parent, so their clocks may differ."
        ));
    }
    if span.end_time_unix_nano < span.start_time_unix_nano {
        warnings.push("It has no end yet, or one before its start.".into());
    }
    for (noun, sent, dropped) in [
        (
            "attribute",
            span.attributes.len(),
            span.dropped_attributes_count,
        ),
        ("event", span.events.len(), span.dropped_events_count),
        ("link", span.links.len(), span.dropped_links_count),
    ] {
        if dropped > 0 {
            let dropped = format::counted(dropped.into(), noun);
            warnings.push(format!("The sender dropped {dropped}."));
        }
        if sent > MAX_ITEMS {
            warnings.push(format!(
                "Of {sent} {noun}s, the first {MAX_ITEMS} are shown."
            ));
        }
    }
    warnings
}
