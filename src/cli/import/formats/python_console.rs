//! What the Python SDK's `ConsoleSpanExporter` prints: an object for each span.

use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::span::{Event, Link};

use super::converted::{self, Converted, Spans};
use super::object::{Object, SPAN_ID, TRACE_ID};
use crate::wire::Json;

pub fn spans(span: Json) -> Spans {
    let span = Object::of(span);
    Box::new(std::iter::once(
        convert(&span).map_err(|why| span.blame("name", why)),
    ))
}

fn convert(given: &Object) -> Result<Converted, String> {
    let [context, status, resource] =
        ["context", "status", "resource"].map(|key| given.object(key));
    let span = Span {
        trace_id: context.id("trace_id", TRACE_ID)?,
        span_id: context.id("span_id", SPAN_ID)?,
        parent_span_id: given.id("parent_id", SPAN_ID)?,
        trace_state: trace_state(&context),
        name: given.text("name"),
        kind: converted::kind(&given.text("kind")),
        start_time_unix_nano: given.time("start_time")?,
        end_time_unix_nano: if given.has("end_time") {
            given.time("end_time")?
        } else {
            0
        },
        attributes: given.attributes("attributes")?,
        events: given.each("events", event)?,
        links: given.each("links", link)?,
        status: converted::status(&status.text("status_code"), status.text("description")),
        ..Span::default()
    };
    Ok(Converted {
        resource: match resource.has("attributes") {
            true => resource.attributes("attributes")?,
            // Early versions print the attributes alone.
            false => given.attributes("resource")?,
        },
        schema_url: resource.text("schema_url"),
        span,
        ..Converted::default()
    })
}

fn event(given: Object) -> Result<Event, String> {
    Ok(Event {
        time_unix_nano: given.time("timestamp")?,
        name: given.text("name"),
        attributes: given.attributes("attributes")?,
        dropped_attributes_count: 0,
    })
}

fn link(given: Object) -> Result<Link, String> {
    let context = given.object("context");
    Ok(Link {
        trace_id: context.id("trace_id", TRACE_ID)?,
        span_id: context.id("span_id", SPAN_ID)?,
        trace_state: trace_state(&context),
        attributes: given.attributes("attributes")?,
        ..Link::default()
    })
}

/// `a=1,b=2` from `['{key=a, value=1}', '{key=b, value=2}']`.
fn trace_state(context: &Object) -> String {
    let printed = context.text("trace_state");
    let pairs = printed.split("{key=").filter_map(|pair| {
        let (key, rest) = pair.split_once(", value=")?;
        Some(format!("{key}={}", rest.rsplit_once('}')?.0))
    });
    Vec::from_iter(pairs).join(",")
}
