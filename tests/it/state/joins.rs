//! From state to spans, through the API and through the queries of `docs/sql-state.md`.

use serde_json::json;

use super::client::{each, message, messages, run_in};
use crate::harness::otlp::{Any, attribute, export, span, text, trace_id};
use crate::harness::{Server, Setup};

const PAGE: &str = include_str!("../../../docs/sql-state.md");

/// Trace 1 is a turn of the thread `t1` with a low score, and trace 2 an experiment's result.
async fn server_with_an_app(setup: Setup) -> Server {
    let server = setup.start().await;
    let mut turn = span(1, 1);
    turn.attributes = vec![
        text("gen_ai.operation.name", "chat"),
        text("gen_ai.conversation.id", "t1"),
        attribute("gen_ai.usage.input_tokens", Any::IntValue(30)),
        attribute("gen_ai.usage.output_tokens", Any::IntValue(12)),
    ];
    server.send(&export([turn, span(2, 2)])).await;
    server
        .done(
            "PUT /threads/t1",
            json!({"resourceId": "user-7", "title": "Refund"}),
        )
        .await;
    server
        .done("POST /messages", messages([message("m", "t1", "Hello")]))
        .await;
    server
        .done("PUT /workflows/refund/runs/r1", run_in("suspended"))
        .await;
    server
        .done(
            "PUT /scores/low",
            json!({"scorerId": "tone", "runId": "r1", "score": 0.25, "traceId": trace_id(1)}),
        )
        .await;
    server
        .done(
            "PUT /scores/other",
            json!({"scorerId": "tone", "runId": "r2", "score": 1, "traceId": trace_id(3)}),
        )
        .await;
    let items = server.dataset_with("d1", &["Why?", "How?"]).await;
    server
        .done("PUT /experiments/e1", json!({"datasetId": "d1"}))
        .await;
    server
        .done(
            "POST /experiments/e1/results",
            json!({"id": "traced", "itemId": items[0], "traceId": trace_id(2)}),
        )
        .await;
    server
        .done(
            "POST /experiments/e1/results",
            json!({"id": "untraced", "itemId": items[1]}),
        )
        .await;
    server
}

#[tokio::test]
async fn records_lead_to_their_traces_and_traces_to_their_scores() {
    let server = server_with_an_app(Setup::shared().await).await;
    let scores = server
        .read(&format!("/traces/{}/scores", trace_id(1)))
        .await;
    assert_eq!(each(&scores["scores"], "id"), ["low"]);
    let trace = server.read("/experiment-results/traced/trace").await;
    assert_eq!(each(&trace["spans"], "name"), ["span 2"]);
    server
        .look("/experiment-results/untraced/trace")
        .await
        .assert_refused(404, "no-such-record");
    assert_eq!(
        each(
            &server.read("/threads/t1/traces").await["traces"],
            "traceId"
        ),
        [trace_id(1)]
    );
    assert_eq!(server.read("/threads/t2/traces").await["traces"], json!([]));
}

#[tokio::test]
async fn the_documented_queries_give_the_right_rows() {
    check_documented_queries(Setup::shared().await).await;
}

#[tokio::test]
async fn the_documented_queries_give_them_on_two_shards() {
    check_documented_queries(Setup::sharded().await).await;
}

crate::on_other_versions!(the_documented_queries_do, check_documented_queries);

async fn check_documented_queries(setup: Setup) {
    let server = server_with_an_app(setup).await;
    server.state_stored().await;
    server.spans_stored().await;
    let mut answers = Vec::new();
    for block in PAGE.split("```sql\n").skip(1) {
        answers.push(server.sql(block.split("```").next().unwrap()).await);
    }
    let expected = [
        "user\tHello".to_owned(),
        "refund\t1".to_owned(),
        "t1\tRefund\t1\t42".to_owned(),
        format!("{}\tspan 1\ttone\t0.25", trace_id(1)),
        format!("\"Why?\"\t{}\t1", trace_id(2)),
        "2".to_owned(),
    ];
    assert_eq!(answers, expected);
}

#[tokio::test]
async fn the_page_lists_the_columns_of_each_view_and_each_has_a_comment() {
    let server = Server::start().await;
    let rows = PAGE.lines().filter_map(|line| line.strip_prefix("| `"));
    let rows = Vec::from_iter(rows.map(|row| row.replace('`', "")));
    assert_eq!(rows.len(), 45);
    for row in rows {
        let cells = Vec::from_iter(row.split('|').map(str::trim));
        let commented = format!(
            "SELECT name FROM system.columns
             WHERE database = currentDatabase() AND table = '{}' AND comment != '' ORDER BY position",
            cells[0]
        );
        assert_eq!(server.sql(&commented).await.replace('\n', ", "), cells[2]);
    }
}
