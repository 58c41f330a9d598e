//! Logs on the command line and on a trace's page.

use std::process::Stdio;

use prost::Message;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::data;
use crate::harness::Server;
use crate::harness::logs::{LogExport, LogRecord, in_span, logs_of, record};
use crate::harness::otlp::{PROTOBUF, export, span, text, trace_id};

#[tokio::test]
async fn follow_prints_the_newest_and_then_each_arrival_once_however_old() {
    let server = Server::start().await;
    let records = [record(1, "cut off"), record(2, "b"), record(3, "c\x1b[2J")];
    server.send_logs(&logs_of("shop", records)).await;
    let mut follow = tokio::process::Command::from(server.client(&[
        "logs",
        "-f",
        "-n",
        "2",
        "--service",
        "shop",
    ]));
    let mut follow = follow
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(follow.stdout.take().unwrap()).lines();
    let mut next = async || {
        let line = tokio::time::timeout(std::time::Duration::from_secs(120), lines.next_line());
        line.await.unwrap().unwrap().unwrap()
    };
    assert_eq!(next().await, "2026-01-01 00:00:00.002 shop INFO  b");
    assert!(next().await.ends_with(r" c\u{1b}[2J"));
    for body in ["older than all", "the next", "the last"] {
        server.send_logs(&logs_of("mail", [record(9, body)])).await;
        server.send_logs(&logs_of("shop", [record(0, body)])).await;
        assert!(next().await.ends_with(&format!("shop INFO  {body}")));
    }
}

#[tokio::test]
async fn the_demo_has_logs_that_belong_to_its_spans() {
    let server = Server::start().await;
    server.cli(&["demo"]).await;
    let newest = server
        .cli(&["logs", "--min-severity", "error", "--json", "-n", "1"])
        .await;
    let newest: serde_json::Value = serde_json::from_str(&newest).unwrap();
    let trace = server
        .cli(&["trace", newest["traceId"].as_str().unwrap()])
        .await;
    assert!(
        trace.contains("Logs\n")
            && trace.contains("payment: POST /v1/charges\n  ERROR charge failed"),
        "{trace}"
    );
    let queries = Vec::from_iter(
        include_str!("../../../docs/logs.md")
            .split("```sql\n")
            .skip(1),
    );
    assert_eq!(queries.len(), 2);
    for query in queries.iter().filter_map(|rest| rest.split("```").next()) {
        assert_ne!(server.sql(query).await, "", "{query}");
    }
}

#[tokio::test]
async fn a_span_shows_its_own_logs_as_text() {
    let server = Server::start().await;
    server.send(&export([span(1, 1), span(1, 2)])).await;
    let tagged = LogRecord {
        attributes: vec![text("order", "o-17")],
        ..record(1, "<script>alert(1)</script>")
    };
    let records = [
        in_span(1, 1, tagged),
        in_span(1, 2, record(2, "of the other")),
        in_span(1, 9, record(3, "stray")),
    ];
    server.send_logs(&logs_of("shop", records)).await;
    let id = trace_id(1);
    for path in ["/traces", "/parts/traces"] {
        let page = server
            .get(&format!("{path}/{id}?span=0000000000000001"))
            .await;
        let page = page.text().await.unwrap();
        assert!(page.contains("alert(1)") && page.contains("o-17"), "{page}");
        assert!(!page.contains("<script>alert") && !page.contains("of the other"));
    }
    let printed = server.cli(&["trace", &id]).await;
    assert!(
        printed.ends_with(
            "shop: span 2\n  INFO  of the other\nIn none of these spans\n  INFO  stray\n"
        ),
        "{printed}"
    );
}

#[tokio::test]
async fn messages_that_came_as_log_events_are_their_calls_exchange() {
    let server = Server::start().await;
    let logs = data("senders/openai-v2-default-logs.pb");
    let sent = LogExport::decode(&logs[..]).unwrap();
    let scopes = sent.resource_logs.iter().flat_map(|it| &it.scope_logs);
    let last = scopes.flat_map(|scope| &scope.log_records).last().unwrap();
    server.post_otlp("/v1/logs", PROTOBUF, logs).await;
    server
        .post_otlp(
            "/v1/traces",
            PROTOBUF,
            data("senders/openai-v2-default-traces.pb"),
        )
        .await;

    let (trace, span) = (hex::encode(&last.trace_id), hex::encode(&last.span_id));
    let panel = server
        .get(&format!("/parts/traces/{trace}?span={span}"))
        .await;
    let panel = panel.text().await.unwrap();
    let exchange = panel.split_once("Input and output").expect(&panel).1;
    let exchange = exchange.split_once("<summary>Attributes").unwrap().0;
    let query = format!("/api/v1/logs?traceId={trace}&spanId={span}");
    let mut checked = 0;
    for log in server.json(&query).await["logs"]
        .as_array()
        .unwrap()
        .iter()
        .rev()
    {
        let content = match log["eventName"].as_str().unwrap() {
            "gen_ai.system.message" | "gen_ai.user.message" => &log["body"]["content"],
            "gen_ai.choice" => &log["body"]["message"]["content"],
            _ => continue,
        };
        assert!(
            exchange.contains(content.as_str().unwrap()),
            "{content} in {exchange}"
        );
        checked += 1;
    }
    assert_eq!(checked, 3);
}
