//! Liveness, readiness and metrics.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::App;
use crate::access::Right;
use crate::config::settings::Ack;

/// Well under the second that a probe waits by default.
const PING_TIMEOUT: Duration = Duration::from_millis(700);

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(healthz))
        .routes(routes!(readyz))
        .routes(routes!(prometheus))
}

/// Whether the process is alive
#[utoipa::path(get, path = "/healthz", tag = "health", responses((status = OK, body = String)))]
async fn healthz() -> &'static str {
    "ok\n"
}

#[derive(Serialize, ToSchema)]
struct Readiness {
    ready: bool,
    /// `ok`, `full`, or `unwritable`.
    journal: &'static str,
    /// `ok`, or what is wrong. Callers who may not read get `failing` for that.
    clickhouse: String,
}

/// Whether spans would be accepted now
///
/// With `ack = "journal"` that holds while ClickHouse is away, until the journal is full.
#[utoipa::path(get, path = "/readyz", tag = "health",
    responses((status = OK, body = Readiness), (status = SERVICE_UNAVAILABLE, body = Readiness)))]
async fn readyz(State(app): State<App>, request: Parts) -> (StatusCode, Json<Readiness>) {
    let clickhouse = app.spans.clickhouse();
    let unreachable = clickhouse.ping(PING_TIMEOUT).await.err();
    let fault = unreachable
        .map(|error| error.to_string())
        .or(clickhouse.insert_error());
    let journal = match app.spans.journal().usage() {
        usage if usage.unwritable => "unwritable",
        usage if usage.full => "full",
        _ => "ok",
    };
    let ready = journal == "ok" && (fault.is_none() || app.spans.ack() == Ack::Journal);
    // ClickHouse's complaints can name hosts and quote data.
    let may_read = app.access.sites.check(&request).is_ok()
        && app.access.check(&request.headers, Right::Read).is_ok();
    let fault = fault.map(|why| if may_read { why } else { "failing".into() });
    let readiness = Readiness {
        ready,
        journal,
        clickhouse: fault.unwrap_or_else(|| "ok".into()),
    };
    let status = if ready {
        StatusCode::OK
    } else {
        StatusCode::SERVICE_UNAVAILABLE
    };
    (status, Json(readiness))
}

/// Metrics in Prometheus's text format
#[utoipa::path(get, path = "/metrics", tag = "health", responses((status = OK, body = String)))]
async fn prometheus(State(app): State<App>) -> impl IntoResponse {
    app.spans.journal().report_usage("spans");
    for store in app.state.backends() {
        store
            .journal
            .report_usage(format!("state/{}", store.options.backend));
    }
    metrics::gauge!("spanhouse_in_flight_bytes").set(app.budget.used() as f64);
    if let Ok(batches) = app.spans.dead_letters().await {
        metrics::gauge!("spanhouse_set_aside_batches").set(batches.len() as f64);
    }
    (
        [(header::CONTENT_TYPE, "text/plain; version=0.0.4")],
        app.metrics.render(),
    )
}
