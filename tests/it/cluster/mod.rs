//! Two shards, and lists of URLs. Tests of other modules that run on shards have that in their name.

mod failover;
mod layout;
mod migrations;
mod shard_down;

use std::ops::RangeInclusive;

use reqwest::Method;
use serde_json::json;

use crate::harness::Server;
use crate::harness::otlp::{export, span};

const SPANS_PER_TRACE: u64 = 3;

/// For each number, a trace and a thread with `title`. All must be acknowledged.
async fn write(server: &Server, numbers: RangeInclusive<u128>, title: &str) {
    send_traces(server, numbers.clone()).await;
    for number in numbers {
        let put = server.request(Method::PUT, &format!("/api/v1/threads/{number}"));
        let put = put.json(&json!({"resourceId": "user", "title": title}));
        let reply = put.send().await.unwrap();
        assert_eq!(reply.status(), 200, "{}", reply.text().await.unwrap());
    }
}

async fn send_traces(server: &Server, numbers: RangeInclusive<u128>) {
    let spans = |trace| (1..=SPANS_PER_TRACE).map(move |id| span(trace, id));
    server.send(&export(numbers.flat_map(spans))).await;
}

/// The traces from 1 to `traces` are whole, and the threads from 1 to `threads` have `title`.
async fn assert_all_there(server: &Server, traces: u128, threads: u128, title: &str) {
    server.spans_stored().await;
    server.state_stored().await;
    let spans = traces * u128::from(SPANS_PER_TRACE);
    let counts = "SELECT count(), uniqExact(trace_id, span_id), uniqExact(trace_id) FROM spans";
    assert_eq!(
        server.sql(counts).await,
        format!("{spans}\t{spans}\t{traces}")
    );
    let found = server.json("/api/v1/traces?limit=1000").await["traces"].take();
    let found = found.as_array().unwrap();
    assert_eq!(found.len() as u128, traces);
    assert!(found.iter().all(|it| it["spanCount"] == SPANS_PER_TRACE));
    let titles = "SELECT title, count(), uniqExact(id) FROM threads GROUP BY title";
    assert_eq!(
        server.sql(titles).await,
        format!("{title}\t{threads}\t{threads}")
    );
    assert_eq!(
        server.json("/api/v1/threads").await["total"],
        threads as u64
    );
}

/// On each shard.
async fn rows(server: &Server, table: &str) -> Vec<u64> {
    let counts = server.on_storage(table, "SELECT count() FROM {}").await;
    counts.iter().map(|count| count.parse().unwrap()).collect()
}
