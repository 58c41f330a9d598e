//! Our API's readable JSON of a trace, which `spanhouse trace --json` prints too.

use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::span::{Event, Link};

use super::converted::{self, Converted, Spans};
use super::object::{Object, SPAN_ID, TRACE_ID};
use crate::wire::Json;

pub fn spans(trace: Json) -> Spans {
    let spans = trace.member("spans").items().map(Object::of);
    Box::new(spans.map(|span| convert(&span).map_err(|why| span.blame("name", why))))
}

fn convert(given: &Object) -> Result<Converted, String> {
    let scope = given.object("scope");
    let span = Span {
        trace_id: given.id("traceId", TRACE_ID)?,
        span_id: given.id("spanId", SPAN_ID)?,
        parent_span_id: given.id("parentSpanId", SPAN_ID)?,
        trace_state: given.text("traceState"),
        flags: given.text("flags").parse().unwrap_or(0),
        name: given.text("name"),
        kind: converted::kind(&given.text("kind")),
        start_time_unix_nano: given.nanos("startTimeUnixNano", 1)?,
        end_time_unix_nano: given.nanos("endTimeUnixNano", 1)?,
        attributes: given.attributes("attributes")?,
        events: given.each("events", event)?,
        links: given.each("links", link)?,
        status: converted::status(&given.text("status"), given.text("statusMessage")),
        ..Span::default()
    };
    Ok(Converted {
        resource: given.attributes("resource")?,
        scope: InstrumentationScope {
            name: scope.text("name"),
            version: scope.text("version"),
            attributes: scope.attributes("attributes")?,
            dropped_attributes_count: 0,
        },
        span,
        ..Converted::default()
    })
}

fn event(given: Object) -> Result<Event, String> {
    Ok(Event {
        time_unix_nano: given.time("time")?,
        name: given.text("name"),
        attributes: given.attributes("attributes")?,
        dropped_attributes_count: 0,
    })
}

fn link(given: Object) -> Result<Link, String> {
    Ok(Link {
        trace_id: given.id("traceId", TRACE_ID)?,
        span_id: given.id("spanId", SPAN_ID)?,
        trace_state: given.text("traceState"),
        attributes: given.attributes("attributes")?,
        ..Link::default()
    })
}
