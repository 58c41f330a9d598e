//! Faults that people have met with other stores of Mastra's state.

use serde_json::{Value, json};

use super::client::{Reply, each, message, messages, owned, run_in};
use crate::harness::Server;

#[tokio::test]
async fn a_thread_without_metadata_is_read_and_listed() {
    let mut server = Server::start().await;
    let saved = server.done("PUT /threads/t", owned()).await;
    server.crash_and_restart().await;
    assert_eq!(server.read("/threads/t").await, saved);
    assert_eq!(server.read("/threads").await["threads"], json!([saved]));
    assert_eq!(saved.get("metadata"), None);
}

#[tokio::test]
async fn a_thread_that_gets_a_title_is_listed_once_before_any_merge() {
    let server = Server::start().await;
    server.sql("SYSTEM STOP MERGES thread_rows").await;
    server.done("PUT /threads/t", owned()).await;
    server.state_stored().await;
    server
        .done("PATCH /threads/t", json!({"title": "Refunds"}))
        .await;
    let list = server.read("/threads").await;
    assert_eq!(
        (each(&list["threads"], "title"), &list["total"]),
        (vec!["Refunds".to_owned()], &json!(1))
    );
    assert_eq!(server.sql("SELECT count() FROM thread_rows").await, "2");
    assert_eq!(server.sql("SELECT title FROM threads").await, "Refunds");
}

#[tokio::test]
async fn messages_of_one_instant_keep_the_order_of_their_first_save() {
    let mut server = Server::start().await;
    server
        .done(
            "POST /messages",
            messages(["c", "a"].map(|id| message(id, "t", ""))),
        )
        .await;
    server
        .done(
            "POST /messages",
            messages(["b", "c"].map(|id| message(id, "t", ""))),
        )
        .await;
    for _ in 0..2 {
        let ids = async |query| {
            each(
                &server.read(&format!("/threads/t/messages?{query}")).await["messages"],
                "id",
            )
        };
        assert_eq!(ids("").await, ["c", "a", "b"]);
        assert_eq!(ids("direction=DESC").await, ["b", "a", "c"]);
        assert_eq!(ids("perPage=1&page=1").await, ["a"]);
        server.crash_and_restart().await;
    }
    let in_sql = server
        .sql("SELECT id FROM messages ORDER BY created_at, sequence")
        .await;
    assert_eq!(in_sql, "c\na\nb");
}

#[tokio::test]
async fn a_message_saved_three_times_is_one_message_in_its_last_thread() {
    let server = Server::start().await;
    for (thread, text) in [("first", "draft"), ("first", "final"), ("second", "final")] {
        server
            .done("POST /messages", messages([message("m1", thread, text)]))
            .await;
        server.state_stored().await;
    }
    assert_eq!(server.read("/threads/first/messages").await["total"], 0);
    let second = server.read("/threads/second/messages").await;
    assert_eq!(each(&second["messages"], "id"), ["m1"]);
    assert_eq!(
        second["messages"][0]["content"]["parts"][0]["text"],
        "final"
    );
    assert_eq!(
        server.sql("SELECT id, thread_id FROM messages").await,
        "m1\tsecond"
    );
}

/// Step results are merged by the client, so the late write is one with a stale `ETag`.
#[tokio::test]
async fn a_late_foreach_write_cannot_erase_a_finished_element() {
    let server = Server::start().await;
    let with = |element: Value| json!({"snapshot": {"context": {"each": {"output": [element]}}}});
    let pending = with(json!({"__mastra_pending__": true}));
    let seen = server
        .ask("PUT /workflows/w/runs/r", pending.clone())
        .await
        .etag;
    let put = |body| {
        Reply::of(
            server
                .call("PUT /workflows/w/runs/r", body)
                .header("if-match", &seen),
        )
    };
    let finished = with(json!("done"));
    put(&finished).await.ok();
    put(&pending).await.assert_refused(412, "version-mismatch");
    assert_eq!(
        server.read("/workflows/w/runs/r").await["snapshot"],
        finished["snapshot"]
    );
}

#[tokio::test]
async fn finished_turns_leave_no_run_behind() {
    let server = Server::start().await;
    server.sql("SYSTEM STOP MERGES workflow_run_rows").await;
    for (run, statuses) in [
        ("plain", &["running"][..]),
        ("approved", &["suspended", "running"]),
    ] {
        let paths = ["agentic-loop", "executionWorkflow"]
            .map(|name| format!("/workflows/{name}/runs/{run}"));
        for status in statuses {
            for path in &paths {
                server.done(&format!("PUT {path}"), run_in(status)).await;
            }
            assert_eq!(
                server
                    .read(&format!("/workflow-runs?status={status}"))
                    .await["total"],
                2
            );
        }
        assert_eq!(
            server.read("/workflow-runs?status=suspended").await["total"],
            0
        );
        for path in &paths {
            server.done(&format!("DELETE {path}"), Value::Null).await;
        }
    }
    assert_eq!(server.read("/workflow-runs").await["runs"], json!([]));
    assert_eq!(server.sql("SELECT count() FROM workflow_runs").await, "0");
}
