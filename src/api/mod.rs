//! The HTTP API. Handlers translate between HTTP and a domain, and hold no SQL.

mod health;
pub mod problem;
mod set_aside;
pub mod span_view;
mod traces;

use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use metrics_exporter_prometheus::PrometheusHandle;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;

use crate::domains::spans::Spans;
use problem::Problem;

/// What the handlers reach.
#[derive(Clone)]
pub struct App {
    pub spans: Arc<Spans>,
    pub metrics: PrometheusHandle,
}

#[derive(OpenApi)]
#[openapi(info(title = "spanhouse"), components(schemas(Problem)))]
struct Description;

pub fn router(app: App) -> anyhow::Result<Router> {
    let v1 = OpenApiRouter::new()
        .merge(traces::routes())
        .merge(set_aside::routes());
    let (router, description) = OpenApiRouter::with_openapi(Description::openapi())
        .nest("/api/v1", v1)
        .merge(health::routes())
        .split_for_parts();
    let description = bytes::Bytes::from(description.to_json()?);
    let describe = async move || ([(header::CONTENT_TYPE, "application/json")], description);
    Ok(router
        .route("/openapi.json", get(describe))
        .fallback(async || Problem::not_found("no such route: /openapi.json lists them"))
        .method_not_allowed_fallback(async || {
            Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "this route has no such method",
            )
        })
        .with_state(app))
}
