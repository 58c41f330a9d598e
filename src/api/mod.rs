//! The HTTP API. Handlers translate between HTTP and a domain, and hold no SQL.

mod backup;
mod dead_letters;
mod description;
mod export;
pub mod filter;
mod guard;
mod health;
mod jaeger;
pub mod params;
pub mod problem;
pub mod search;
pub mod span_view;
mod state;
mod statistics;
pub mod traces;
mod usage;

pub use guard::surround;
pub use state::unescape_id;

use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use metrics_exporter_prometheus::PrometheusHandle;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;

use crate::access::Access;
use crate::access::in_flight::Budget;
use crate::backup::Backups;
use crate::config::settings::Settings;
use crate::domains::observability::Observability;
use crate::domains::routed::StateDomains;
use crate::signals::spans::{SpanPipeline, SpanReader};
use problem::Problem;

/// What the handlers reach.
#[derive(Clone)]
pub struct App {
    pub spans: Arc<SpanPipeline>,
    pub mastra: Arc<Observability>,
    pub reader: SpanReader,
    pub state: Arc<StateDomains>,
    pub access: Arc<Access>,
    pub budget: Budget,
    /// `None` with an external ClickHouse.
    pub backups: Option<Arc<Backups>>,
    pub metrics: PrometheusHandle,
}

#[derive(OpenApi)]
#[openapi(info(title = "spanhouse"), components(schemas(Problem)))]
struct Description;

pub fn router(app: App, settings: &Settings) -> anyhow::Result<Router> {
    let observability = OpenApiRouter::new()
        .merge(traces::routes())
        .merge(search::routes())
        .merge(export::routes())
        .merge(statistics::routes())
        .merge(usage::routes())
        .merge(dead_letters::routes());
    let v1 =
        state::unless_observability_is_off(observability, settings).merge(state::routes(settings)?);
    let (router, mut description) = OpenApiRouter::with_openapi(Description::openapi())
        .nest("/api/v1", v1.merge(backup::routes()))
        .nest("/jaeger", jaeger::routes(settings))
        .merge(health::routes())
        .split_for_parts();
    description::add_access(&mut description);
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
        .route_layer(from_fn_with_state(app.access.clone(), guard::check_token))
        .with_state(app))
}
