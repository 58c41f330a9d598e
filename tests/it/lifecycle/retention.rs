//! `span_retention_days`.

use serde_json::{Value, json};

use crate::faults::clock::Clock;
use crate::harness::otlp::{Span, export, span, text, trace_id};
use crate::harness::{Server, Setup, eventually};

/// The days since each trace was received, which are also its number. A day's margin on either
/// side of each retention lets the test run through midnight.
const AGES: [u128; 4] = [400, 20, 5, 1];

async fn kept_by(setup: &Setup, days: u32) -> (Server, Vec<u128>) {
    let server = setup.clone().set("span_retention_days", days).start().await;
    eventually("retention to have run", async || {
        days == 0 || server.metric("spanhouse_retention_runs_total").await == 1.0
    })
    .await;
    let mut kept = Vec::new();
    for age in AGES {
        kept.extend(server.spans(age).await.iter().map(|_| age));
    }
    let in_sql = server.sql("SELECT count() FROM spans").await;
    assert_eq!(in_sql, kept.len().to_string());
    (server, kept)
}

#[tokio::test]
async fn spans_go_by_their_day_of_receipt_once_asked_and_state_and_deletions_stay() {
    let plain = Setup::shared().await;
    let (clock, faked) = Clock::install(plain.clone());
    let server = faked.start().await;
    clock.set(&server, -400).await;
    let thread = server
        .done("PUT /threads/t", json!({"resourceId": "r"}))
        .await;
    let delete = format!("DELETE /traces/{}", trace_id(999));
    server.done(&delete, Value::Null).await;
    for age in AGES {
        clock.set(&server, -(age as i64)).await;
        server.send(&export([span(age, 1)])).await;
    }
    server.spans_stored().await;
    clock.set(&server, 3650).await;
    drop(server);

    assert_eq!(kept_by(&plain, 0).await.1, AGES);
    assert_eq!(kept_by(&plain, u32::MAX).await.1, AGES);
    // This one's clock is ten years ahead.
    assert_eq!(kept_by(&faked, 30).await.1, [20, 5, 1]);
    let (server, kept) = kept_by(&plain, 3).await;
    assert_eq!(kept, [1]);
    let indexed = "SELECT countIf(received_day < today() - 399), countIf(received_day > today() - 3) \
                   FROM trace_index";
    assert_eq!(server.sql(indexed).await, "0\t1");
    assert_eq!(server.read("/threads/t").await, thread);
    server.send(&export([span(999, 1)])).await;
    assert_eq!(server.spans(999).await, []);
    drop(server);

    // The earlier setting leaves nothing behind that would go on dropping.
    let server = faked.start().await;
    clock.set(&server, -20).await;
    server.send(&export([span(20, 1)])).await;
    server.spans_stored().await;
    server.sql("OPTIMIZE TABLE span_rows FINAL").await;
    drop(server);
    assert_eq!(kept_by(&plain, 0).await.1, [20, 1]);
    assert_eq!(kept_by(&plain, 22).await.1, [20, 1]);
    assert_eq!(kept_by(&plain, 19).await.1, [1]);
}

#[tokio::test]
async fn spans_go_from_two_shards() {
    check_old_spans_go(Setup::sharded().await).await;
}

crate::on_other_versions!(spans_go, check_old_spans_go);

async fn check_old_spans_go(plain: Setup) {
    let servers = plain.shards.len().max(1);
    let (clock, faked) = Clock::install(plain.clone());
    let server = faked.start().await;
    let prompt = "the same on both days ".repeat(50);
    for (age, first) in [(400, 100), (1, 200)] {
        clock.set(&server, -age).await;
        let spans = (first..first + 20).map(|trace| Span {
            attributes: vec![text("prompt", &prompt)],
            ..span(trace, 1)
        });
        server.send(&export(spans)).await;
    }
    server.spans_stored().await;
    let days = "SELECT uniqExact(received_day) FROM {}";
    assert_eq!(
        server.on_storage("span_rows", days).await,
        ["2"].repeat(servers)
    );
    drop(server);

    let server = plain.set("span_retention_days", 3).start().await;
    eventually("retention to have run", async || {
        server.metric("spanhouse_retention_runs_total").await == 1.0
    })
    .await;
    for table in ["span_rows", "trace_index"] {
        assert_eq!(server.on_storage(table, days).await, ["1"].repeat(servers));
    }
    let left = format!(
        "SELECT count(), min(trace_id), (SELECT count() FROM text_rows) FROM spans
         WHERE attributes['prompt'] = '{prompt}'"
    );
    let expected = format!("20\t{}\t1", trace_id(200));
    assert_eq!(server.sql(&left).await, expected);
}
