//! Spans that an earlier release stored get today's figures.

use std::fs;

use serde_json::Value;

use crate::harness::otlp::{PROTOBUF, export, span};
use crate::harness::{Server, Setup, eventually};

const CALLS: &str = "SELECT * FROM model_usage ORDER BY trace_id, span_id";
const SPANS: &str = "SELECT * EXCEPT received_at FROM spans ORDER BY trace_id, span_id";

async fn send_recordings(server: &Server) {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/senders");
    for file in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        if file.file_name().to_string_lossy().ends_with("-traces.pb") {
            let request = server
                .otlp_post(PROTOBUF)
                .body(fs::read(file.path()).unwrap());
            assert_eq!(request.send().await.unwrap().status(), 200);
        }
    }
    server.spans_stored().await;
}

/// Leaves what a release would have stored that knew no table of calls, and fewer dialects.
async fn forget(server: &Server) {
    let unknown = "has_usage = false, input_tokens = 0, user_id = '', provider = ''";
    for change in [
        "response_id = '', reported_cost = NULL WHERE 1".to_owned(),
        format!("{unknown} WHERE NOT startsWith(service, 'openllmetry')"),
    ] {
        let update = format!("ALTER TABLE {{}} UPDATE {change} SETTINGS mutations_sync = 1");
        server.on_storage("span_rows", &update).await;
    }
    for table in ["model_call_rows", "trace_marks", "usage_notes"] {
        server.on_storage(table, "TRUNCATE TABLE {}").await;
    }
}

async fn check_upgrade(setup: Setup) {
    let mut server = setup.start().await;
    send_recordings(&server).await;
    let (calls, spans) = (server.sql(CALLS).await, server.sql(SPANS).await);
    assert!(calls.lines().count() >= 27, "{calls}");
    server.process.terminate().await;
    forget(&server).await;
    assert_eq!(server.sql(CALLS).await, "");

    server = setup.start().await;
    eventually("the recount", async || {
        server.json("/api/v1/usage").await["isRecounting"] == false
    })
    .await;
    assert_eq!(server.sql(CALLS).await, calls);
    assert!(server.sql(SPANS).await == spans, "the spans differ");

    // A late span has its trace counted again, from spans whose columns have no response id.
    for id in server
        .sql("SELECT DISTINCT trace_id FROM spans")
        .await
        .lines()
    {
        server
            .send(&export([span(u128::from_str_radix(id, 16).unwrap(), 1)]))
            .await;
    }
    server.spans_stored().await;
    assert_eq!(server.sql(CALLS).await, calls);
}

#[tokio::test]
async fn an_upgrade_recounts_by_itself() {
    check_upgrade(Setup::shared().await).await;
}

#[tokio::test]
async fn an_upgrade_recounts_on_two_shards() {
    check_upgrade(Setup::sharded().await).await;
}

crate::on_other_versions!(an_upgrade_recounts, check_upgrade);

#[tokio::test]
async fn a_recount_goes_on_where_it_was_stopped_and_the_command_starts_from_the_top() {
    let mut server = Server::start().await;
    send_recordings(&server).await;
    let calls = server.sql(CALLS).await;
    let middle =
        "SELECT toUInt32(toStartOfFiveMinutes(start_time)) AS bucket, trace_id FROM model_usage
        ORDER BY bucket, trace_id LIMIT 1 OFFSET 13";
    let middle = server.sql(middle).await;
    let (bucket, trace_id) = middle.split_once('\t').unwrap();
    let before = server.sql(&CALLS.replace("ORDER", &format!(
        "WHERE (toUInt32(toStartOfFiveMinutes(start_time)), trace_id) < ({bucket}, '{trace_id}') ORDER"
    ))).await;
    server.process.terminate().await;
    forget(&server).await;
    let note = format!(
        r#"{{"rules":1,"is_finished":false,"done":1,"total":2,
        "reached":{{"bucket":{bucket},"trace_id":"{trace_id}","span_id":[0,0,0,0,0,0,0,0]}}}}"#
    );
    server
        .sql(&format!(
            "INSERT INTO usage_notes (name, value) SELECT 'recount', '{note}'"
        ))
        .await;

    server = server.setup.start().await;
    let is_done = async || server.json("/api/v1/recount").await["isRunning"] == Value::Bool(false);
    eventually("the recount", is_done).await;
    assert_eq!(server.sql(CALLS).await, before);

    let said = server.cli(&["recount"]).await;
    assert!(said.starts_with("Recounted the model calls of "), "{said}");
    assert_eq!(server.sql(CALLS).await, calls);
}
