//! Zipkin's JSON v2. A trace's spans wait for each other, because Zipkin lets a client and a
//! server share one span id, and lets a span be reported in fragments.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use indexmap::map::Entry;
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::span::{Event, SpanKind};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use sha2::{Digest, Sha256};

use super::converted::{self, Converted, Spans, add_text, attribute};
use super::object::{self, MICROS, Object, SPAN_ID, TRACE_ID};
use super::tags;
use crate::wire::Json;

/// Beyond this much JSON, the traces that began first are taken as complete.
const MAX_WAITING_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Waiting {
    traces: IndexMap<Vec<u8>, Vec<Fragment>>,
    bytes: usize,
}

struct Fragment {
    /// A time that is not known is zero.
    span: Span,
    service: String,
    address: String,
    is_shared: bool,
    bytes: usize,
}

impl Waiting {
    /// `bytes` is the length of the span's JSON.
    pub fn add(&mut self, span: Json, bytes: usize) -> Result<(), String> {
        let given = Object::of(span);
        let fragment = read(&given, bytes).map_err(|why| given.blame("name", why))?;
        self.traces
            .entry(fragment.span.trace_id.clone())
            .or_default()
            .push(fragment);
        self.bytes += bytes;
        Ok(())
    }

    pub fn take_excess(&mut self) -> Spans<'static> {
        let is_full = self.bytes > MAX_WAITING_BYTES;
        self.take(if is_full {
            self.traces.len().div_ceil(2)
        } else {
            0
        })
    }

    pub fn take_all(&mut self) -> Spans<'static> {
        self.take(self.traces.len())
    }

    fn take(&mut self, count: usize) -> Spans<'static> {
        if count == 0 {
            return Box::new(std::iter::empty());
        }
        let traces = Vec::from_iter(self.traces.drain(..count).map(|(_, trace)| trace));
        self.bytes -= traces.iter().flatten().map(|it| it.bytes).sum::<usize>();
        Box::new(traces.into_iter().flat_map(assemble))
    }
}

fn read(given: &Object, bytes: usize) -> Result<Fragment, String> {
    let (local, remote) = (
        given.object("localEndpoint"),
        given.object("remoteEndpoint"),
    );
    let mut attributes = given.attributes("tags")?;
    add_text(&mut attributes, "peer.service", &remote.text("serviceName"));
    add_endpoint(&mut attributes, "network.local", &local);
    add_endpoint(&mut attributes, "network.peer", &remote);
    let start = given.optional_nanos("timestamp", MICROS)?;
    let span = Span {
        trace_id: given.id("traceId", TRACE_ID)?,
        span_id: given.id("id", SPAN_ID)?,
        parent_span_id: given.id("parentId", SPAN_ID)?,
        name: given.text("name"),
        kind: converted::kind(&given.text("kind")),
        start_time_unix_nano: start,
        end_time_unix_nano: start.saturating_add(given.optional_nanos("duration", MICROS)?),
        attributes,
        events: given.each("annotations", event)?,
        ..Span::default()
    };
    Ok(Fragment {
        span,
        service: local.text("serviceName"),
        address: address(&local),
        is_shared: given.text("shared") == "true",
        bytes,
    })
}

fn address(endpoint: &Object) -> String {
    endpoint.text(if endpoint.has("ipv4") { "ipv4" } else { "ipv6" })
}

fn add_endpoint(attributes: &mut Vec<KeyValue>, prefix: &str, endpoint: &Object) {
    add_text(attributes, &format!("{prefix}.address"), &address(endpoint));
    if let Ok(port @ 1..) = endpoint.text("port").parse::<i64>() {
        attributes.push(attribute(
            format!("{prefix}.port"),
            Some(Value::IntValue(port)),
        ));
    }
}

fn event(annotation: Object) -> Result<Event, String> {
    let text = annotation.text("value");
    let (name, attributes) = split_annotation(&text).unwrap_or((text, Vec::new()));
    Ok(Event {
        time_unix_nano: annotation.nanos("timestamp", MICROS)?,
        name,
        attributes,
        dropped_attributes_count: 0,
    })
}

/// OpenTelemetry's exporters write an event as `{"name": {…}}`, `"name":{…}`, `name: {…}` or
/// `name|{…}|0`.
fn split_annotation(text: &str) -> Option<(String, Vec<KeyValue>)> {
    let unwrapped = text
        .strip_prefix('{')
        .and_then(|rest| rest.strip_suffix('}'));
    let text = unwrapped.unwrap_or(text);
    let (name, rest) = text.split_at(text.find('{')?);
    let name = name.trim_end().strip_suffix([':', '|'])?;
    let (fields, after) = rest.split_at(rest.rfind('}')? + 1);
    if !after.is_empty() && !after.starts_with('|') {
        return None;
    }
    let fields = Json::checked(fields.as_bytes()).ok()?;
    let name = Json::checked(name.as_bytes()).map_or_else(|_| name.into(), Json::text);
    Some((name, object::attributes(fields)))
}

fn assemble(mut trace: Vec<Fragment>) -> impl Iterator<Item = Result<Converted, String>> {
    separate_halves(&mut trace);
    let starts = trace.iter().map(|it| it.span.start_time_unix_nano);
    let first_start = starts.filter(|start| *start > 0).min();
    let mut spans = IndexMap::<_, Fragment>::new();
    for fragment in trace {
        match spans.entry(fragment.span.span_id.clone()) {
            Entry::Occupied(mut first) => first.get_mut().merge(fragment),
            Entry::Vacant(place) => _ = place.insert(fragment),
        }
    }
    spans
        .into_values()
        .map(move |span| span.finish(first_start))
}

/// Makes the server's half of a shared span a child of the client's, under an id that is the same
/// in every import. What the server did meanwhile moves with it.
fn separate_halves(trace: &mut [Fragment]) {
    let clients = trace.iter().filter(|it| it.span.kind() == SpanKind::Client);
    let clients: HashSet<_> = clients.map(|it| it.span.span_id.clone()).collect();
    let mut halves = HashMap::new();
    for Fragment {
        span,
        service,
        address,
        is_shared,
        ..
    } in &mut *trace
    {
        // Older senders do not mark it.
        *is_shared |= span.kind() == SpanKind::Server && clients.contains(&span.span_id);
        if *is_shared {
            let host = [&span.span_id, service.as_bytes(), address.as_bytes()].concat();
            let own_id = Sha256::digest(host)[..SPAN_ID].to_vec();
            span.parent_span_id = std::mem::replace(&mut span.span_id, own_id.clone());
            for address in [address.clone(), String::new()] {
                let key = (span.parent_span_id.clone(), service.clone(), address);
                halves.insert(key, own_id.clone());
            }
        }
    }
    for child in trace.iter_mut().filter(|it| !it.is_shared) {
        let half_at = |address: &str| {
            halves.get(&(
                child.span.parent_span_id.clone(),
                child.service.clone(),
                address.into(),
            ))
        };
        if let Some(half) = half_at(&child.address).or_else(|| half_at("")) {
            child.span.parent_span_id = half.clone();
        }
    }
}

impl Fragment {
    fn merge(&mut self, other: Self) {
        let (span, more) = (&mut self.span, other.span);
        if *span == more {
            return;
        }
        fill(&mut self.service, other.service);
        fill(&mut span.name, more.name);
        fill(&mut span.kind, more.kind);
        fill(&mut span.parent_span_id, more.parent_span_id);
        if span.start_time_unix_nano == 0 {
            span.start_time_unix_nano = more.start_time_unix_nano;
        }
        span.end_time_unix_nano = span.end_time_unix_nano.max(more.end_time_unix_nano);
        span.attributes.extend(more.attributes);
        span.events.extend(more.events);
    }

    fn finish(self, first_start: Option<u64>) -> Result<Converted, String> {
        let mut span = self.span;
        if span.start_time_unix_nano == 0 {
            let first_event = span.events.iter().map(|event| event.time_unix_nano).min();
            let why = || {
                format!(
                    "Rejected the span {:?}: its trace has no timestamp.",
                    span.name
                )
            };
            let start = first_event.or(first_start).ok_or_else(why)?;
            span.start_time_unix_nano = start;
            span.end_time_unix_nano = span.end_time_unix_nano.saturating_add(start);
        }
        fill(&mut span.kind, SpanKind::Internal.into());
        // Python's exporter copies the resource into the tags.
        tags::take_if(&mut span.attributes, "service.name", |name| {
            name == self.service
        });
        let mut converted = Converted {
            span,
            ..Converted::default()
        };
        converted.name_service(&self.service);
        tags::lift(&mut converted);
        // Any other value marks a failure, and says why.
        let span = &mut converted.span;
        if let Some(why) = tags::take_if(&mut span.attributes, "error", |why| why != "false") {
            let status = span.status.get_or_insert_default();
            status.set_code(StatusCode::Error);
            fill(&mut status.message, why);
        }
        Ok(converted)
    }
}

fn fill<T: Default + PartialEq>(field: &mut T, value: T) {
    if *field == T::default() {
        *field = value;
    }
}
