//! Services, operations, their rates and latencies, and the graph of their calls.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::App;
use super::filter::FilterParams;
use super::params::{self, PageParams, RangeParams};
use super::problem::{Path, Problem, Query};
use super::routing::unescape_id;
use super::routing::{Route, get};
use super::span_view::name_or_number;
use crate::signals::spans::query::{Column, Filter, Measures, StatsKey};
use crate::support::clock::{NANOS_PER_SECOND, millis, rfc3339};
use crate::wire::schema::SPAN_KINDS;

const KEYS: &[(&str, StatsKey)] = &[
    ("time", StatsKey::Time),
    ("service", StatsKey::Service),
    ("name", StatsKey::Name),
];

pub fn routes() -> Vec<Route> {
    vec![
        get(
            "/services",
            "List the services that have sent spans",
            list_services,
        )
        .named("list_services"),
        get(
            "/services/{name}/operations",
            "List the names of a service's spans",
            list_operations,
        )
        .named("list_operations"),
        get(
            "/stats",
            "Get the rate, errors and latency of the spans that meet the filters",
            get_stats,
        )
        .named("get_stats"),
        get(
            "/dependencies",
            "List which service calls which",
            list_dependencies,
        )
        .named("list_dependencies"),
    ]
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ServiceList {
    services: Vec<String>,
    has_more: bool,
}

async fn list_services(
    app: &App,
    Query(range): Query<RangeParams>,
    Query(page): Query<PageParams>,
) -> Result<Json<ServiceList>, Problem> {
    let page = app.reader.services(range.read()?, page.read()?).await?;
    Ok(Json(ServiceList {
        services: page.items,
        has_more: page.has_more,
    }))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct OperationList {
    operations: Vec<Operation>,
    has_more: bool,
}

#[derive(Serialize, ToSchema)]
struct Operation {
    name: String,
    kind: String,
}

async fn list_operations(
    app: &App,
    Path(service): Path<String>,
    Query(range): Query<RangeParams>,
    Query(page): Query<PageParams>,
) -> Result<Json<OperationList>, Problem> {
    let filter = Filter::during(range.read()?).and(Column::Service.equals(unescape_id(&service)));
    let page = app.reader.operations(&filter, page.read()?).await?;
    let operations = page.items.into_iter().map(|found| Operation {
        name: found.name,
        kind: name_or_number(SPAN_KINDS, found.kind.into()),
    });
    Ok(Json(OperationList {
        operations: operations.collect(),
        has_more: page.has_more,
    }))
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct StatsParams {
    /// Any of `time`, `service` and `name`, with commas. By default `time`.
    #[serde(default)]
    #[param(required = false)]
    group_by: Vec<String>,
    /// The width of a time bucket, such as `1m`. By default, one that gives about 100 buckets.
    step: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Stats {
    total: StatsGroup,
    step_seconds: u64,
    /// Only those that have spans.
    groups: Vec<StatsGroup>,
    has_more: bool,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct StatsGroup {
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    service: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    span_count: u64,
    error_count: u64,
    spans_per_second: f64,
    p50_ms: Option<f64>,
    p95_ms: Option<f64>,
    p99_ms: Option<f64>,
}

impl StatsGroup {
    fn new(measures: Measures, keys: &[StatsKey], seconds: f64) -> Self {
        let percentile = |at: usize| measures.percentiles.get(at).copied().map(millis);
        let time = || rfc3339(measures.time_seconds * NANOS_PER_SECOND);
        Self {
            time: keys.contains(&StatsKey::Time).then(time),
            span_count: measures.spans,
            error_count: measures.errors,
            spans_per_second: measures.spans as f64 / seconds,
            p50_ms: percentile(0),
            p95_ms: percentile(1),
            p99_ms: percentile(2),
            service: keys
                .contains(&StatsKey::Service)
                .then_some(measures.service),
            name: keys.contains(&StatsKey::Name).then_some(measures.name),
        }
    }
}

async fn get_stats(
    app: &App,
    Query(filter): Query<FilterParams>,
    Query(range): Query<RangeParams>,
    Query(grouping): Query<StatsParams>,
    Query(page): Query<PageParams>,
) -> Result<Json<Stats>, Problem> {
    let keys = params::keys(&grouping.group_by, KEYS, StatsKey::Time)?;
    let step = params::read("step", &grouping.step, params::step)?;
    let found = app
        .reader
        .statistics(&filter.read(&range)?, &keys, step, page.read()?)
        .await?;
    let seconds = if keys.contains(&StatsKey::Time) {
        found.step_seconds as f64
    } else {
        found.seconds
    };
    let groups = found
        .groups
        .items
        .into_iter()
        .map(|group| StatsGroup::new(group, &keys, seconds));
    Ok(Json(Stats {
        total: StatsGroup::new(found.total, &[], found.seconds),
        step_seconds: found.step_seconds,
        groups: groups.collect(),
        has_more: found.groups.has_more,
    }))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct DependencyList {
    dependencies: Vec<Dependency>,
    has_more: bool,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Dependency {
    parent: String,
    child: String,
    call_count: u64,
    error_count: u64,
    /// Present where one end is a database, queue, model provider or other peer that sent no spans.
    #[serde(skip_serializing_if = "Option::is_none")]
    inferred: Option<bool>,
}

async fn list_dependencies(
    app: &App,
    Query(range): Query<RangeParams>,
    Query(page): Query<PageParams>,
) -> Result<Json<DependencyList>, Problem> {
    let page = app.reader.dependencies(range.read()?, page.read()?).await?;
    let dependencies = page.items.into_iter().map(|found| Dependency {
        inferred: found.is_inferred().then_some(true),
        parent: found.parent,
        child: found.child,
        call_count: found.calls,
        error_count: found.errors,
    });
    Ok(Json(DependencyList {
        dependencies: dependencies.collect(),
        has_more: page.has_more,
    }))
}
