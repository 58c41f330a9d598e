//! Two traces, side by side.

use serde_json::json;

use super::{MILLI, fault, printed, rows};
use crate::harness::Server;
use crate::harness::otlp::{Export, START, Span, export, failure, span, text, trace_id};

/// Each span is an id, its parent's, a name and its milliseconds. They start in this order.
fn trace(trace: u128, version: &str, spans: &[(u64, u64, &str, u64)]) -> Export {
    let spans = spans
        .iter()
        .zip(0..)
        .map(|((id, parent, name, millis), at)| Span {
            parent_span_id: parent.to_be_bytes().into(),
            name: (*name).into(),
            start_time_unix_nano: START + at,
            end_time_unix_nano: START + at + millis * MILLI,
            ..span(trace, *id)
        });
    let mut sent = export(spans);
    let resource = sent.resource_spans[0].resource.as_mut().unwrap();
    resource.attributes.push(text("service.version", version));
    sent
}

fn spans_in(sent: &mut Export) -> &mut [Span] {
    &mut sent.resource_spans[0].scope_spans[0].spans
}

fn path(before: u128, after: u128) -> String {
    format!(
        "/api/v1/traces/{}/diff/{}",
        trace_id(before),
        trace_id(after)
    )
}

#[tokio::test]
async fn a_diff_has_what_was_added_removed_and_changed_and_nothing_else() {
    let server = Server::start().await;
    let mut before = trace(
        1,
        "1",
        &[
            (1, 0, "GET /orders/1", 100),
            (2, 1, "auth", 10),
            (3, 1, "cache", 2),
            (4, 3, "GET", 1),
            (5, 1, "SELECT", 5),
            (6, 1, "chat", 50),
        ],
    );
    let mut after = trace(
        2,
        "2",
        &[
            (9, 0, "GET /orders/2", 400),
            (8, 9, "SELECT", 5),
            (7, 9, "auth", 11),
            (6, 9, "SELECT", 6),
            (5, 9, "SELECT", 7),
            (4, 9, "chat", 50),
        ],
    );
    let prompt = |word| vec![text("prompt", format!("{0}{word}{0}", "é".repeat(500)))];
    spans_in(&mut before)[5].attributes = prompt("kind");
    spans_in(&mut after)[5].attributes = prompt("rude");
    spans_in(&mut after)[5].status = Some(failure("refused\x1b"));
    server.send(&before).await;
    server.send(&after).await;

    let diff = server.json(&path(1, 2)).await;
    let columns = [
        "change",
        "before/name",
        "before/spanCount",
        "after/name",
        "after/count",
    ];
    assert_eq!(
        rows(&diff["changes"], &columns),
        [
            "changed GET /orders/1 6 GET /orders/2 1",
            "removed cache 2 null null",
            "added null null SELECT 2",
            "changed chat 1 chat 1",
        ]
    );
    assert_eq!(
        diff["changes"][0]["attributes"],
        json!([{"scope": "resource", "key": "service.version", "before": "1", "after": "2"}])
    );
    let excerpt = format!("…{}rude{}…", "é".repeat(40), "é".repeat(156));
    assert_eq!(
        rows(&diff["changes"][3]["attributes"], &["after"]),
        [excerpt]
    );
    assert_eq!(diff["after"]["errorCount"], 1);
    let page = server
        .json(&format!("{}?perPage=1&page=2", path(1, 2)))
        .await;
    assert_eq!(page["changes"], json!([diff["changes"][2]]));
    assert_eq!(page["hasMore"], true);
    assert_eq!(server.json(&path(2, 2)).await["changes"], json!([]));

    let lines = printed(&server, &["diff", &trace_id(1), &trace_id(2)]).await;
    for wanted in [
        "~ shop: GET /orders/2 100 ms → 400 ms",
        "- shop: cache 2.00 ms, under GET /orders/2, with 1 span(s) below",
        "+ shop: SELECT ×2 13.0 ms, under GET /orders/2",
        r"status: unset → error (refused\u{1b})",
    ] {
        assert!(lines.iter().any(|line| line == wanted), "{lines:#?}");
    }
    assert_eq!(server.get(&path(1, 3)).await.status(), 404);
    let bad = format!("traces/{}/diff/x", trace_id(1));
    assert_eq!(fault(&server, &bad).await, "otherId");
}

#[tokio::test]
async fn deep_and_circular_traces_are_compared_too() {
    let server = Server::start().await;
    let chain = |length| Vec::from_iter((1..=length).map(|id| (id, id - 1, "step", 1)));
    server.send(&trace(1, "1", &chain(5000))).await;
    server.send(&trace(2, "1", &chain(4000))).await;
    let circle = [(1, 2, "step", 1), (2, 1, "step", 1)];
    server.send(&trace(3, "1", &circle)).await;
    for (other, removed) in [(2, "removed 1000"), (3, "removed 4998")] {
        let diff = server.json(&path(1, other)).await;
        assert_eq!(
            rows(&diff["changes"], &["change", "before/spanCount"]),
            [removed]
        );
    }
}
