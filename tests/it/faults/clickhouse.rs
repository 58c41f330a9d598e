//! A ClickHouse that is there, and does not do its job.

use std::time::Duration;

use serde_json::{Value, json};

use super::hurried;
use super::load::{Load, Writes, find_each_once, request};
use super::proxy::{Fault, Proxy, UNSEEN_TRACE};
use crate::harness::otlp::trace_id;
use crate::harness::{Server, Setup, eventually};

async fn under_load(setup: impl FnOnce(Setup) -> Setup) -> (Proxy, Server, Load) {
    let proxy = Proxy::start().await;
    let setup = setup(hurried(Setup::external(proxy.url.clone())));
    let server = setup.start().await;
    let load = Load::start(&server).await;
    load.acknowledge_more(10).await;
    (proxy, server, load)
}

async fn until_readyz_says(server: &Server, words: &str) {
    eventually(words, async || {
        let readiness = server.json("/readyz").await;
        readiness["clickhouse"].as_str().unwrap().contains(words)
    })
    .await;
}

#[tokio::test]
async fn too_many_parts_and_a_memory_limit_are_waited_out() {
    let (proxy, server, load) = under_load(|setup| setup).await;
    for (settings, error) in [
        ("parts_to_throw_insert=1", "TOO_MANY_PARTS"),
        (
            "max_memory_usage=1&max_untracked_memory=1",
            "MEMORY_LIMIT_EXCEEDED",
        ),
    ] {
        proxy.set(Fault::Settings(settings));
        until_readyz_says(&server, error).await;
        proxy.until_hit(3).await;
        load.acknowledge_more(10).await;
    }
    proxy.set(Fault::None);
    load.stop_and_find_each_once(&server).await;
    assert_eq!(server.json("/readyz").await["clickhouse"], "ok");
}

#[tokio::test]
async fn inserts_that_are_slow_or_land_after_their_retry_count_once() {
    let (proxy, server, load) = under_load(|setup| setup.set("insert_timeout", "3s")).await;
    proxy.set(Fault::Slow(Duration::from_millis(300)));
    proxy.until_hit(3).await;
    proxy.set(Fault::Frozen);
    until_readyz_says(&server, "did not answer in time").await;
    proxy.until_hit(3).await;
    load.acknowledge_more(10).await;
    proxy.set(Fault::None);
    load.acknowledge_more(10).await;
    load.stop_and_find_each_once(&server).await;
}

#[tokio::test]
async fn inserts_whose_replies_are_lost_show_once_and_do_not_pile_up() {
    let (proxy, server, load) = under_load(|setup| setup).await;
    // A merge would hide the copies.
    server.sql("SYSTEM STOP MERGES span_rows").await;
    server.sql("SYSTEM STOP MERGES idempotency_rows").await;
    proxy.set(Fault::ReplyDropped);
    until_readyz_says(&server, "cannot be reached").await;
    proxy.until_hit(8).await;
    proxy.set(Fault::None);
    load.stop_and_find_each_once(&server).await;
    for (table, key) in [
        ("span_rows", "trace_id, span_id"),
        ("idempotency_rows", "idempotency_key"),
    ] {
        let most = format!(
            "SELECT count() AS copies FROM {table} GROUP BY {key} ORDER BY copies DESC LIMIT 1"
        );
        assert_eq!(server.sql(&most).await, "2");
    }
}

#[tokio::test]
async fn a_token_that_outlived_its_rows_stops_neither_a_retry_nor_a_replay() {
    let proxy = Proxy::start().await;
    let mut server = hurried(Setup::external(proxy.url.clone())).start().await;
    let delete = format!("DELETE /traces/{}", trace_id(UNSEEN_TRACE));
    server.done(&delete, Value::Null).await;
    for (number, crashes) in [(1, false), (2, true)] {
        proxy.set(Fault::OnlyTokenKept);
        server.send(&request(number)).await;
        let thread = format!("PUT /threads/{number}");
        server.done(&thread, json!({"resourceId": "r"})).await;
        proxy.until_hit(2).await;
        if crashes {
            server.process.kill();
        }
        proxy.set(Fault::None);
        if crashes {
            server.crash_and_restart().await;
        }
        server.state_stored().await;
        let threads = server.sql("SELECT count() FROM threads").await;
        assert_eq!(threads, number.to_string());
        find_each_once(&server, 1..=number).await;
    }
}

#[tokio::test]
async fn a_token_that_outlived_a_writers_claim_does_not_stop_state_for_good() {
    let server = Server::start().await;
    let only_token = "INSERT INTO state_writers (epoch) \
                      SETTINGS async_insert = 0, insert_deduplication_token = 'epoch-1' VALUES (0)";
    server.sql(only_token).await;
    server
        .done("PUT /threads/t", json!({"resourceId": "r"}))
        .await;
    let state = server.read("/state").await;
    assert_eq!(state["backends"]["default"]["writer"]["epoch"], 2);
    server.state_stored().await;
    assert_eq!(server.sql("SELECT id FROM threads").await, "t");
}

#[tokio::test]
async fn with_ack_stored_what_is_acknowledged_through_faults_outlives_the_data_folder() {
    let stored = |setup: Setup| setup.set("ack", "stored").set("store_wait_timeout", "1s");
    let (proxy, mut server, load) = under_load(stored).await;
    proxy.set(Fault::Frozen);
    eventually("both kinds of write to be refused", async || {
        load.refused().traces > 0 && load.refused().state > 0
    })
    .await;
    proxy.set(Fault::None);
    load.acknowledge_more(5).await;
    let acknowledged = load.stop().await;
    server.process.kill();
    let successor = Setup::external(proxy.url.clone()).start().await;
    assert_eq!(Writes::stored_in(&successor).await, acknowledged);
}
