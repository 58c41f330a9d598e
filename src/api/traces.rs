//! One trace, by its id.

use axum::Json;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use prost::Message;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::App;
use super::params;
use super::problem::{Path, Problem, Query};
use super::routing::{Description, Route, delete, get};
use super::span_view::{SpanView, TraceView};
use crate::signals::spans::query::{MAX_WHOLE_SPANS, PART_SPANS, Part, TimeRange};
use crate::signals::spans::{StoredSpan, TraceId, to_traces_data};
use crate::wire;

pub const NEXT_CURSOR_HEADER: &str = "next-cursor";
const MAX_PART_SPANS: u32 = 100_000;
pub const PROTOBUF: &str = "application/x-protobuf";

pub fn routes() -> Vec<Route> {
    vec![
        get(
            "/traces/{traceId}",
            "Get a trace, with each span once",
            get_trace,
        )
        .named("get_trace")
        .note(
            "With `Accept: application/x-protobuf`, the answer is OTLP's `TracesData`. \
             A trace of over two million spans must be read in parts, with `limit` and \
             `cursor`.",
        )
        .describe(describe_trace)
        .describe(describe_id)
        .describe(|it| it.gives_header("next-cursor", "Present if more parts follow")),
        get("/traces/{traceId}/spans/{spanId}", "Get one span", get_span)
            .named("get_span")
            .describe(describe_id)
            .describe(|it| it.explain_parameter("spanId", "16 hex digits"))
            .describe(|it| {
                let span = it.component_of::<SpanView>();
                it.gives_json("200", span);
            }),
        delete(
            "/traces/{traceId}",
            "Delete a trace and its logs, and any of either that arrive later",
            delete_trace,
        )
        .named("delete_trace")
        .describe(describe_id)
        .describe(|it| it.means("204", "Deleted, whether or not it existed")),
    ]
}

/// A trace, which with `format=otlp` is OTLP's `TracesData`.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes")]
pub enum TraceJson {
    Flat(TraceView<'static>),
    Otlp {
        #[schema(value_type = Vec<Object>, rename = "resourceSpans")]
        resource_spans: (),
        /// Only where `limit` or `cursor` was given. Null on the last part.
        #[schema(rename = "nextCursor")]
        next_cursor: Option<String>,
    },
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TraceQuery {
    /// `otlp` gives OTLP/JSON.
    #[param(inline)]
    format: Option<Format>,
    /// Gives a part of at most this many spans. Without it and `cursor`, the trace is given whole.
    #[param(minimum = 1, maximum = 100000)]
    limit: Option<u32>,
    /// The `nextCursor` of the part before.
    cursor: Option<String>,
}

#[derive(Deserialize, ToSchema, Clone, Copy)]
#[serde(rename_all = "lowercase")]
enum Format {
    Json,
    Otlp,
}

pub fn describe_trace(description: &mut Description) {
    let trace = description.component_of::<TraceJson>();
    description.gives_json("200", trace);
    description.gives("200", PROTOBUF, None);
}

fn describe_id(description: &mut Description) {
    description.explain_parameter("traceId", "32 hex digits");
}

pub fn parse_id(text: &str) -> Result<TraceId, Problem> {
    text.parse()
        .map_err(|error| Problem::invalid("traceId", error))
}

pub fn not_found(trace_id: TraceId) -> Problem {
    Problem::not_found(format!("no trace has the id {trace_id}"))
}

async fn whole(app: &App, trace_id: TraceId) -> Result<Part, Problem> {
    let Some(spans) = app.reader.trace(trace_id, MAX_WHOLE_SPANS).await? else {
        let why = format!(
            "this trace has over {MAX_WHOLE_SPANS} spans, or is too large for max_result_size or \
             query_memory. Read it in parts: add limit={PART_SPANS}, and pass each nextCursor as cursor"
        );
        return Err(
            Problem::new(StatusCode::UNPROCESSABLE_ENTITY, why).with_code("trace-too-large")
        );
    };
    let next = None;
    Ok(Part {
        trace_id,
        spans,
        next,
    })
}

pub fn otlp_json(spans: Vec<StoredSpan>) -> Vec<u8> {
    wire::protobuf_to_json::<wire::Traces>(&to_traces_data(spans).encode_to_vec())
}

fn with_next_cursor(mut object: Vec<u8>, next: Option<String>) -> Vec<u8> {
    object.pop();
    let comma = if object.len() > 1 { "," } else { "" };
    let next = serde_json::Value::from(next);
    object.extend(format!(r#"{comma}"nextCursor":{next}}}"#).into_bytes());
    object
}

pub fn wants_protobuf(headers: &HeaderMap) -> bool {
    let accept = headers.get(header::ACCEPT).and_then(|it| it.to_str().ok());
    accept.is_some_and(|accept| accept.contains(PROTOBUF))
}

/// Builds a response off the async threads, since a trace can have a hundred thousand spans.
pub async fn render(
    build: impl FnOnce() -> Response + Send + 'static,
) -> Result<Response, Problem> {
    tokio::task::spawn_blocking(build)
        .await
        .map_err(Problem::internal)
}

pub async fn get_trace(
    app: &App,
    Path(trace_id): Path<String>,
    Query(query): Query<TraceQuery>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let trace_id = parse_id(&trace_id)?;
    let from = params::read("cursor", &query.cursor, str::parse)?;
    let limit = params::within("limit", query.limit, PART_SPANS as u32, MAX_PART_SPANS)?;
    let in_parts = query.limit.is_some() || from.is_some();
    let Part { spans, next, .. } = match in_parts {
        true => app.reader.part(trace_id, from, limit as usize).await?,
        false => whole(app, trace_id).await?,
    };
    // An empty later part is no 404: the remaining spans may have been replaced or have expired.
    if spans.is_empty() && from.is_none() {
        return Err(not_found(trace_id));
    }
    render(move || {
        let next = next.map(|next| next.to_string());
        let next_header = AppendHeaders(next.clone().map(|next| (NEXT_CURSOR_HEADER, next)));
        let (content_type, body) = match query.format {
            _ if wants_protobuf(&headers) => (PROTOBUF, to_traces_data(spans).encode_to_vec()),
            Some(Format::Otlp) if in_parts => {
                ("application/json", with_next_cursor(otlp_json(spans), next))
            }
            Some(Format::Otlp) => ("application/json", otlp_json(spans)),
            _ => {
                let view = TraceView::new(trace_id, &spans, in_parts.then_some(next));
                return (next_header, Json(view)).into_response();
            }
        };
        ([(header::CONTENT_TYPE, content_type)], next_header, body).into_response()
    })
    .await
}

async fn get_span(
    app: &App,
    Path(trace_id): Path<String>,
    Path(span_id): Path<String>,
) -> Result<Response, Problem> {
    let trace_id = parse_id(&trace_id)?;
    let span_id = params::span_id(&span_id).map_err(|why| Problem::invalid("spanId", why))?;
    let found = app.reader.span(trace_id, span_id, TimeRange::default());
    let missing = || Problem::not_found(format!("trace {trace_id} has no such span"));
    let span = found.await?.ok_or_else(missing)?;
    render(move || Json(SpanView::new(&span)).into_response()).await
}

async fn delete_trace(app: &App, Path(trace_id): Path<String>) -> Result<StatusCode, Problem> {
    app.spans.delete_trace(parse_id(&trace_id)?).await?;
    Ok(StatusCode::NO_CONTENT)
}
