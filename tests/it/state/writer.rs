//! Two servers on one database.

use futures_util::future::join_all;
use serde_json::json;

use super::client::{each, owned};
use crate::harness::otlp::{export, span};
use crate::harness::{Server, Setup, eventually};

async fn beside(server: &Server) -> Server {
    Setup::external(server.setup.clickhouse.clone().unwrap())
        .start()
        .await
}

/// Returns the writer that the refusal names.
async fn assert_not_the_writer(server: &Server) -> serde_json::Value {
    let reply = server.ask("PUT /threads/refused", owned()).await;
    reply.assert_refused(409, "not-the-writer");
    reply.json()["details"]["writer"].take()
}

#[tokio::test]
async fn a_second_server_takes_spans_and_reads_but_writes_no_state() {
    let first = Server::start().await;
    let second = beside(&first).await;
    second.send(&export([span(1, 1)])).await;
    assert_eq!(second.look("/threads/t").await.status, 404);
    assert_eq!(
        second.read("/state").await["backends"]["default"]["writer"],
        json!(null)
    );

    first.done("PUT /threads/t", owned()).await;
    let writer = assert_not_the_writer(&second).await;
    assert_eq!(
        first.read("/state").await["backends"]["default"]["writer"]["id"],
        writer
    );
    second.send(&export([span(1, 2)])).await;
    assert_eq!(second.spans(1).await.len(), 2);
    for title in ["One", "Two"] {
        first
            .done("PATCH /threads/t", json!({"title": title}))
            .await;
        first.state_stored().await;
        assert_eq!(second.read("/threads/t").await["title"], title);
    }
}

#[tokio::test]
async fn of_servers_that_claim_together_one_writes() {
    let first = Server::start().await;
    let mut servers = join_all((0..3).map(|_| beside(&first))).await;
    servers.push(first);
    let replies = join_all(
        servers
            .iter()
            .map(|server| server.ask("PUT /threads/t", owned())),
    )
    .await;
    let mut statuses = Vec::from_iter(replies.iter().map(|reply| reply.status));
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 409, 409, 409]);
}

#[tokio::test]
async fn a_clean_stop_hands_the_role_over_and_a_kill_does_not() {
    let mut first = Setup::shared()
        .await
        .set("batch_interval", "1h")
        .start()
        .await;
    let second = beside(&first).await;
    first.done("PUT /threads/a", owned()).await;
    first.process.kill();
    assert_not_the_writer(&second).await;
    first.crash_and_restart().await;
    first.done("PUT /threads/b", owned()).await;
    assert!(first.process.terminate().await.success());

    second
        .done("PATCH /threads/b", json!({"title": "Handed over"}))
        .await;
    assert_eq!(
        each(&second.read("/threads").await["threads"], "title"),
        ["Handed over", ""]
    );
    assert_not_the_writer(&first.setup.start().await).await;
}

#[tokio::test]
async fn after_a_takeover_the_old_journal_is_never_replayed() {
    let mut first = Setup::shared()
        .await
        .set("batch_interval", "1h")
        .start()
        .await;
    let second = beside(&first).await;
    first.done("PUT /threads/stored", owned()).await;
    first.read("/threads").await;
    first.done("PUT /threads/unstored", owned()).await;
    first.process.kill();

    let writer = assert_not_the_writer(&second).await;
    let take_over = |body| second.ask("POST /state/takeover", body);
    assert_eq!(
        take_over(json!({})).await.json()["field"],
        "loseUnstoredWritesOf"
    );
    take_over(json!({"loseUnstoredWritesOf": "another"}))
        .await
        .assert_refused(409, "not-the-writer");
    take_over(json!({"loseUnstoredWritesOf": writer}))
        .await
        .ok();
    second
        .done("PATCH /threads/stored", json!({"title": "Ours"}))
        .await;

    first.crash_and_restart().await;
    assert_not_the_writer(&first).await;
    second.state_stored().await;
    assert_eq!(
        second.sql("SELECT id, title FROM threads").await,
        "stored\tOurs"
    );
    let journal = std::fs::read_dir(first.setup.data_dir().join("journal/state/default")).unwrap();
    let kept = journal.map(|entry| entry.unwrap().path());
    let kept = kept.filter(|path| {
        path.extension()
            .is_some_and(|extension| extension == "superseded")
    });
    let kept = Vec::from_iter(
        kept.map(|path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned()),
    );
    assert!(kept.concat().contains("unstored"));
}

#[tokio::test]
async fn a_writer_that_still_runs_gives_way_to_a_takeover() {
    let first = Server::start().await;
    let second = beside(&first).await;
    first.done("PUT /threads/t", owned()).await;
    first.state_stored().await;
    let writer = assert_not_the_writer(&second).await;
    second
        .done(
            "POST /state/takeover",
            json!({"loseUnstoredWritesOf": writer}),
        )
        .await;
    second
        .done("PATCH /threads/t", json!({"title": "Ours"}))
        .await;
    eventually("the old writer to drop its cache", async || {
        first.read("/threads/t").await["title"] == "Ours"
    })
    .await;
    assert_not_the_writer(&first).await;
}

#[tokio::test]
async fn the_writer_starts_afresh_in_a_database_that_was_dropped() {
    let server = Server::start().await;
    let before = server.ask("PUT /threads/t", owned()).await.etag;
    server.state_stored().await;
    let database = server.sql("SELECT currentDatabase()").await;
    server.sql(&format!("DROP DATABASE {database} SYNC")).await;
    eventually("the cache to be dropped", async || {
        server.look("/threads/t").await.status == 404
    })
    .await;
    let after = server.ask("PUT /threads/t", owned()).await;
    assert_eq!(after.status, 200);
    assert_ne!(after.etag, before);
    assert_eq!(server.read("/threads").await["total"], 1);
}
