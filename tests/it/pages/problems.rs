//! A page that cannot show something says why.

use reqwest::Method;
use serde_json::{Value, json};

use super::{answer, assert_has, expect, model_call, words, write};
use crate::faults::proxy::{Fault, Proxy};
use crate::harness::logs::{logs_of, record};
use crate::harness::otlp::{Span, export, span, trace_id};
use crate::harness::{Server, Setup};

#[tokio::test]
async fn errors_are_pages_that_say_what_happened_but_under_the_api() {
    let server = Server::start().await;
    let at = |id, start| Span {
        start_time_unix_nano: start,
        end_time_unix_nano: start,
        ..span(2, id)
    };
    server
        .send(&export([span(1, 1), at(1, 0), at(2, u64::MAX)]))
        .await;
    let trace = |number, rest| format!("/traces/{}{rest}", trace_id(number));
    for (path, status, words) in [
        ("/nowhere", 404, "no page at this address"),
        ("/traces/xyz", 400, "32 hex digits"),
        ("/traces?id=xyz", 400, "32 hex digits"),
        (&trace(9, ""), 404, "no trace has the id"),
        (&trace(1, "?page=9&span=no&zoom=ff"), 200, "treeitem"),
        (&trace(2, ""), 200, "treeitem"),
        ("/?status=odd", 400, "status: must be one of"),
        ("/?cursor=x", 400, "cursor:"),
        ("/?service=nobody", 200, "No trace has a span"),
        ("/services", 200, "Per minute"),
        ("/services?from=1970-01-01&to=9999-01-01", 200, "Per minute"),
        ("/services?from=9999-01-01", 200, "No span started"),
        ("/services?to=0", 200, "No span started"),
        ("/models?groupBy=colour", 400, "groupBy:"),
        ("/conversations?page=-1", 400, "page must be"),
        ("/conversations/none", 404, "no such conversation"),
        ("/workflows/a/runs/b", 404, "no such workflow run"),
        ("/experiments/none", 404, "no such experiment"),
        ("/?query=%7B+status+%3D+%3D+%7D", 400, "<mark>=</mark>"),
        ("/?view=durations&select=odd", 200, "select:"),
        ("/?from=teatime&service=shop", 400, r#"value="teatime""#),
        ("/logs?minSeverity=odd", 400, "minSeverity:"),
        ("/logs", 200, "No log record is stored"),
        ("/charts", 200, "No metric is stored"),
        ("/charts/none", 404, "no metric has this name"),
        ("/diff?id=1&id=9", 404, "no trace has the id"),
        (
            &trace(1, "/review?span=00000000000000ff"),
            404,
            "no such span",
        ),
        ("/conversations?page=3", 200, "past the last"),
        ("/workflows?page=3", 200, "past the last"),
        ("/experiments?page=3", 200, "past the last"),
        ("/charts?page=3", 200, "past the last"),
        ("/diff?id=1&id=2&page=3", 200, "past the last"),
    ] {
        let html = expect(&server, path, status, words).await;
        assert!(html.starts_with("<!doctype html>"), "{path}");
    }
    let (_, unknown) = answer(server.request(Method::GET, "/api/v1/nowhere")).await;
    assert_eq!(
        serde_json::from_str::<Value>(&unknown).unwrap()["status"],
        404
    );
    let for_program = server.get("/nowhere").await;
    assert_eq!(
        for_program.headers()["content-type"],
        "application/problem+json"
    );
    let page = server.get("/").await;
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
}

#[tokio::test]
async fn a_domain_that_is_off_says_so_and_leaves_the_others_working() {
    let start = async |off: &[&str]| {
        let lines = String::from_iter(off.iter().map(|domain| format!("{domain} = 'off'\n")));
        let setup = Setup::shared().await.config(&format!("[domains]\n{lines}"));
        setup.start().await
    };
    let server = start(&["memory", "scores", "workflows"]).await;
    server.cli(&["demo", "--traces", "30"]).await;
    let usage = server.json("/api/v1/usage?groupBy=thread").await;
    let thread = usage["groups"][0]["threadId"].as_str().unwrap();
    let newest = server.json("/api/v1/traces?limit=1").await;
    let newest = newest["traces"][0]["traceId"].as_str().unwrap();
    let html = expect(&server, "/conversations", 200, thread).await;
    assert!(html.contains("memory domain is turned off"));
    expect(&server, "/workflows", 501, "workflows domain is turned off").await;
    expect(&server, &format!("/traces/{newest}"), 200, "treeitem").await;
    let html = expect(&server, &format!("/conversations/{thread}"), 200, newest).await;
    assert!(html.contains("memory domain is turned off"));
    let html = expect(&server, "/experiments", 200, "Policies first").await;
    assert!(html.contains("scores domain is turned off"));

    let server = start(&["observability", "experiments"]).await;
    for path in [
        "/",
        "/services",
        "/models",
        "/logs",
        "/charts",
        "/diff",
        &format!("/traces/{newest}"),
    ] {
        expect(&server, path, 501, "observability domain is turned off").await;
    }
    expect(
        &server,
        "/experiments",
        501,
        "experiments domain is turned off",
    )
    .await;
    write(
        &server,
        Method::PUT,
        "/threads/~..",
        r#"{"resourceId": "u"}"#.into(),
    )
    .await;
    let halved = r#"{"messages": [{"threadId": "..", "role": "user",
        "content": {"n": 1e999, "parts": [{"type": "text", "text": "cut \ud83d"}]}}]}"#;
    write(&server, Method::POST, "/messages", halved.into()).await;
    expect(
        &server,
        "/conversations",
        200,
        r#"href="/conversations/~..""#,
    )
    .await;
    let html = expect(&server, "/conversations/~..", 200, ">cut \u{fffd}<").await;
    assert!(html.contains("observability domain is turned off"));
}

#[tokio::test]
async fn while_clickhouse_is_down_no_page_says_that_there_is_nothing() {
    let proxy = Proxy::start().await;
    let server = Setup::external(proxy.url.clone()).start().await;
    let call = model_call(1, "any", 5, ("gen_ai.conversation.id", "t"));
    server.send(&export([call])).await;
    server
        .send_logs(&logs_of("shop", [record(0, "paid")]))
        .await;
    let thread = json!({"resourceId": "u"}).to_string();
    write(&server, Method::PUT, "/threads/t", thread).await;
    let message = json!({"messages": [{"threadId": "t", "role": "user", "content": "Hi"}]});
    write(&server, Method::POST, "/messages", message.to_string()).await;
    expect(&server, "/conversations/t", 200, "Hi").await;
    expect(&server, "/conversations/t?page=1", 404, "past the last").await;

    proxy.set(Fault::Down);
    let trace = format!("/traces/{}", trace_id(1));
    let paths = [
        "/",
        "/?view=durations",
        "/?view=live",
        &trace,
        "/diff?id=1&id=1",
        "/services",
        "/logs",
        "/charts",
        "/models",
        "/conversations",
        "/conversations/t",
        "/conversations/other",
        "/workflows",
        "/experiments",
    ];
    let pages = paths.map(|path| answer(server.request(Method::GET, path)));
    let pages = futures_util::future::join_all(pages).await;
    for (path, (_, html)) in paths.iter().zip(pages) {
        assert_has(&format!("{path}: {}", words(&html)), "ClickHouse");
        assert!(!html.contains(r#"empty">"#), "{path}: {html}");
        assert!(!html.contains("No trace of this turn"), "{path}: {html}");
    }
}
