//! One trace, by its id.

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use prost::Message;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::App;
use super::problem::{PROBLEM_JSON, Path, Problem, Query};
use super::span_view::TraceView;
use crate::signals::spans::{StoredSpan, TraceId, to_traces_data};
use crate::wire;

const PROTOBUF: &str = "application/x-protobuf";

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(get_trace, delete_trace))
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
    },
}

#[derive(Deserialize, IntoParams)]
pub struct TraceQuery {
    /// `otlp` gives OTLP/JSON.
    #[param(inline)]
    format: Option<Format>,
}

#[derive(Deserialize, ToSchema, Clone, Copy)]
#[serde(rename_all = "lowercase")]
enum Format {
    Json,
    Otlp,
}

pub fn parse_id(text: &str) -> Result<TraceId, Problem> {
    text.parse()
        .map_err(|error| Problem::invalid("traceId", error))
}

/// The trace's spans, of which there is at least one.
pub async fn find(app: &App, trace_id: TraceId) -> Result<Vec<StoredSpan>, Problem> {
    let spans = app.reader.trace(trace_id).await?;
    if spans.is_empty() {
        return Err(Problem::not_found(format!(
            "no trace has the id {trace_id}"
        )));
    }
    Ok(spans)
}

pub fn otlp_json(spans: Vec<StoredSpan>) -> Vec<u8> {
    wire::protobuf_to_json(&to_traces_data(spans).encode_to_vec())
}

/// Builds a response off the async threads, since a trace can have a hundred thousand spans.
pub async fn render(
    build: impl FnOnce() -> Response + Send + 'static,
) -> Result<Response, Problem> {
    tokio::task::spawn_blocking(build)
        .await
        .map_err(Problem::internal)
}

/// Get a trace, with each span once
///
/// With `Accept: application/x-protobuf`, the answer is OTLP's `TracesData`.
#[utoipa::path(get, path = "/traces/{traceId}", tag = "traces",
    params(("traceId" = String, Path, description = "32 hex digits"), TraceQuery),
    responses(
        (status = OK, content((TraceJson = "application/json"), ("application/x-protobuf"))),
        (status = "default", body = Problem, content_type = PROBLEM_JSON)))]
pub async fn get_trace(
    State(app): State<App>,
    Path(trace_id): Path<String>,
    Query(query): Query<TraceQuery>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let trace_id = parse_id(&trace_id)?;
    let spans = find(&app, trace_id).await?;
    let accept = headers
        .get(header::ACCEPT)
        .and_then(|value| value.to_str().ok());
    let wants_protobuf = accept.is_some_and(|accept| accept.contains(PROTOBUF));
    render(move || {
        let (content_type, body) = match query.format {
            _ if wants_protobuf => (PROTOBUF, to_traces_data(spans).encode_to_vec()),
            Some(Format::Otlp) => ("application/json", otlp_json(spans)),
            _ => return Json(TraceView::new(trace_id, &spans)).into_response(),
        };
        ([(header::CONTENT_TYPE, content_type)], body).into_response()
    })
    .await
}

/// Delete a trace, and any of its spans that arrive later
#[utoipa::path(delete, path = "/traces/{traceId}", tag = "traces",
    params(("traceId" = String, Path, description = "32 hex digits")),
    responses(
        (status = NO_CONTENT, description = "Deleted, whether or not it existed"),
        (status = "default", body = Problem, content_type = PROBLEM_JSON)))]
async fn delete_trace(
    State(app): State<App>,
    Path(trace_id): Path<String>,
) -> Result<StatusCode, Problem> {
    app.spans.delete_trace(parse_id(&trace_id)?).await?;
    Ok(StatusCode::NO_CONTENT)
}
