//! What a random store does not show: paging under writes, bounds, and mistakes.

use std::time::Duration;

use reqwest::Method;
use serde_json::Value;

use super::model::SECOND;
use super::search_all;
use crate::harness::otlp::{Any, START, Span, attribute, export, span, text, trace_id};
use crate::harness::{Server, Setup, eventually};

fn at(second: u64, span: Span) -> Span {
    let start_time_unix_nano = START + second * SECOND;
    Span {
        start_time_unix_nano,
        end_time_unix_nano: start_time_unix_nano + 1,
        ..span
    }
}

fn ids(traces: &[Value]) -> Vec<u128> {
    let id = |trace: &Value| u128::from_str_radix(trace["traceId"].as_str().unwrap(), 16).unwrap();
    traces.iter().map(id).collect()
}

#[tokio::test]
async fn a_cursor_is_not_moved_by_new_traces() {
    let server = Server::start().await;
    server
        .send(&export(
            (1..=4).map(|trace| at(trace as u64, span(trace, 1))),
        ))
        .await;
    let first = server.json("/api/v1/traces?limit=2").await;
    server
        .send(&export([at(9, span(9, 1)), at(10, span(3, 2))]))
        .await;
    let second = server
        .json(&format!(
            "/api/v1/traces?limit=2&cursor={}",
            first["nextCursor"].as_str().unwrap()
        ))
        .await;
    assert_eq!(
        [&first, &second].map(|page| ids(page["traces"].as_array().unwrap())),
        [[4, 3], [2, 1]]
    );
    assert!(second["nextCursor"].is_null());
}

#[tokio::test]
async fn traces_that_match_long_after_their_start_keep_their_order_on_every_page() {
    let server = Server::start().await;
    // More than a cursor can carry, and resumed in the opposite order.
    let resumed = |trace| {
        [
            at(trace as u64, span(trace, 1)),
            at(90_000 - trace as u64, span(trace, 2)),
        ]
    };
    server.send(&export((1..=60).flat_map(resumed))).await;
    assert_eq!(
        ids(&search_all(&server, "name=span 2", 7).await),
        Vec::from_iter((1..=60).rev())
    );
}

#[tokio::test]
async fn usage_counts_once_however_deep_or_tangled_the_trace() {
    let server = Server::start().await;
    let using = |trace, id, parent: u64, tokens: Option<i64>| Span {
        parent_span_id: parent.to_be_bytes().into(),
        attributes: Vec::from_iter(
            tokens.map(|n| attribute("gen_ai.usage.input_tokens", Any::IntValue(n))),
        ),
        ..span(trace, id)
    };
    let mut spans = vec![
        using(1, 2, 1, Some(61)),
        using(1, 3, 1, Some(63)),
        using(1, 1, 0, Some(124)),
    ];
    spans.extend([using(2, 1, 0, Some(124)), using(3, 1, 1, Some(124))]);
    spans.extend((1..=3000).map(|id| using(4, id, id - 1, [1, 3000].contains(&id).then_some(124))));
    spans.extend([
        using(5, 1, 2, None),
        using(5, 2, 1, None),
        using(5, 3, 1, Some(100)),
        using(5, 4, 2, Some(24)),
    ]);
    server.send(&export(spans)).await;

    let found = search_all(&server, "", 10).await;
    assert_eq!(
        Vec::from_iter(found.iter().map(|trace| &trace["inputTokens"])),
        [124; 5]
    );
    let sums = server
        .sql("SELECT sum(input_tokens) FROM model_usage GROUP BY trace_id")
        .await;
    assert_eq!(Vec::from_iter(sums.lines()), ["124"; 5]);
}

#[tokio::test]
async fn lists_never_read_the_attributes() {
    let url = crate::harness::Engine::shared().await.new_database();
    let server = Setup::external(url)
        .set("query_memory", "40 MiB")
        .set("share_text", "off")
        .start()
        .await;
    let mut rng = fastrand::Rng::with_seed(1);
    let prompt =
        String::from_iter(std::iter::repeat_with(|| rng.alphabetic()).take(1 << 20)).repeat(50);
    let attributes = vec![
        text("gen_ai.input.messages", prompt),
        text("gen_ai.usage.input_tokens", "7"),
    ];
    server
        .send(&export([Span {
            attributes,
            ..span(1, 1)
        }]))
        .await;

    assert_eq!(
        server.json("/api/v1/traces?service=shop").await["traces"][0]["inputTokens"],
        7
    );
    for list in ["services", "stats", "usage", "dependencies"] {
        server.json(&format!("/api/v1/{list}")).await;
    }
    // The same bound stops what does read it, which shows that the lists did not.
    let refused = server.get("/api/v1/traces?q=needle").await;
    assert_eq!(refused.status(), 422);
    assert!(refused.text().await.unwrap().contains("memory"));
}

#[tokio::test]
async fn a_query_ends_when_its_caller_leaves_or_its_time_is_up() {
    let setup = Setup::shared().await.set("query_timeout", "10m");
    let server = setup.start().await;
    server.send(&export([span(1, 1)])).await;
    server.spans_stored().await;
    server.sql("DROP TABLE deleted_traces").await;
    server.sql("CREATE VIEW deleted_traces AS SELECT toString(number) AS trace_id FROM numbers(3000) WHERE sleepEachRow(0.2) SETTINGS max_block_size = 1").await;
    let running = async || {
        let ours = "SELECT count() FROM system.processes WHERE current_database = currentDatabase() AND query_id != queryID()";
        server.sql(ours).await != "0"
    };
    let request = server
        .request(Method::GET, "/api/v1/services")
        .timeout(Duration::from_secs(600));
    let caller = tokio::spawn(request.send());
    eventually("the query to start", running).await;
    caller.abort();
    eventually("the query to end", async || !running().await).await;

    let impatient = Setup::external(setup.clickhouse.unwrap())
        .set("query_timeout", "1s")
        .start()
        .await;
    assert_eq!(impatient.get("/api/v1/services").await.status(), 503);
}

#[tokio::test]
async fn a_bad_parameter_is_named() {
    let server = Server::start().await;
    for (path, field) in [
        ("traces?status=broken", "status"),
        ("traces?minDuration=long", "minDuration"),
        ("traces?attr=size>big", "attr"),
        ("traces?attr==value", "attr"),
        ("traces?from=yesterday", "from"),
        ("traces?from=1h&to=2h", "from"),
        ("traces?limit=0", "limit"),
        ("traces?limit=many", "limit"),
        ("traces?cursor=nonsense", "cursor"),
        ("stats?step=0s", "step"),
        ("usage?groupBy=colour", "groupBy"),
        ("services?perPage=100000", "perPage"),
    ] {
        let response = server.get(&format!("/api/v1/{path}")).await;
        assert_eq!(response.status(), 400, "{path}");
        assert_eq!(
            response.json::<Value>().await.unwrap()["field"],
            field,
            "{path}"
        );
    }
    for list in [
        "traces?",
        "stats?step=1000y&",
        "usage?step=1000y&",
        "dependencies?",
        "services?",
    ] {
        server.json(&format!("/api/v1/{list}from=9999-01-01")).await;
    }
}

#[tokio::test]
async fn the_description_lists_the_routes_and_resolves_every_reference() {
    let server = Server::start().await;
    let description = server.json("/openapi.json").await;
    assert!(description["paths"]["/api/v1/traces/{traceId}"]["delete"].is_object());
    assert!(description["paths"]["/jaeger/api/v3/trace-summaries"]["get"].is_object());
    let search = description["paths"]["/api/v1/traces"]["get"]["parameters"]
        .as_array()
        .unwrap();
    assert!(
        search
            .iter()
            .any(|parameter| parameter["name"] == "minDuration" && parameter["in"] == "query")
    );
    for reference in description.to_string().split(r##""$ref":"#"##).skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(description.pointer(pointer).is_some(), "{pointer}");
    }
    assert_eq!(
        server
            .get(&format!("/api/v1/traces/{}/nothing", trace_id(1)))
            .await
            .status(),
        404
    );
}
