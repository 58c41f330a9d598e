//! One span in full.

use askama::Template;
use opentelemetry_proto::tonic::trace::v1::span::{Event, Link};
use tokio::runtime::Handle;

use super::failure::Failure;
use super::outline::{self, Outline};
use super::said;
use crate::api::span_view::name_or_number;
use crate::signals::attributes::plain;
use crate::signals::logs::{LogPage, LogReader, StoredLog, severity};
use crate::signals::spans::StoredSpan;
use crate::ui::address::Address;
use crate::ui::attributes::{Attributes, MAX_ITEMS};
use crate::ui::exchange::Exchange;
use crate::ui::format::{self, Service};
use crate::ui::visit::Visit;
use crate::ui::{logs, payload};
use crate::wire::schema::{SPAN_KINDS, STATUS_CODES};

#[derive(Template)]
#[template(path = "panel.html")]
pub struct Panel {
    id: String,
    name: String,
    service: Service,
    zoom: Option<Address>,
    similar: Address,
    review: Address,
    failure: Option<Failure>,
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
    context: Address,
    attributes: Attributes,
}

impl Panel {
    /// `earlier` is the page of its exchange, counted from the end. Blocks while it reads the span's logs.
    pub fn new(outline: &Outline, place: usize, earlier: usize, visit: &Visit) -> Self {
        let stored = outline.span(place);
        let mut warnings = warnings(outline, place);
        let logs = logs_of(stored, visit.logs(), &mut warnings);
        let (span, scope) = (&stored.span, &stored.scope.0);
        let id = hex::encode(&span.span_id);
        let event = |event: &Event| {
            let after = offset(span.start_time_unix_nano, event.time_unix_nano);
            let attributes = Attributes::new(&event.attributes, None);
            (format::name(&event.name), after, attributes)
        };
        let link = |link: &Link| {
            let trace_id = hex::encode(&link.trace_id);
            let to = Address::trace(&trace_id).with("span", hex::encode(&link.span_id));
            (trace_id, to, Attributes::new(&link.attributes, None))
        };
        let trace_id = hex::encode(&span.trace_id);
        let here = Address::trace(&trace_id).with("span", &id);
        let zoom = here
            .with("zoom", &id)
            .with("find", visit.address.get("find"));
        Self {
            name: match span.name.trim() {
                "" => format::title(""),
                _ => format::long_text(&span.name),
            },
            service: Service::new(&stored.service),
            zoom: (outline.is_whole && place > 0 && outline.family(place).len() > 1)
                .then_some(zoom),
            similar: Address::search().of_operation(&stored.service, &span.name),
            review: Address::review(&trace_id).with("span", &id),
            failure: Failure::of(stored, &logs),
            warnings,
            facts: facts(outline, place),
            exchange: Exchange::page(&said::exchange(stored, &logs), earlier, Some(&here)),
            attributes: Attributes::new(&span.attributes, Some(&Address::search())),
            events: span.events.iter().take(MAX_ITEMS).map(event).collect(),
            logs: logs
                .iter()
                .map(|log| Log::new(log, span.start_time_unix_nano))
                .collect(),
            links: span.links.iter().take(MAX_ITEMS).map(link).collect(),
            resource: Attributes::new(&stored.resource.0.attributes, Some(&Address::search())),
            scope: format::name(format!("{} {}", scope.name, scope.version).trim()),
            scope_attributes: Attributes::new(&scope.attributes, None),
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
            context: logs::context_of(log),
            attributes: Attributes::new(&log.record.attributes, None),
        }
    }
}

/// Oldest first. The span is shown even if they cannot be read.
fn logs_of(span: &StoredSpan, reader: &LogReader, warnings: &mut Vec<String>) -> Vec<StoredLog> {
    let found = Handle::current().block_on(said::logs(span, reader));
    let LogPage { logs, next } = found.unwrap_or_else(|error| {
        warnings.push(format!("Its logs cannot be read: {error}"));
        LogPage::default()
    });
    if next.is_some() {
        warnings.push(format!(
            "Of its log records, the newest {MAX_ITEMS} are shown."
        ));
    }
    logs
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
