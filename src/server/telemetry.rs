//! The server's own metrics.

use std::time::Duration;

use anyhow::Result;
use metrics::{describe_counter, describe_gauge, describe_histogram};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

const SECONDS_BUCKETS: &[f64] = &[0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0];
const UPKEEP_INTERVAL: Duration = Duration::from_secs(10);

pub fn install() -> Result<PrometheusHandle> {
    let handle = PrometheusBuilder::new()
        .set_buckets(SECONDS_BUCKETS)?
        .install_recorder()?;
    describe();
    // Without this, observations pile up for as long as nobody scrapes.
    let upkeep = handle.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(UPKEEP_INTERVAL).await;
            upkeep.run_upkeep();
        }
    });
    Ok(handle)
}

/// `signal` is as the counters' names have it, and `noun` is what it calls one item.
pub fn describe_signal(project: &'static str, signal: &str, noun: &str) {
    for (stage, which) in [
        ("accepted", "that were acknowledged"),
        (
            "rejected",
            "left out of their request as invalid or too large",
        ),
        ("stored", "that ClickHouse has taken"),
    ] {
        let name = format!("spanhouse_{signal}_{stage}_total");
        describe_counter!(name.clone(), format!("The {noun}s {which}"));
        metrics::counter!(name, "project" => project).absolute(0);
    }
}

pub fn describe_project(project: &'static str) {
    for (name, help) in [
        (
            "spanhouse_texts_repaired_total",
            "Texts stored with U+FFFD for invalid UTF-8",
        ),
        (
            "spanhouse_batches_set_aside_total",
            "Batches of which some records could not be stored",
        ),
        (
            "spanhouse_retention_runs_total",
            "Times that all of one signal past its retention was gone",
        ),
        (
            "spanhouse_retention_errors_total",
            "Times that it could not be dropped",
        ),
        (
            "spanhouse_buckets_summarised_total",
            "Summaries of five minutes of spans that were made",
        ),
        (
            "spanhouse_upkeep_errors_total",
            "Times that summarising spans or removing deleted traces failed",
        ),
        (
            "spanhouse_requests_limited_total",
            "OTLP requests refused for a limit of their project",
        ),
    ] {
        describe_counter!(name, help);
        metrics::counter!(name, "project" => project).absolute(0);
    }
}

fn describe() {
    for (name, help) in [
        (
            "spanhouse_journal_damaged_total",
            "Places where the journal failed its checksum",
        ),
        (
            "spanhouse_journal_write_errors_total",
            "Times that a journal's disk refused a write",
        ),
        (
            "spanhouse_failovers_total",
            "Times that a ClickHouse of a list was left for another",
        ),
        (
            "spanhouse_engine_restarts_total",
            "Times that the embedded ClickHouse died",
        ),
    ] {
        describe_counter!(name, help);
        metrics::counter!(name).absolute(0);
    }
    describe_counter!(
        "spanhouse_vector_searches_total",
        "Searches of vectors, in memory or in ClickHouse"
    );
    describe_counter!(
        "spanhouse_requests_refused_total",
        "OTLP requests refused whole"
    );
    describe_counter!(
        "spanhouse_requests_denied_total",
        "Requests denied for their token, project, host or origin"
    );
    describe_gauge!(
        "spanhouse_connections",
        "Connections of callers that are open"
    );
    describe_gauge!(
        "spanhouse_in_flight_bytes",
        "Bytes that count against max_in_flight_size"
    );
    describe_counter!("spanhouse_insert_errors_total", "Inserts that failed");
    describe_histogram!(
        "spanhouse_insert_seconds",
        "Time of each insert that succeeded"
    );
    describe_gauge!("spanhouse_journal_bytes", "Size of the journal on disk");
    describe_gauge!(
        "spanhouse_journal_pending_records",
        "Records that ClickHouse lacks"
    );
    describe_gauge!(
        "spanhouse_journal_age_seconds",
        "Age of the oldest of those records"
    );
    describe_gauge!(
        "spanhouse_set_aside_batches",
        "Batches that wait for `spanhouse replay`"
    );
}
