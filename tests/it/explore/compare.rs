//! What sets some spans apart, and what only seems to.

use serde_json::json;

use super::{fault, rows};
use crate::harness::Server;
use crate::harness::otlp::{Span, export, failure, span, text};

async fn telling(server: &Server, query: &str) -> Vec<String> {
    let found = server.json(&format!("/api/v1/compare?{query}")).await;
    let columns = ["key", "value", "selectionCount", "baselineCount"];
    rows(&found["values"], &columns)
}

pub async fn check_failed_and_slow(server: &Server) {
    for failed in [
        "",
        "status=error&service=web&q=",
        "query={ event:name = \"exception\" }",
    ] {
        assert_eq!(telling(server, failed).await, ["service.version 2.0 30 10"]);
    }
    // A tenth is more than are slow, and all others tie.
    for slow in [
        "minDuration=500ms",
        "slowest=5",
        "slowest=10",
        "query={} | max(duration) > 500ms",
        "query={ trace:duration > 500ms } | { trace:cost = nil }",
    ] {
        assert_eq!(telling(server, slow).await, ["region ap 10 0"], "{slow}");
    }
    let found = server.json("/api/v1/compare?slowest=5&status=error").await;
    assert_eq!(found["minDurationMs"], 900.0);
    assert_eq!(
        found["selection"],
        json!({"spanCount": 2, "sampledCount": 2})
    );
    assert_eq!(found["baseline"]["spanCount"], 198);
    for nothing in ["service=other", "userId=nobody", "attr=region", "from=1m"] {
        assert!(telling(server, nothing).await.is_empty(), "{nothing}");
    }
}

#[tokio::test]
async fn ids_and_chance_do_not_pass_for_a_cause() {
    let server = Server::start().await;
    let mut random = fastrand::Rng::with_seed(7);
    let mut spans = Vec::new();
    for trace in 1..=1500 {
        let is_old = random.u8(..10) == 0;
        let fails = trace <= 2 || random.u8(..100) < if is_old { 50 } else { 5 };
        let attributes = vec![
            text("order.id", format!("order-{trace}")),
            text("batch.id", format!("batch-{}", trace.min(4))),
            text("customer.id", format!("customer-{}", random.u32(..200))),
            text("host", format!("host-{}", random.u32(..10))),
            text("client", if is_old { "old" } else { "new" }),
            text("retried", (trace <= 2).to_string()),
        ];
        // Two traces that failed over and over hold over a third of the failed spans.
        let count = if trace <= 2 { 40 } else { 1 };
        spans.extend((1..=count).map(|id| Span {
            name: "work".into(),
            attributes: attributes.clone(),
            status: fails.then(|| failure("")),
            ..span(trace, id)
        }));
    }
    server.send(&export(spans)).await;
    let found = server.json("/api/v1/compare").await;
    assert_eq!(rows(&found["values"], &["key", "value"]), ["client old"]);

    for share in ["0", "51", "NaN", "many"] {
        let path = format!("compare?slowest={share}");
        assert_eq!(fault(&server, &path).await, "slowest");
    }
    assert_eq!(fault(&server, "compare?status=bad").await, "status");
}

#[tokio::test]
async fn a_large_side_is_sampled_and_a_small_one_is_not() {
    let server = Server::start().await;
    let spans = (1..=21_000).map(|id| Span {
        name: ["pay", "browse"][usize::from(id > 100)].into(),
        status: (id <= 50).then(|| failure("")),
        ..span(u128::from(id % 500 + 1), id)
    });
    server.send(&export(spans)).await;
    let found = server.json("/api/v1/compare").await;
    assert_eq!(
        found["selection"],
        json!({"spanCount": 50, "sampledCount": 50})
    );
    assert_eq!(found["baseline"]["spanCount"], 20_950);
    let sampled = found["baseline"]["sampledCount"].as_u64().unwrap();
    assert!((10_000..11_000).contains(&sampled), "{sampled}");
    assert_eq!(
        rows(
            &found["values"],
            &["scope", "key", "value", "selectionShare"]
        ),
        ["intrinsic name pay 1.0"]
    );
}
