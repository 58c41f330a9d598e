//! Jaeger's v1 HTTP API. Times are in microseconds, except those of the dependencies route.

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::IntoParams;

use super::ask::{self, ALL, OperationParams};
use super::model;
use super::tags::Tags;
use crate::api::problem::{Path, Problem, Query};
use crate::api::routing::{Route, get};
use crate::api::{App, filter, params, traces};
use crate::signals::spans::query::{Column, Filter, Part, Predicate, TimeRange};
use crate::support::clock;

const DAY_MILLIS: u64 = 86_400_000;

pub fn routes() -> Vec<Route> {
    vec![
        get("/services", "List services", jaeger_services).named("jaeger_services"),
        get(
            "/services/{service}/operations",
            "List the names of a service's operations",
            jaeger_operation_names,
        )
        .named("jaeger_operation_names"),
        get(
            "/operations",
            "List a service's operations",
            jaeger_operations,
        )
        .named("jaeger_operations"),
        get("/traces/{traceId}", "Get a trace", jaeger_trace)
            .named("jaeger_trace")
            .note(
                "Bounds on its time are ignored: none is needed, and Grafana \
                 sends them in the wrong unit.",
            ),
        get("/traces", "Search for traces", jaeger_search).named("jaeger_search"),
        get(
            "/dependencies",
            "List which service calls which",
            jaeger_dependencies,
        )
        .named("jaeger_dependencies"),
    ]
}

#[derive(Serialize)]
struct Envelope<Item> {
    total: usize,
    data: Vec<Item>,
    limit: u32,
    offset: u32,
    errors: (),
}

fn envelope<Item: Serialize>(data: Vec<Item>) -> Response {
    Json(Envelope {
        total: data.len(),
        data,
        limit: 0,
        offset: 0,
        errors: (),
    })
    .into_response()
}

pub fn failure(problem: &Problem) -> serde_json::Value {
    let errors = [json!({"code": problem.status, "msg": problem.detail})];
    json!({"data": null, "total": 0, "limit": 0, "offset": 0, "errors": errors})
}

async fn whole(found: Vec<Part>) -> Result<Response, Problem> {
    traces::render(|| envelope(found.into_iter().map(model::trace).collect())).await
}

async fn jaeger_services(app: &App) -> Result<Response, Problem> {
    Ok(envelope(ask::services(app).await?))
}

async fn jaeger_operation_names(
    app: &App,
    Path(service): Path<String>,
) -> Result<Response, Problem> {
    let span_kind = None;
    let found = ask::operations(app, OperationParams { service, span_kind }).await?;
    let mut names = Vec::from_iter(found.into_iter().map(|operation| operation.name));
    names.dedup();
    Ok(envelope(names))
}

async fn jaeger_operations(
    app: &App,
    Query(asked): Query<OperationParams>,
) -> Result<Response, Problem> {
    Ok(envelope(ask::operations(app, asked).await?))
}

async fn jaeger_trace(app: &App, Path(trace_id): Path<String>) -> Result<Response, Problem> {
    whole(ask::trace(app, &trace_id).await?).await
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct SearchParams {
    /// These traces, in place of a search.
    #[serde(default, rename = "traceID")]
    #[param(required = false)]
    trace_ids: Vec<String>,
    service: Option<String>,
    operation: Option<String>,
    /// A JSON object.
    tags: Option<String>,
    /// `KEY:VALUE`.
    #[serde(default)]
    #[param(required = false)]
    tag: Vec<String>,
    min_duration: Option<String>,
    max_duration: Option<String>,
    start: Option<u64>,
    end: Option<u64>,
    limit: Option<u32>,
}

async fn jaeger_search(app: &App, Query(asked): Query<SearchParams>) -> Result<Response, Problem> {
    let trace_ids = asked.trace_ids.iter().map(|id| ask::parse_id(id));
    let mut trace_ids = trace_ids.collect::<Result<Vec<_>, _>>()?;
    let range = TimeRange {
        from: asked.start.map(|micros| micros.saturating_mul(1000)),
        to: asked
            .end
            .map(|micros| micros.saturating_add(1).saturating_mul(1000)),
    };
    let fields = [
        filter::equal(Column::Service, &asked.service),
        filter::equal(Column::Name, &asked.operation),
        params::read("minDuration", &asked.min_duration, filter::min_duration)?,
        params::read("maxDuration", &asked.max_duration, filter::max_duration)?,
    ];
    let mut tags = Tags::read("tags", &asked.tags)?;
    for tag in asked.tag {
        let (key, value) = tag
            .split_once(':')
            .ok_or_else(|| Problem::invalid("tag", "write KEY:VALUE"))?;
        tags.add(key, value)
            .map_err(|why| Problem::invalid("tag", why))?;
    }
    let predicate = Predicate::all(fields.into_iter().flatten()).and(tags.predicate());
    let filter = Filter::during(range).and(predicate);
    if trace_ids.is_empty() {
        trace_ids = ask::search(app, &filter, asked.limit).await?.trace_ids();
    }
    whole(ask::traces(app, &trace_ids).await?).await
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct DependencyParams {
    /// Milliseconds. By default now.
    end_ts: Option<u64>,
    /// Milliseconds. By default a day.
    lookback: Option<u64>,
}

async fn jaeger_dependencies(
    app: &App,
    Query(asked): Query<DependencyParams>,
) -> Result<Response, Problem> {
    let end = asked.end_ts.unwrap_or_else(|| clock::now_micros() / 1000);
    let start = end.saturating_sub(asked.lookback.unwrap_or(DAY_MILLIS));
    let [from, to] =
        [start, end.saturating_add(1)].map(|millis| Some(millis.saturating_mul(1_000_000)));
    // Jaeger could not mark an inferred peer, and would offer it as a service.
    let range = TimeRange { from, to };
    let found = app.reader.dependencies_between_services(range, ALL).await?;
    let links = ask::uncut(found)?
        .into_iter()
        .map(|link| json!({"parent": link.parent, "child": link.child, "callCount": link.calls}));
    Ok(envelope(links.collect()))
}
