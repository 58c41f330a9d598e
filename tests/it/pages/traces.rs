//! What a trace's page makes of its spans.

use opentelemetry_proto::tonic::trace::v1::span::Event;

use super::{MILLISECOND, assert_has, expect, link, read, timed, words};
use crate::harness::Server;
use crate::harness::otlp::{Span, export, failure, text, trace_id};

fn child(trace: u128, [id, parent]: [u64; 2], name: &str, [start, end]: [u64; 2]) -> Span {
    Span {
        name: name.into(),
        parent_span_id: match parent {
            0 => Vec::new(),
            _ => parent.to_be_bytes().into(),
        },
        ..timed(trace, id, start * MILLISECOND, (end - start) * MILLISECOND)
    }
}

/// The names of the rows that have a piece of the critical path.
fn on_the_path(html: &str) -> Vec<String> {
    let rows = html.split(r#"role="treeitem""#).skip(1);
    let rows = rows.filter(|row| row.contains(r#"class="wait""#));
    Vec::from_iter(rows.map(|row| words(row.split("</a>").next().unwrap())))
}

#[tokio::test]
async fn the_root_gives_the_title_and_the_path_and_an_exception_the_reason() {
    let server = Server::start().await;
    let exception = Event {
        name: "exception".into(),
        attributes: vec![
            text("exception.type", "KeyError"),
            text("exception.message", "no such basket"),
            text("exception.stacktrace", "Traceback:\n  basket.py, line 3"),
        ],
        ..Event::default()
    };
    let spans = [
        child(1, [9, 99], "orphan", [0, 2000]),
        child(1, [1, 0], "checkout", [100, 1100]),
        child(1, [2, 1], "first", [100, 1000]),
        child(1, [3, 1], "second", [950, 1100]),
        child(2, [1, 0], "", [0, 5]),
        Span {
            status: Some(failure("")),
            events: vec![exception],
            ..child(2, [2, 1], "pay", [1, 4])
        },
    ];
    server.send(&export(spans)).await;

    let html = expect(
        &server,
        &format!("/traces/{}", trace_id(1)),
        200,
        "<h1>checkout</h1>",
    )
    .await;
    assert_eq!(on_the_path(&html), ["first", "second"]);
    let found = expect(&server, "/?name=second", 200, "").await;
    assert_has(&words(&found), "150 ms second");
    expect(&server, &link(&found, "checkout"), 200, "<h2>second</h2>").await;

    let html = expect(
        &server,
        &format!("/traces/{}", trace_id(2)),
        200,
        "<h1>unnamed</h1>",
    )
    .await;
    assert_has(&html, r#"<p class="error">KeyError: no such basket</p>"#);
    assert_has(&html, r#"<pre class="stack-trace">Traceback:"#);
    assert_has(
        &server.cli(&["trace", &trace_id(2)]).await,
        "no such basket",
    );
    let by_resource = format!("/traces/{}?find=service.name%3Dsh", trace_id(2));
    assert_has(&read(&server, &by_resource).await, "2 spans Next match");

    let diff = read(
        &server,
        &format!("/diff?id=trace_id%3D{}&id=0x2", trace_id(1)),
    )
    .await;
    assert_has(&diff, "Spans 4 → 2 Errors 0 → 1");
}
