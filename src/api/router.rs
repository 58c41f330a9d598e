//! The router: every route of the API, with the token check and the fallbacks.

use axum::Router;
use axum::http::{StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use utoipa::OpenApi;

use super::app::App;
use super::problem::Problem;
use super::routing::{self, Route};
use super::{
    attributes, backup, compare, dead_letters, diff, domains, export, guard, health, jaeger, logs,
    metrics, projects, recount, search, security, series, services, statistics, storage, tempo,
    traces, usage,
};
use crate::access::in_flight::BodyLimits;
use crate::config::settings::Settings;

const V1: &str = "/api/v1";

#[derive(OpenApi)]
#[openapi(info(title = "spanhouse"))]
struct Document;

fn routes() -> Vec<Route> {
    let mut all = Vec::from_iter(domains::routes().into_iter().map(|route| route.under(V1)));
    let mut add = |prefix, tag, routes: Vec<Route>, finish: fn(Route) -> Route| {
        all.extend(
            routes
                .into_iter()
                .map(|route| finish(route.under(prefix).tag(tag))),
        );
    };
    let of_spans = |route: Route| route.needs_spans().ignores_body();
    let foreign = |route: Route| {
        route
            .needs_spans()
            .ignores_body()
            .ignores_unknown_parameters()
    };
    add(V1, "traces", traces::routes(), of_spans);
    add(V1, "traces", search::routes(), of_spans);
    add(V1, "traces", export::routes(), of_spans);
    add(V1, "traces", series::routes(), of_spans);
    add(V1, "traces", diff::routes(), of_spans);
    add(V1, "logs", logs::routes(), Route::needs_spans);
    add(V1, "metrics", metrics::routes(), Route::needs_spans);
    add(V1, "statistics", services::routes(), of_spans);
    add(V1, "statistics", statistics::routes(), of_spans);
    add(V1, "statistics", attributes::routes(), of_spans);
    add(V1, "statistics", compare::routes(), of_spans);
    add(V1, "statistics", usage::routes(), of_spans);
    add(V1, "operations", dead_letters::routes(), of_spans);
    add(V1, "operations", recount::routes(), of_spans);
    add(V1, "operations", backup::routes(), Route::ignores_body);
    add(V1, "operations", projects::routes(), Route::ignores_body);
    add(V1, "operations", storage::routes(), Route::ignores_body);
    add("/jaeger", "jaeger", jaeger::routes(), foreign);
    add("/tempo", "tempo", tempo::routes(), foreign);
    add("", "health", health::routes(), Route::ignores_body);
    all
}

pub fn router(app: App, settings: &Settings) -> anyhow::Result<Router> {
    let mut document = Document::openapi();
    let router = routing::router(routes(), BodyLimits::new(settings), &mut document)?;
    security::describe(&mut document);
    let document = bytes::Bytes::from(document.to_json()?);
    let describe = async move || ([(header::CONTENT_TYPE, "application/json")], document);
    Ok(router
        .route("/openapi.json", get(describe))
        .fallback(async || Problem::not_found("no such route: /openapi.json lists them"))
        .method_not_allowed_fallback(async || {
            Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "this route has no such method",
            )
        })
        .route_layer(from_fn_with_state(app.access.clone(), guard::check_token))
        .with_state(app))
}
