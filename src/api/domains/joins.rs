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
use crate::domains::memory::Memory;
use crate::domains::workflows::{RunId, Workflows};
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
            "/workflows/{name}/runs/{runId}/trace",
            "Get the trace of a run",
            get_run_trace,
        )
        .named("get_run_trace")
        .tag("workflows")
        .describe(traces::describe_trace),
        get(
            "/messages/{id}/trace",
            "Get the trace in which an agent wrote a message",
            get_message_trace,
        )
        .named("get_message_trace")
        .tag("memory")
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
    traces::get_trace(app, path_of(result.trace_id.as_ref())?, query, headers).await
}

async fn get_run_trace(
    app: &App,
    id: RunId,
    query: Query<traces::TraceQuery>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let run = app.domains.get::<Workflows>()?.run(id).await?;
    let trace_id = run.trace_id(&app.reader).await?;
    traces::get_trace(app, path_of(trace_id)?, query, headers).await
}

async fn get_message_trace(
    app: &App,
    id: Id,
    query: Query<traces::TraceQuery>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let message = app.domains.get::<Memory>()?.message(id).await?;
    traces::get_trace(app, path_of(message.trace_id())?, query, headers).await
}

/// What a record holds is not the caller's fault, so a malformed id is only a missing trace.
fn path_of(trace_id: Option<impl ToString>) -> Result<Path<String>, Error> {
    let trace_id = trace_id.map(|id| id.to_string());
    let trace_id = trace_id.filter(|id| traces::parse_id(id).is_ok());
    trace_id.map(Path).ok_or(Error::NotFound("trace"))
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
