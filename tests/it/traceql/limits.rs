//! Mistakes, and queries that take more than the usual work.

use serde_json::{Value, json};

use super::{found, query};
use crate::harness::otlp::{START, Span, export, span, trace_id};
use crate::harness::{Server, Setup, run};

async fn refusal(server: &Server, path: &str, status: u16) -> Value {
    let response = server.get(&format!("/api/v1/{path}")).await;
    let (found, problem) = (response.status(), response.json::<Value>().await.unwrap());
    assert_eq!(found, status, "{path}: {problem}");
    problem
}

#[tokio::test]
async fn a_mistake_is_refused_with_its_place_on_every_route() {
    let server = Setup::shared()
        .await
        .config("[domains]\nscores = 'off'")
        .start()
        .await;
    server.send(&export([span(1, 1), span(2, 1)])).await;
    let mistake = r#"{ status = "error" }"#;
    for route in ["traces", "stats", "export"] {
        let problem = refusal(&server, &format!("{route}?{}", query(mistake)), 400).await;
        assert_eq!(
            [&problem["field"], &problem["code"]],
            ["query", "bad-traceql"]
        );
        assert_eq!(problem["details"], json!({"line": 1, "column": 12}));
        assert!(super::examples::MANUAL.contains(problem["detail"].as_str().unwrap()));
    }
    let output = run(server.client(&["search", "--query", mistake])).await;
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("column 12"));

    let cursor = server.json("/api/v1/traces?limit=1").await["nextCursor"].take();
    for (parameters, field) in [
        (query("{} | rate()"), "query"),
        // Only ClickHouse knows that this is too many.
        (query(r#"{ name =~ "a{1001}" }"#), "query"),
        ("orderBy=size".into(), "orderBy"),
        ("spansPerSet=101".into(), "spansPerSet"),
        (
            format!("orderBy=cost&cursor={}", cursor.as_str().unwrap()),
            "cursor",
        ),
    ] {
        assert_eq!(
            refusal(&server, &format!("traces?{parameters}"), 400).await["field"],
            field
        );
    }
    let scored = format!("traces?{}", query("{ trace:score < 1 }"));
    assert_eq!(refusal(&server, &scored, 501).await["code"], "domain-off");

    let deepest = format!("{{ {}.a > 0 }}", ".a / ".repeat(45));
    let widest = format!("{{ {} name != nil }}", "span.a = 1 || ".repeat(255));
    assert!(found(&server, &query(&deepest)).await.is_empty());
    assert_eq!(found(&server, &query(&widest)).await, [2, 1]);
}

#[tokio::test]
async fn rare_results_are_found_among_many_candidates() {
    let server = Server::start().await;
    let mut spans = Vec::new();
    for trace in 1..=3000 {
        let named = |id: u64, parent: u64, name: &str| Span {
            parent_span_id: parent.to_be_bytes().into(),
            name: name.into(),
            start_time_unix_nano: START + trace as u64 * 1_000_000_000,
            ..span(trace, id)
        };
        let is_rare = trace % 1000 == 1;
        spans.extend([
            named(1, 0, if is_rare { "rare" } else { "usual" }),
            named(2, 1, "query"),
        ]);
        spans.extend(is_rare.then(|| named(3, 1, "query")));
    }
    server.send(&export(spans)).await;
    for text in [
        r#"{ name = "rare" } >> { name = "query" }"#,
        r#"{ name = "query" } | count() > 1"#,
        r#"{ rootName = "rare" }"#,
        "{ span:childCount = 2 }",
    ] {
        let traces = crate::queries::search_all(&server, &query(text), 2).await;
        assert_eq!(super::numbers(&traces), [2001, 1001, 1], "{text}");
    }
}

#[tokio::test]
async fn a_trace_too_large_for_its_tree_is_named_and_can_still_be_filtered() {
    let server = Server::start().await;
    server.send(&export([span(1, 1)])).await;
    server.spans_stored().await;
    let (giant, start) = (
        trace_id(2),
        format!("fromUnixTimestamp64Nano({START}, 'UTC')"),
    );
    server
        .sql(&format!(
            "INSERT INTO trace_index SELECT '{giant}', {start}, {start}, today()"
        ))
        .await;
    let rows = format!(
        "INSERT INTO span_rows (trace_id, span_id, start_time, duration_ns, name, received_day)
         SELECT '{giant}', reinterpretAsFixedString(bitOr(number + 1, 0x0100000000000000)), {start}, number,
            if(number % 1000 = 0, 'round', 'step'), today() FROM numbers(200001)"
    );
    server.sql(&rows).await;

    let text = query(r#"{ name = "round" } | select(kind)"#);
    let trace = server.json(&format!("/api/v1/traces?{text}")).await["traces"][0].take();
    assert_eq!(trace["matchedSpanCount"], 201);
    assert_eq!(trace["matchedSpan"]["durationMs"], 0.2);

    let problem = refusal(
        &server,
        &format!("traces?{}", query("{} | count() > 0")),
        422,
    )
    .await;
    let way_out = format!("trace:id != \"{giant}\"");
    assert!(
        problem["detail"].as_str().unwrap().contains(&way_out),
        "{problem}"
    );
    assert_eq!(
        found(&server, &query(&format!("{{ {way_out} }} | count() > 0"))).await,
        [1]
    );
}
