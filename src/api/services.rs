//! Services, their operations, and the graph of their calls.

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;

use super::App;
use super::params::{AccuracyParams, PageParams, RangeParams};
use super::problem::{Path, Problem, Query};
use super::routing::{Route, get, unescape_id};
use super::span_view::name_or_number;
use crate::signals::spans::query::{Column, Filter};
use crate::wire::schema::SPAN_KINDS;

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

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct DependencyList {
    dependencies: Vec<Dependency>,
    has_more: bool,
    /// It comes from summaries, which may lack a call whose two ends start over five minutes apart.
    approximate: bool,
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
    Query(accuracy): Query<AccuracyParams>,
) -> Result<Json<DependencyList>, Problem> {
    let found = app
        .reader
        .dependencies(range.read()?, page.read()?, accuracy.read())
        .await?;
    let page = found.page;
    let dependencies = page.items.into_iter().map(|found| Dependency {
        inferred: found.is_inferred().then_some(true),
        parent: found.parent,
        child: found.child,
        call_count: found.calls,
        error_count: found.errors,
    });
    Ok(Json(DependencyList {
        dependencies: dependencies.collect(),
        approximate: found.is_approximate,
        has_more: page.has_more,
    }))
}
