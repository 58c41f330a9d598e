//! Grafana's data frames, which have a row for each span: from its inspector, or its query API.

use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::span::Link;

use super::converted::{self, Converted, Spans};
use super::object::{MILLIS, Object, SPAN_ID, TRACE_ID};
use super::tags;
use crate::wire::Json;

/// Older versions keep these as JSON within a string.
const LISTS: [&str; 4] = ["tags", "serviceTags", "logs", "references"];

/// Finds the frames, wherever the given answer has them.
pub fn spans(json: Json) -> Spans {
    let given = Object::of(json);
    if given.has("response") {
        return spans(given.get("response"));
    }
    let results = given.get("results").members();
    let lists = results.map(|(_, result)| result.member("frames"));
    let lists = lists.chain([given.get("frames"), given.get("series")]);
    let frames = lists.flat_map(Json::items).chain([json]);
    Box::new(
        frames
            .flat_map(rows)
            .map(|row| convert(&row).map_err(|why| row.blame("operationName", why))),
    )
}

/// None of a frame that is not a trace, such as the node graph that comes with one.
fn rows(frame: Json) -> impl Iterator<Item = Object> {
    let frame = Object::of(frame);
    let name = |field: Json| field.member("name").text();
    let fields = frame.get("fields").items();
    let inline = fields.map(|field| (name(field), field.member("values")));
    let names = frame.get("schema").member("fields").items().map(name);
    let apart = names.zip(frame.get("data").member("values").items());
    let columns = inline
        .chain(apart)
        .map(|(name, cells)| (name, cells.items()));
    let mut columns = Vec::from_iter(columns);
    std::iter::from_fn(move || {
        let cells = columns.iter_mut();
        let row = cells.filter_map(|(name, cells)| Some((name.clone(), cells.next()?)));
        Some(Object(row.collect())).filter(|row| row.has("spanID") && row.has("operationName"))
    })
}

fn convert(row: &Object) -> Result<Converted, String> {
    let texts = LISTS.map(|key| (key, row.text(key)));
    let mut lists = Object(Vec::new());
    for (key, text) in texts.iter().filter(|(_, text)| !text.is_empty()) {
        let list = Json::checked(text.as_bytes()).map_err(|_| format!("{key} must be a list"))?;
        lists.0.push((key.to_string(), list));
    }
    let start = row.nanos("startTime", MILLIS)?;
    let span = Span {
        trace_id: row.id("traceID", TRACE_ID)?,
        span_id: row.id("spanID", SPAN_ID)?,
        parent_span_id: row.id("parentSpanID", SPAN_ID)?,
        trace_state: row.text("traceState"),
        name: row.text("operationName"),
        kind: converted::kind(&row.text("kind")),
        start_time_unix_nano: start,
        end_time_unix_nano: start.saturating_add(row.optional_nanos("duration", MILLIS)?),
        attributes: tags::list(&lists, "tags")?,
        events: lists.each("logs", |log| tags::event(log, MILLIS))?,
        links: lists.each("references", link)?,
        status: converted::status(&row.text("statusCode"), row.text("statusMessage")),
        ..Span::default()
    };
    let mut converted = Converted {
        resource: tags::list(&lists, "serviceTags")?,
        scope: InstrumentationScope {
            name: row.text("instrumentationLibraryName"),
            version: row.text("instrumentationLibraryVersion"),
            ..InstrumentationScope::default()
        },
        span,
        ..Converted::default()
    };
    converted.name_service(&row.text("serviceName"));
    tags::lift(&mut converted);
    Ok(converted)
}

fn link(reference: Object) -> Result<Link, String> {
    Ok(Link {
        trace_id: reference.id("traceID", TRACE_ID)?,
        span_id: reference.id("spanID", SPAN_ID)?,
        attributes: tags::list(&reference, "tags")?,
        ..Link::default()
    })
}
