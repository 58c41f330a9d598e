//! What an acknowledgement means: outages, stops, replays, and batches that are set aside.

use prost::Message;
use tonic_types::StatusExt;

use crate::faults::load::{find_each_once, request};
use crate::harness::otlp::{Export, PROTOBUF, Span, export, span, trace_id};
use crate::harness::{Engine, Server, Setup, eventually, run};

#[tokio::test]
async fn without_clickhouse_it_starts_fills_its_journal_holds_senders_back_and_catches_up() {
    let mut engine = Engine::own().await;
    let setup = Setup::external(engine.new_database()).set("journal_budget", "200 KiB");
    let setup = setup.set("store_wait_timeout", "200ms");
    engine.process.terminate().await;
    let mut server = setup.start().await;
    assert_ne!(server.json("/readyz").await["clickhouse"], "ok");

    let mut accepted = 0;
    let refused = loop {
        let post = server
            .otlp_post(PROTOBUF)
            .body(request(accepted + 1).encode_to_vec());
        let response = post.send().await.unwrap();
        if response.status() != 200 || accepted > 100 {
            break response;
        }
        accepted += 1;
    };
    assert!(
        (30..40).contains(&accepted),
        "{accepted} requests of 5.5 kB fitted"
    );
    assert!(refused.status() == 503 && refused.headers().contains_key("retry-after"));
    let status = server.grpc().await.export(request(999)).await.unwrap_err();
    assert_eq!(status.code(), tonic::Code::Unavailable);
    assert!(status.get_details_retry_info().is_some());
    assert_eq!(
        server
            .metric(r#"spanhouse_requests_refused_total{reason="journal_full"}"#)
            .await,
        2.0
    );
    assert!(
        server
            .metric(r#"spanhouse_journal_age_seconds{journal="spans"}"#)
            .await
            > 0.0
    );
    assert_eq!(server.get("/readyz").await.status(), 503);
    assert_eq!(server.get("/healthz").await.status(), 200);
    assert_eq!(
        server
            .get(&format!("/api/v1/traces/{}", trace_id(1)))
            .await
            .status(),
        503
    );

    // A record that the crash cut short was never acknowledged.
    server.process.kill();
    let segments = std::fs::read_dir(setup.data_dir().join("journal/spans")).unwrap();
    let segments = segments
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some());
    let last = segments.max().unwrap();
    let bytes = std::fs::read(&last).unwrap();
    std::fs::write(&last, [&bytes[..], &bytes[32..300]].concat()).unwrap();
    server = setup.set("store_wait_timeout", "60s").start().await;

    engine.start_again().await;
    find_each_once(&server, 1..=accepted).await;
    server.send(&request(accepted + 1)).await;
    let size = r#"spanhouse_journal_bytes{journal="spans"}"#;
    eventually("the journal to be trimmed", async || {
        server.metric(size).await < 100.0
    })
    .await;
    assert_eq!(server.json("/readyz").await["clickhouse"], "ok");
}

#[tokio::test]
async fn sigterm_stores_everything_before_the_server_ends() {
    let mut server = Setup::shared()
        .await
        .set("batch_interval", "1h")
        .start()
        .await;
    server.send(&request(1)).await;
    assert_eq!(server.sql("SELECT count() FROM spans").await, "0");
    assert!(server.process.terminate().await.success());
    assert_eq!(server.sql("SELECT count() FROM spans").await, "20");
    assert!(!server.setup.data_dir().join("endpoints.json").exists());
}

#[tokio::test]
async fn a_replay_of_stored_records_shows_each_span_once() {
    let mut server = Setup::shared()
        .await
        .set("batch_interval", "1h")
        .start()
        .await;
    server.sql("SYSTEM STOP MERGES span_rows").await;
    server.send(&request(1)).await;
    server.process.kill();
    let journal = server.setup.data_dir().join("journal/spans");
    let files = std::fs::read_dir(&journal)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files = Vec::from_iter(files.map(|path| (std::fs::read(&path).unwrap(), path)));
    for copies in ["20", "40"] {
        std::fs::remove_dir_all(&journal).unwrap();
        std::fs::create_dir(&journal).unwrap();
        files
            .iter()
            .for_each(|(bytes, path)| std::fs::write(path, bytes).unwrap());
        server = server.setup.start().await;
        server.spans_stored().await;
        assert_eq!(server.metric("spanhouse_spans_stored_total").await, 20.0);
        assert_eq!(server.sql("SELECT count() FROM span_rows").await, copies);
        find_each_once(&server, [1]).await;
        server.process.kill();
    }
}

const REFUSE_POISON: &str = "ALTER TABLE span_rows ADD CONSTRAINT no_poison CHECK name != 'poison'";

fn poison() -> Export {
    export([Span {
        name: "poison".into(),
        ..span(9, 1)
    }])
}

#[tokio::test]
async fn a_refused_batch_is_set_aside_blocks_nothing_and_can_be_replayed() {
    let mut server = Server::start().await;
    server.sql(REFUSE_POISON).await;
    server.send(&poison()).await;
    server.spans_stored().await;
    server.send(&request(1)).await;
    find_each_once(&server, [1]).await;

    server.crash_and_restart().await;
    assert_eq!(server.metric("spanhouse_set_aside_batches").await, 1.0);
    let listed = server.json("/api/v1/set-aside").await;
    assert!(
        listed["batches"][0]["reason"]
            .as_str()
            .unwrap()
            .contains("no_poison")
    );
    let still_refused = run(server.client(&["replay"])).await;
    assert!(
        String::from_utf8_lossy(&still_refused.stderr).contains("1 batch(es) are still set aside")
    );

    server
        .sql("ALTER TABLE span_rows DROP CONSTRAINT no_poison")
        .await;
    assert!(server.cli(&["replay"]).await.contains("Replayed 1 batch"));
    assert_eq!(server.spans(9).await[0].name, "poison");
    assert_eq!(server.metric("spanhouse_set_aside_batches").await, 0.0);
}

#[tokio::test]
async fn a_refused_request_does_not_take_the_rest_of_its_batch_with_it() {
    let server = Setup::shared()
        .await
        .set("batch_interval", "1h")
        .start()
        .await;
    server.sql(REFUSE_POISON).await;
    for export in [request(1), request(2), poison(), request(3)] {
        server.send(&export).await;
    }
    assert_eq!(server.spans(9).await, []);
    find_each_once(&server, [1, 2, 3]).await;
    assert_eq!(server.metric("spanhouse_spans_stored_total").await, 60.0);
    let listed = server.json("/api/v1/set-aside").await;
    assert_eq!(listed["total"], 1);
    let file = listed["batches"][0]["file"].as_str().unwrap();
    assert!(
        file.contains("-3-3-"),
        "{file} should hold the third record alone"
    );
}

#[tokio::test]
async fn ack_stored_acknowledges_only_what_clickhouse_has() {
    let setup = Setup::shared()
        .await
        .set("ack", "stored")
        .set("batch_interval", "1h");
    let server = setup.start().await;
    server.send(&request(1)).await;
    assert_eq!(server.sql("SELECT count() FROM spans").await, "20");

    server.sql(REFUSE_POISON).await;
    let refused = server
        .otlp_post(PROTOBUF)
        .body(poison().encode_to_vec())
        .send()
        .await
        .unwrap();
    assert_eq!(refused.status(), 503);
}

#[tokio::test]
async fn a_database_that_is_dropped_is_made_again() {
    let server = Server::start().await;
    let database = server.sql("SELECT currentDatabase()").await;
    server.sql(&format!("DROP DATABASE {database} SYNC")).await;
    server.send(&request(1)).await;
    find_each_once(&server, [1]).await;
}
