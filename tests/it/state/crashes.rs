//! Kills, outages, replays and refusals by ClickHouse.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::client::{claim, each, message, messages, owned, run_in};
use crate::harness::{Engine, Server, Setup, eventually, until};

fn copy_files(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry
            .path()
            .extension()
            .is_some_and(|extension| extension == "journal")
        {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

/// From then on, the server knows a new id to be new without asking ClickHouse.
async fn wait_for_key_filter(server: &Server) {
    let loaded = r#"spanhouse_state_keys_loaded{backend="default"}"#;
    eventually("the keys to be read", async || {
        server.metric(loaded).await == 1.0
    })
    .await;
}

/// One table refuses its part of the batch, so the kill finds the others already written.
#[tokio::test]
async fn a_change_to_several_tables_is_whole_after_a_kill_between_them() {
    let mut server = Server::start().await;
    server.dataset_with("d", &["old"]).await;
    server.done("PUT /threads/t", owned()).await;
    server
        .done("POST /messages", messages([message("m", "t", "")]))
        .await;
    server.state_stored().await;
    let version = (
        "POST /datasets/d/items",
        json!({"items": [{"input": "new"}]}),
    );
    let cascade = ("DELETE /threads/t", Value::Null);
    for (table, (line, body), half_done) in [
        (
            "dataset_item_rows",
            version,
            "SELECT version = 2 FROM datasets",
        ),
        ("message_rows", cascade, "SELECT count() = 0 FROM threads"),
    ] {
        server
            .sql(&format!(
                "ALTER TABLE {table} ADD CONSTRAINT jam CHECK row_version = 0"
            ))
            .await;
        server.done(line, body).await;
        eventually("half a transaction", async || {
            server.sql(half_done).await == "1"
        })
        .await;
        let refusal = until("writes to stop", async || {
            Some(server.ask("DELETE /scores/none", Value::Null).await)
                .filter(|reply| reply.status == 503)
        });
        assert!(refusal.await.text.contains("jam"));
        server.process.kill();
        server
            .sql(&format!("ALTER TABLE {table} DROP CONSTRAINT jam"))
            .await;
        server.crash_and_restart().await;
        server.state_stored().await;
    }
    let items = server.read("/datasets/d/items?version=2").await;
    assert_eq!(each(&items["items"], "input"), ["new", "old"]);
    assert_eq!(
        server.read("/datasets/d/versions").await["pagination"]["total"],
        2
    );
    assert_eq!(server.sql("SELECT count() FROM messages").await, "0");
    assert_eq!(server.look("/messages/m").await.status, 404);
}

#[tokio::test]
async fn writes_go_on_while_clickhouse_is_away_and_survive_a_kill() {
    let mut engine = Engine::own().await;
    let setup = Setup::external(engine.new_database()).set("store_wait_timeout", "1s");
    let mut server = setup.start().await;
    server.done("PUT /threads/t", owned()).await;
    wait_for_key_filter(&server).await;
    engine.process.kill();

    server
        .done("POST /messages", messages([message("m", "t", "")]))
        .await;
    server
        .done("PUT /workflows/w/runs/r", run_in("suspended"))
        .await;
    server.done("PATCH /workflows/w/runs/r", claim()).await;
    assert_eq!(server.read("/threads/t/messages").await["total"], 1);
    assert_eq!(
        server.look("/workflows/w/runs/other/status").await.status,
        404
    );
    assert_eq!(server.look("/threads").await.status, 503);

    server.crash_and_restart().await;
    assert_eq!(server.look("/threads/t").await.status, 503);
    assert_eq!(server.ask("PUT /threads/other", owned()).await.status, 503);
    engine.start_again().await;
    let list = until("the journal to be replayed", async || {
        Some(server.look("/threads/t/messages").await).filter(|reply| reply.status != 503)
    });
    assert_eq!(each(&list.await.ok()["messages"], "id"), ["m"]);
    assert_eq!(
        server.read("/workflows/w/runs/r/status").await["status"],
        "running"
    );
    assert_eq!(each(&server.read("/threads").await["threads"], "id"), ["t"]);
}

#[tokio::test]
async fn a_deleted_record_stays_deleted_through_a_replay_and_merges() {
    let setup = Setup::shared().await.set("batch_interval", "1h");
    let mut server = setup.start().await;
    let (journal, copy) = (
        setup.data_dir().join("journal/state/default"),
        setup.data_dir().join("copy"),
    );
    let future = json!({"resourceId": "r", "createdAt": "2200-01-01T00:00:00Z", "updatedAt": "2200-01-01T00:00:00Z"});
    server.done("PUT /threads/t", future).await;
    server
        .done("POST /messages", messages([message("m", "t", "")]))
        .await;
    copy_files(&journal, &copy);
    // Another record makes the first batch differ from its replay, which is then no duplicate.
    server.done("PUT /threads/kept", owned()).await;
    server.done("DELETE /threads/t", Value::Null).await;
    assert_eq!(server.read("/threads").await["total"], 1);
    server.on_every_table("OPTIMIZE TABLE {} FINAL").await;
    server.process.kill();

    let writer = fs::read(journal.join("writer")).unwrap();
    fs::remove_dir_all(&journal).unwrap();
    copy_files(&copy, &journal);
    fs::write(journal.join("writer"), writer).unwrap();
    let server = setup.start().await;
    assert_eq!(server.look("/threads/t").await.status, 404);
    assert_eq!(
        server
            .sql("SELECT count() FROM thread_rows WHERE id = 't' AND NOT row_deleted")
            .await,
        "1",
        "the replay happened"
    );
    server.on_every_table("OPTIMIZE TABLE {} FINAL").await;
    assert_eq!(
        server
            .sql("SELECT id FROM threads UNION ALL SELECT id FROM messages")
            .await,
        "kept"
    );

    server
        .done(
            "PUT /threads/t",
            json!({"resourceId": "r", "updatedAt": "1999-01-01T00:00:00Z"}),
        )
        .await;
    assert_eq!(server.read("/threads/t/messages").await["total"], 0);
    assert_eq!(server.read("/threads").await["total"], 2);
}

#[tokio::test]
async fn with_ack_stored_sql_sees_a_write_at_once() {
    let setup = Setup::shared()
        .await
        .set("ack", "stored")
        .set("batch_interval", "1h");
    let server = setup.start().await;
    for count in 1..4 {
        server
            .done(&format!("PUT /threads/t{count}"), owned())
            .await;
        assert_eq!(
            server.sql("SELECT count() FROM threads").await,
            count.to_string()
        );
    }
}

#[tokio::test]
async fn an_agents_turn_needs_neither_a_query_nor_a_flush() {
    let server = Setup::shared()
        .await
        .set("batch_interval", "1h")
        .start()
        .await;
    server.done("PUT /threads/t", owned()).await;
    let history = (0..300).map(|n| message(&format!("old{n}"), "t", ""));
    server.done("POST /messages", messages(history)).await;
    wait_for_key_filter(&server).await;
    server
        .read("/threads/t/messages?direction=DESC&perPage=20")
        .await;
    server.on_every_table("DETACH TABLE {}").await;
    for turn in 1..4 {
        let run = format!("/workflows/agentic-loop/runs/{turn}");
        assert_eq!(server.look(&format!("{run}/status")).await.status, 404);
        assert_eq!(
            server.look(&format!("/workflow-runs/{turn}")).await.status,
            404
        );
        server.done(&format!("PUT {run}"), run_in("running")).await;
        server
            .done(
                "POST /messages",
                messages([message(&format!("new{turn}"), "t", "")]),
            )
            .await;
        let last = server
            .read("/threads/t/messages?direction=DESC&perPage=20")
            .await;
        assert_eq!(
            (&last["messages"][0]["id"], &last["total"]),
            (&json!(format!("new{turn}")), &json!(300 + turn))
        );
        server
            .done(
                "POST /scores",
                json!({"scorerId": "s", "runId": "r", "score": 1}),
            )
            .await;
        server.done(&format!("DELETE {run}"), Value::Null).await;
    }
}

#[tokio::test]
async fn state_outlives_a_kill_of_the_server_and_its_embedded_clickhouse() {
    let mut server = Setup::embedded().start().await;
    let mut saved = Vec::new();
    for round in 0..3 {
        saved.insert(
            0,
            server
                .done(&format!("PUT /threads/t{round}"), owned())
                .await,
        );
        let clickhouse = server.process.clickhouse_pid().unwrap();
        crate::harness::kill(clickhouse, nix::sys::signal::Signal::SIGKILL);
        server.crash_and_restart().await;
        assert_eq!(server.read("/threads").await["threads"], json!(saved));
    }
    assert_eq!(server.sql("SELECT count() FROM threads").await, "3");
}
