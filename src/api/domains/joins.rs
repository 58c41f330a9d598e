//! From a state record to its spans, which may be on another backend.

use axum::Json;
use axum::http::HeaderMap;
use axum::response::Response;

use crate::api::filter::FilterParams;
use crate::api::params::RangeParams;
use crate::api::problem::{Path, Problem, Query};
use crate::api::routing::{Route, get};
use crate::api::search::{self, CursorParams, TraceList};
use crate::api::{App, traces};
use crate::domains::Tenancy;
use crate::domains::experiments::Experiments;
use crate::state::{Error, Id};

pub fn routes() -> Vec<Route> {
    let routes = [
        get(
            "/experiment-results/{id}/trace",
            "Get the trace of an experiment result",
            get_result_trace,
        )
        .named("get_result_trace")
        .tag("experiments")
        .describe(traces::describe_trace),
        get(
            "/threads/{id}/traces",
            "List the traces of a thread, newest first",
            list_thread_traces,
        )
        .named("list_thread_traces")
        .tag("memory"),
    ];
    routes
        .map(|route| route.needs_spans().ignores_body())
        .into()
}

async fn get_result_trace(
    app: &App,
    id: Id,
    query: Query<traces::TraceQuery>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let experiments = app.domains.get::<Experiments>()?;
    let result = experiments.result(id, Tenancy::default()).await?;
    let trace_id = result.trace_id.as_deref();
    let trace_id = trace_id.filter(|id| traces::parse_id(id).is_ok());
    let trace_id = trace_id.ok_or(Error::NotFound("trace"))?.to_owned();
    traces::get_trace(app, Path(trace_id), query, headers).await
}

async fn list_thread_traces(
    app: &App,
    id: Id,
    Query(mut filter): Query<FilterParams>,
    Query(range): Query<RangeParams>,
    Query(page): Query<CursorParams>,
) -> Result<Json<TraceList>, Problem> {
    filter.thread_id = Some(id.to_string());
    search::list(app, &filter.read(&range)?, page).await
}
