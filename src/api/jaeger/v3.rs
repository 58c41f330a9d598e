//! Jaeger's API v3, whose traces are OTLP/JSON.

use axum::Json;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, KeyValue};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::IntoParams;

use super::ask::{self, Operation, OperationParams};
use super::model;
use super::tags::Tags;
use crate::api::problem::{Path, Problem, Query};
use crate::api::routing::{Route, get};
use crate::api::{App, filter, params, traces};
use crate::signals::spans::StoredSpan;
use crate::signals::spans::query::{Column, Filter, Found, Part, Predicate, Summary, TimeRange};

/// The attribute in which Jaeger keeps a span's warnings.
const WARNINGS: &str = "@jaeger@warnings";

pub fn routes() -> Vec<Route> {
    vec![
        get("/services", "List services", jaeger_v3_services).named("jaeger_v3_services"),
        get(
            "/operations",
            "List a service's operations",
            jaeger_v3_operations,
        )
        .named("jaeger_v3_operations"),
        get("/traces/{traceId}", "Get a trace", jaeger_v3_trace).named("jaeger_v3_trace"),
        get("/traces", "Search for whole traces", jaeger_v3_search).named("jaeger_v3_search"),
        get(
            "/trace-summaries",
            "Search for summaries of traces",
            jaeger_v3_summaries,
        )
        .named("jaeger_v3_summaries"),
    ]
}

pub fn failure(problem: &Problem) -> Value {
    json!({"error": {"httpCode": problem.status, "message": problem.detail}})
}

/// The spans, the first of which has a warning if the trace is cut.
fn with_warning(mut part: Part) -> Vec<StoredSpan> {
    if let Some((warning, first)) = model::cut_warning(&part).zip(part.spans.first_mut()) {
        let any = |value| AnyValue { value: Some(value) };
        let values = vec![any(Any::StringValue(warning))];
        first.span.attributes.push(KeyValue {
            key: WARNINGS.into(),
            value: Some(any(Any::ArrayValue(ArrayValue { values }))),
            ..KeyValue::default()
        });
    }
    part.spans
}

async fn whole(found: Vec<Part>) -> Result<Response, Problem> {
    let rendered = traces::render(|| {
        let spans = found.into_iter().flat_map(with_warning).collect();
        let body = [br#"{"result":"#, &traces::otlp_json(spans)[..], b"}"].concat();
        ([(header::CONTENT_TYPE, "application/json")], body).into_response()
    });
    rendered.await
}

async fn jaeger_v3_services(app: &App) -> Result<Response, Problem> {
    Ok(Json(json!({"services": ask::services(app).await?})).into_response())
}

#[derive(Serialize)]
struct Operations {
    operations: Vec<Operation>,
}

async fn jaeger_v3_operations(
    app: &App,
    Query(asked): Query<OperationParams>,
) -> Result<Response, Problem> {
    let operations = ask::operations(app, asked).await?;
    Ok(Json(Operations { operations }).into_response())
}

async fn jaeger_v3_trace(app: &App, Path(trace_id): Path<String>) -> Result<Response, Problem> {
    whole(ask::trace(app, &trace_id).await?).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct SearchParams {
    #[serde(rename = "query.serviceName", alias = "query.service_name")]
    service: Option<String>,
    #[serde(rename = "query.operationName", alias = "query.operation_name")]
    operation: Option<String>,
    #[serde(rename = "query.startTimeMin", alias = "query.start_time_min")]
    start_min: Option<String>,
    #[serde(rename = "query.startTimeMax", alias = "query.start_time_max")]
    start_max: Option<String>,
    #[serde(rename = "query.durationMin", alias = "query.duration_min")]
    duration_min: Option<String>,
    #[serde(rename = "query.durationMax", alias = "query.duration_max")]
    duration_max: Option<String>,
    /// A JSON object.
    #[serde(rename = "query.attributes")]
    attributes: Option<String>,
    #[serde(
        rename = "query.searchDepth",
        alias = "query.search_depth",
        alias = "query.num_traces"
    )]
    search_depth: Option<u32>,
}

async fn search(app: &App, asked: SearchParams) -> Result<Found, Problem> {
    let last = params::read("query.startTimeMax", &asked.start_max, params::time)?;
    let range = TimeRange {
        from: params::read("query.startTimeMin", &asked.start_min, params::time)?,
        to: last.map(|last| last.saturating_add(1)),
    };
    let parts = [
        filter::equal(Column::Service, &asked.service),
        filter::equal(Column::Name, &asked.operation),
        params::read(
            "query.durationMin",
            &asked.duration_min,
            filter::min_duration,
        )?,
        params::read(
            "query.durationMax",
            &asked.duration_max,
            filter::max_duration,
        )?,
        Some(Tags::read("query.attributes", &asked.attributes)?.predicate()),
    ];
    let predicate = Predicate::all(parts.into_iter().flatten());
    ask::search(
        app,
        &Filter::during(range).and(predicate),
        asked.search_depth,
    )
    .await
}

async fn jaeger_v3_search(
    app: &App,
    Query(asked): Query<SearchParams>,
) -> Result<Response, Problem> {
    let found = ask::traces(app, &search(app, asked).await?.trace_ids()).await?;
    if found.is_empty() {
        return Err(Problem::not_found("no trace was found"));
    }
    whole(found).await
}

async fn jaeger_v3_summaries(
    app: &App,
    Query(asked): Query<SearchParams>,
) -> Result<Response, Problem> {
    let summaries = search(app, asked).await?.traces.into_iter().map(summary);
    Ok(Json(json!({"summaries": Vec::from_iter(summaries)})).into_response())
}

fn summary(trace: Summary) -> Value {
    let services = trace.services.iter().map(|(name, counts)| {
        json!({"name": name, "spanCount": counts.spans, "errorSpanCount": counts.errors})
    });
    json!({
        "traceId": trace.trace_id,
        "rootServiceName": trace.root_service,
        "rootOperationName": trace.root_name,
        "minStartTimeUnixNano": trace.start_nanos.to_string(),
        "maxEndTimeUnixNano": trace.end_nanos.to_string(),
        "spanCount": trace.counts.spans,
        "errorSpanCount": trace.counts.errors,
        "orphanSpanCount": trace.orphans,
        "services": Vec::from_iter(services),
    })
}
