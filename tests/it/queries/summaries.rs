//! Answers from summaries, beside those that read every span.

use std::time::Duration;

use fastrand::Rng;
use reqwest::Method;
use serde_json::Value;

use crate::harness::otlp::{Export, START, Span, failure, of_service, span, text, trace_id};
use crate::harness::wheels::{LTS_25_8, NEWEST};
use crate::harness::{Server, Setup, eventually};

const MINUTE: u64 = 60_000_000_000;
const BUCKETS: f64 = 6.0;
/// It begins and ends within a bucket.
const RANGE: &str = "from=2026-01-01T00:02:00Z&to=2026-01-01T00:58:00Z";

/// A call from `web` to `cart`, which asks a database. The traces fill two runs of three buckets.
fn trace(number: u128) -> Export {
    let mut rng = Rng::with_seed(number as u64);
    let start = START + rng.u64(..14 * MINUTE) + 45 * MINUTE * (number as u64 % 2);
    let mut step = |id: u64, name: &str, kind| {
        let start = start + id * MINUTE / 10;
        Span {
            parent_span_id: (id - 1).to_be_bytes()[..8 * usize::from(id > 1)].into(),
            name: format!("{name} {}", rng.u8(..3)),
            kind,
            start_time_unix_nano: start,
            end_time_unix_nano: start + (rng.u64(..1000) << rng.u32(..20)),
            status: (rng.u8(..5) == 0).then(|| failure("")),
            ..span(number, id)
        }
    };
    let (call, answer) = (step(1, "call", 3), step(2, "answer", 2));
    let query = Span {
        attributes: vec![text("db.system", "redis")],
        ..step(3, "query", 3)
    };
    let resource_spans = vec![
        of_service("web", vec![call]),
        of_service("cart", vec![answer, query]),
    ];
    Export { resource_spans }
}

/// All is equal but the percentiles, which are within 2%.
fn assert_close(found: &Value, exact: &Value, path: &str) {
    match (found, exact) {
        (Value::Object(found), Value::Object(exact)) => {
            assert_eq!(found.len(), exact.len(), "{path}");
            for (key, value) in exact.iter().filter(|(key, _)| *key != "approximate") {
                match value.as_f64().filter(|_| key.ends_with("Ms")) {
                    Some(millis) => {
                        let error = (found[key].as_f64().unwrap() - millis).abs();
                        assert!(
                            error <= 0.02 * millis + 1e-6,
                            "{path} {key}: {} for {millis}",
                            found[key]
                        );
                    }
                    None => assert_close(&found[key], value, path),
                }
            }
        }
        (Value::Array(found), Value::Array(exact)) => {
            assert_eq!(found.len(), exact.len(), "{path}");
            found
                .iter()
                .zip(exact)
                .for_each(|(a, b)| assert_close(a, b, path));
        }
        _ => assert_eq!(found, exact, "{path}"),
    }
}

async fn assert_alike(server: &Server) {
    for path in [
        format!("stats?{RANGE}&groupBy=time,service&step=15m"),
        format!("stats?{RANGE}&groupBy=name&service=cart&status=error"),
        "stats?groupBy=service,name".into(),
        format!("dependencies?{RANGE}"),
    ] {
        let ask = async |it| {
            server
                .json(&format!("/api/v1/{path}&approximate={it}"))
                .await
        };
        let (found, exact) = (ask(true).await, ask(false).await);
        assert!(
            found["approximate"] == true && exact["approximate"] == false,
            "{path}"
        );
        assert!(!exact.to_string().contains("\":[]"), "{path}");
        assert_close(&found, &exact, &path);
    }
}

async fn summarised(server: &Server, buckets: f64) {
    eventually("summaries", async || {
        tokio::time::sleep(Duration::from_millis(200)).await;
        server.metric("spanhouse_buckets_summarised_total").await >= buckets
    })
    .await;
}

async fn check_summaries(setup: Setup) {
    let server = setup.start().await;
    let resource_spans = (1..=600).flat_map(|it| trace(it).resource_spans).collect();
    let all = Export { resource_spans };
    server.send(&all).await;
    server.spans_stored().await;
    server.send(&all).await;
    summarised(&server, BUCKETS).await;
    assert_alike(&server).await;
    assert_eq!(server.json("/api/v1/stats").await["approximate"], false);
    let scanned = server
        .json("/api/v1/stats?approximate=true&attr=db.system=redis")
        .await;
    assert!(scanned["approximate"] == false && scanned["total"]["spanCount"] == 600);

    // All in the first run of buckets, so that the second keeps its summaries.
    let mut changed = trace(2);
    let resent = &mut changed.resource_spans[0].scope_spans[0].spans[0];
    (resent.name, resent.status) = ("rare".into(), Some(failure("")));
    changed.resource_spans.extend(trace(1000).resource_spans);
    server.send(&changed).await;
    let delete = server.request(Method::DELETE, &format!("/api/v1/traces/{}", trace_id(4)));
    assert!(delete.send().await.unwrap().status().is_success());
    for buckets in [BUCKETS, BUCKETS + 2.0] {
        summarised(&server, buckets).await;
        assert_alike(&server).await;
        let rare = server.json("/api/v1/traces?name=rare").await;
        assert_eq!(rare["traces"][0]["traceId"], trace_id(2));
    }
}

#[tokio::test]
async fn summaries_give_the_counts_of_a_scan_through_resends_late_spans_and_deletions() {
    let setups = [
        Setup::shared().await,
        Setup::sharded().await,
        LTS_25_8.setup(),
        NEWEST.setup(),
    ];
    // Side by side, since each mostly waits.
    futures_util::future::join_all(setups.map(check_summaries)).await;
}
