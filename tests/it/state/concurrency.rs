//! Many requests at once about the same records.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::client::{Reply, claim, each, message, messages, owned, run_in};
use crate::harness::Server;

#[tokio::test]
async fn of_fifty_claims_on_a_run_exactly_one_wins() {
    let mut server = Server::start().await;
    for run in ["warm", "cold"] {
        server
            .done(&format!("PUT /workflows/w/runs/{run}"), run_in("suspended"))
            .await;
    }
    for run in ["warm", "cold"] {
        let line = format!("PATCH /workflows/w/runs/{run}");
        let replies = join_all((0..50).map(|_| server.ask(&line, claim()))).await;
        let (won, lost): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.status == 200);
        assert_eq!(won.len(), 1);
        lost.iter()
            .for_each(|reply| reply.assert_refused(409, "unexpected-status"));
        server.crash_and_restart().await;
        assert_eq!(
            server.ask(&line, claim()).await.json()["details"]["currentStatus"],
            "running"
        );
    }
}

#[tokio::test]
async fn parallel_merges_and_saves_lose_nothing() {
    let server = Server::start().await;
    server
        .done(
            "PUT /threads/t",
            json!({"resourceId": "r", "metadata": {"a": 1}}),
        )
        .await;
    server
        .done("PUT /workflows/w/runs/r", json!({"snapshot": {"a": 1}}))
        .await;
    let mut calls = vec![("PATCH /threads/t", json!({"title": "Kept"}))];
    let mut expected = json!({"a": 1});
    for n in 0..30 {
        let (key, member) = (format!("k{n}"), json!({format!("k{n}"): n}));
        expected[&key] = json!(n);
        calls.push(("PATCH /threads/t", json!({"metadata": member})));
        calls.push(("PATCH /resources/r", json!({"metadata": member})));
        calls.push(("PATCH /workflows/w/runs/r", json!({"state": member})));
        calls.push(("POST /messages", messages([message(&key, "t", "")])));
    }
    calls.push(("PATCH /resources/r", json!({"metadata": {"a": 1}})));
    join_all(
        calls
            .into_iter()
            .map(|(line, body)| server.done(line, body)),
    )
    .await;
    let thread = server.read("/threads/t").await;
    assert_eq!(
        (&thread["metadata"], &thread["title"]),
        (&expected, &json!("Kept"))
    );
    assert_eq!(server.read("/resources/r").await["metadata"], expected);
    assert_eq!(
        server.read("/workflows/w/runs/r").await["snapshot"],
        expected
    );
    assert_eq!(server.read("/threads/t/messages").await["total"], 30);
}

#[tokio::test]
async fn parallel_item_changes_get_versions_of_their_own() {
    let server = Server::start().await;
    server.dataset_with("d", &[]).await;
    let add = |n: u64| {
        server.done(
            "POST /datasets/d/items",
            json!({"items": [{"input": n, "externalId": n.to_string()}]}),
        )
    };
    let added = join_all((0..20).map(|n| add(n / 2))).await;
    let version = |reply: &Value| reply["items"][0]["datasetVersion"].as_u64().unwrap();
    let versions = std::collections::BTreeSet::from_iter(added.iter().map(version));
    assert_eq!(Vec::from_iter(versions), Vec::from_iter(1..=10));
    assert_eq!(server.read("/datasets/d").await["version"], 10);
    assert_eq!(
        server.read("/datasets/d/items").await["pagination"]["total"],
        10
    );
}

#[tokio::test]
async fn parallel_repeats_of_one_request_are_carried_out_once() {
    let server = Server::start().await;
    server.dataset_with("d", &[]).await;
    let body = json!({"items": [{"input": 1}]});
    let add = |_| {
        Reply::of(
            server
                .call("POST /datasets/d/items", &body)
                .header("idempotency-key", "k"),
        )
    };
    let replies = join_all((0..20).map(add)).await;
    assert!(replies.iter().all(|reply| reply.ok() == replies[0].ok()));
    assert_eq!(server.read("/datasets/d").await["version"], 1);
}

/// The lists come from the server's memory and the views from ClickHouse, so both must agree.
#[tokio::test]
async fn moves_deletes_and_callers_who_leave_keep_each_message_in_one_thread() {
    let server = Server::start().await;
    let caller = async |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        for _ in 0..40 {
            let mut thread = || format!("t{}", rng.u8(..3));
            let (one, other) = (thread(), thread());
            let mut moved = |thread: &str| message(&format!("m{}", rng.u8(..12)), thread, "");
            let batch = messages([moved(&one), moved(&other)]);
            match rng.u8(..10) {
                0 => drop(
                    server
                        .done(&format!("DELETE /threads/{one}"), Value::Null)
                        .await,
                ),
                1 => drop(server.done(&format!("PUT /threads/{one}"), owned()).await),
                2 => drop(server.read(&format!("/threads/{one}/messages")).await),
                3..6 => {
                    let patience = Duration::from_micros(rng.u64(..20_000));
                    Reply::try_of(server.call("POST /messages", &batch).timeout(patience))
                        .await
                        .ok();
                }
                _ => drop(server.done("POST /messages", batch).await),
            }
        }
    };
    join_all((0..8).map(caller)).await;
    let listed = async || {
        let mut ids = Vec::new();
        for thread in 0..3 {
            ids.extend(each(
                &server.read(&format!("/threads/t{thread}/messages")).await["messages"],
                "id",
            ));
        }
        ids.join("\n")
    };
    // A request whose caller left may still be under way.
    crate::harness::eventually("memory and ClickHouse to agree", async || {
        listed().await
            == server
                .sql("SELECT id FROM messages ORDER BY thread_id, sequence")
                .await
    })
    .await;
    let check = "SELECT count() > 0, count() = uniqExact(id) FROM messages";
    assert_eq!(server.sql(check).await, "1\t1");
}
