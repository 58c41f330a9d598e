//! The JSON of Jaeger's v1 API and of its "Download JSON": an answer with traces, or one trace.

use std::collections::HashMap;

use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::span::Link;

use super::converted::{Converted, Spans};
use super::object::{MICROS, Object, SPAN_ID, TRACE_ID};
use super::tags;
use crate::wire::{Json, JsonType};

/// The only flag that means the same in OTLP.
const SAMPLED: u32 = 1;

pub fn spans(json: Json) -> Spans {
    let traces = json.member("data");
    match traces.json_type() {
        JsonType::List => Box::new(traces.items().flat_map(of_trace)),
        _ => of_trace(json),
    }
}

fn of_trace(trace: Json) -> Spans {
    let trace = Object::of(trace);
    let processes: HashMap<_, _> = trace.get("processes").members().collect();
    Box::new(trace.get("spans").items().map(move |span| {
        let span = Object::of(span);
        let listed = processes.get(&span.text("processID")).copied();
        let process = Object::of(listed.unwrap_or(span.get("process")));
        convert(&span, &process).map_err(|why| span.blame("operationName", why))
    }))
}

fn convert(given: &Object, process: &Object) -> Result<Converted, String> {
    let start = given.nanos("startTime", MICROS)?;
    let mut span = Span {
        trace_id: given.id("traceID", TRACE_ID)?,
        span_id: given.id("spanID", SPAN_ID)?,
        name: given.text("operationName"),
        start_time_unix_nano: start,
        end_time_unix_nano: start.saturating_add(given.optional_nanos("duration", MICROS)?),
        flags: given.text("flags").parse().unwrap_or(0) & SAMPLED,
        attributes: tags::list(given, "tags")?,
        events: given.each("logs", |log| tags::event(log, MICROS))?,
        ..Span::default()
    };
    read_references(given, &mut span)?;
    let mut converted = Converted {
        resource: tags::list(process, "tags")?,
        span,
        ..Converted::default()
    };
    converted.name_service(&process.text("serviceName"));
    tags::lift(&mut converted);
    Ok(converted)
}

/// As in Jaeger, the parent is the first `CHILD_OF` within the trace, or else any reference
/// within it. The other references are links.
fn read_references(given: &Object, span: &mut Span) -> Result<(), String> {
    let mut references = given.each("references", |reference| {
        let link = Link {
            trace_id: reference.id("traceID", TRACE_ID)?,
            span_id: reference.id("spanID", SPAN_ID)?,
            ..Link::default()
        };
        Ok((link, reference.text("refType") == "CHILD_OF"))
    })?;
    let is_own = |link: &Link| link.trace_id == span.trace_id;
    let child_of = references
        .iter()
        .position(|(link, is_child)| *is_child && is_own(link));
    let parent = child_of.or_else(|| references.iter().position(|(link, _)| is_own(link)));
    span.parent_span_id = match parent {
        Some(at) => references.remove(at).0.span_id,
        None => given.id("parentSpanID", SPAN_ID)?,
    };
    span.links = references.into_iter().map(|(link, _)| link).collect();
    Ok(())
}
