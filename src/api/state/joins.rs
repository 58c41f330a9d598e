//! From a state record to its spans, which may be on another backend.

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::call::unescape_id;
use crate::api::filter::FilterParams;
use crate::api::params::RangeParams;
use crate::api::problem::{PROBLEM_JSON, Path, Problem, Query};
use crate::api::search::{self, CursorParams, TraceList};
use crate::api::traces::TraceJson;
use crate::api::{App, traces};
use crate::state::{Criteria, Error};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(get_result_trace))
        .routes(routes!(list_thread_traces))
}

/// Get the trace of an experiment result
#[utoipa::path(get, path = "/experiment-results/{id}/trace", tag = "experiments",
    params(("id" = String, Path), traces::TraceQuery),
    responses(
        (status = OK, content((TraceJson = "application/json"), ("application/x-protobuf"))),
        (status = "default", body = Problem, content_type = PROBLEM_JSON)))]
async fn get_result_trace(
    State(app): State<App>,
    Path(id): Path<String>,
    query: Query<traces::TraceQuery>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let experiments = app.state.experiments()?;
    let result = experiments
        .result(unescape_id(&id), &Criteria::default())
        .await?;
    let trace_id = result.optional_text("traceId");
    let trace_id = trace_id.filter(|id| traces::parse_id(id).is_ok());
    let trace_id = trace_id.ok_or(Error::NotFound("trace"))?.to_owned();
    traces::get_trace(State(app), Path(trace_id), query, headers).await
}

/// List the traces of a thread, newest first
#[utoipa::path(get, path = "/threads/{id}/traces", tag = "memory",
    params(("id" = String, Path), FilterParams, RangeParams, CursorParams),
    responses(
        (status = OK, body = TraceList),
        (status = "default", body = Problem, content_type = PROBLEM_JSON)))]
async fn list_thread_traces(
    State(app): State<App>,
    Path(id): Path<String>,
    Query(mut filter): Query<FilterParams>,
    Query(range): Query<RangeParams>,
    Query(page): Query<CursorParams>,
) -> Result<Json<TraceList>, Problem> {
    filter.thread_id = Some(unescape_id(&id).to_owned());
    search::list(&app, &filter.read(&range)?, page).await
}
