//! Liveness, readiness and metrics.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Json;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::routing::{Description, Route, get};
use super::{App, dead_letters, projects, scrape};
use crate::access::Right;
use crate::config::settings::Ack;
use crate::ingest::AnyPipeline;

/// Well under the second that a probe waits by default.
const PING_TIMEOUT: Duration = Duration::from_millis(700);
const UNWRITABLE: &str = "unwritable";

pub fn routes() -> Vec<Route> {
    vec![
        get("/healthz", "Whether the process is alive", healthz)
            .named("healthz")
            .describe(Description::gives_text),
        get("/readyz", "Whether the server should get traffic", readyz)
            .named("readyz")
            .note(
                "It should if spans would be accepted, and no signal's journal is unwritable. With \
                 `ack = \"journal\"` that holds while ClickHouse is away, until the journal of \
                 spans is full.",
            )
            .describe(describe_readiness),
        get(
            "/metrics",
            "Metrics in Prometheus's text format",
            prometheus,
        )
        .named("prometheus")
        .describe(Description::gives_text),
    ]
}

async fn healthz(_: &App) -> Response {
    "ok\n".into_response()
}

#[derive(Serialize, ToSchema)]
struct Readiness {
    ready: bool,
    /// That of spans: `ok`, `full`, or `unwritable`.
    journal: &'static str,
    /// The same for each signal. A full journal of logs or metrics leaves the server ready, so that
    /// a flood of those does not take it out of service.
    journals: BTreeMap<&'static str, &'static str>,
    /// `ok`, or what is wrong. Callers without the right to read get `failing` instead of the
    /// reason.
    clickhouse: String,
}

fn describe_readiness(description: &mut Description) {
    let readiness = description.component_of::<Readiness>();
    description.gives_json("200", readiness.clone());
    description.gives_json("503", readiness);
}

async fn readyz(app: &App, request: Parts) -> Response {
    let clickhouse = app.spans.clickhouse();
    let unreachable = clickhouse.ping(PING_TIMEOUT).await.err();
    let fault = unreachable
        .map(|error| error.to_string())
        .or(clickhouse.insert_error());
    let journal = journal_state(&app.spans);
    let pipelines = app.pipelines.iter();
    let journals = BTreeMap::from_iter(pipelines.map(|it| (it.name(), journal_state(it))));
    // The journals share a disk, and only those that are written to find out that it fails.
    let disk_works = journals.values().all(|state| *state != UNWRITABLE);
    let ready =
        journal == "ok" && disk_works && (fault.is_none() || app.spans.ack() == Ack::Journal);
    // ClickHouse's error messages can name hosts and quote data.
    let may_read = app.access.gate.sites.check(&request).is_ok()
        && app.access.check(&request.headers, Right::Read).is_ok();
    let fault = fault.map(|why| if may_read { why } else { "failing".into() });
    let readiness = Readiness {
        ready,
        journal,
        journals,
        clickhouse: fault.unwrap_or_else(|| "ok".into()),
    };
    let status = if ready {
        StatusCode::OK
    } else {
        StatusCode::SERVICE_UNAVAILABLE
    };
    (status, Json(readiness)).into_response()
}

fn journal_state(pipeline: &AnyPipeline) -> &'static str {
    match pipeline.journal().usage() {
        usage if usage.unwritable => UNWRITABLE,
        usage if usage.full => "full",
        _ => "ok",
    }
}

async fn prometheus(app: &App, headers: HeaderMap) -> Response {
    let all = app.all.lock().clone();
    for app in &all {
        report_usage(app).await;
    }
    metrics::gauge!("spanhouse_in_flight_bytes").set(app.budget.used() as f64);
    let text = projects::own_series(app, &headers, &app.metrics.render());
    ([(header::CONTENT_TYPE, scrape::CONTENT_TYPE)], text).into_response()
}

async fn report_usage(app: &App) {
    let project = app.access.project;
    for pipeline in app.pipelines.iter() {
        pipeline.journal().report_usage(pipeline.name(), project);
    }
    app.domains.report_usage();
    if let Ok(batches) = dead_letters::of_all_signals(app).await {
        let gauge = metrics::gauge!("spanhouse_set_aside_batches", "project" => project);
        gauge.set(batches.len() as f64);
    }
}
