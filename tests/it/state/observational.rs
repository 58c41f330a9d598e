//! The server's half of observational memory: one current generation, replaced atomically.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::client::{Reply, each};
use crate::harness::Server;

const CURRENT: &str = "/observational-memory?threadId=t";
const HISTORY: &str = "/observational-memory/generations?threadId=t";
const SAVE_FIRST: &str = "PUT /observational-memory/generations/first";

fn generation(id: &str, count: u32) -> Value {
    json!({"id": id, "threadId": "t", "resourceId": "r", "scope": "thread", "generationCount": count})
}

fn superseded_by(successor: Value) -> Value {
    let mut first = generation("first", 0);
    first["successor"] = successor;
    first
}

#[tokio::test]
async fn of_parallel_reflections_one_wins_and_survives_a_crash() {
    let mut server = Server::start().await;
    let started = server.ask("POST /observational-memory", generation("first", 0));
    let etag = started.await.etag;
    let reflect = |number| {
        let body = superseded_by(generation(&format!("next-{number}"), 1));
        Reply::of(server.call(SAVE_FIRST, &body).header("if-match", &etag))
    };
    let replies = join_all((0..20).map(reflect)).await;
    let (won, lost): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.status == 200);
    assert_eq!(won.len(), 1);
    for reply in lost {
        reply.assert_refused(412, "version-mismatch");
    }
    let winner = won[0].json()["supersededBy"].as_str().unwrap().to_owned();

    server.crash_and_restart().await;
    assert_eq!(server.read(CURRENT).await["id"], winner);
    let history = server.read(HISTORY).await;
    assert_eq!(each(&history["generations"], "id"), [&winner, "first"]);
    let current = "SELECT id FROM observational_memory WHERE superseded_by IS NULL";
    assert_eq!(server.sql(current).await, winner);

    server.done(&format!("DELETE {CURRENT}"), Value::Null).await;
    server.crash_and_restart().await;
    let gone = server.look(CURRENT).await;
    gone.assert_refused(404, "no-such-record");
    assert_eq!(server.read(HISTORY).await["generations"], json!([]));
}

#[tokio::test]
async fn a_generation_that_would_confuse_the_order_is_refused() {
    let server = Server::start().await;
    let before = server.done(SAVE_FIRST, generation("first", 0)).await;
    let moved = |id| {
        let mut generation = generation(id, u32::from(id != "first"));
        generation["threadId"] = "other".into();
        generation
    };
    for (body, field) in [
        (generation("first", 1), "generationCount"),
        (moved("first"), "threadId"),
        (superseded_by(moved("next")), "successor.threadId"),
        (
            superseded_by(generation("next", 0)),
            "successor.generationCount",
        ),
        (superseded_by(json!({"resourceId": "r"})), "successor.scope"),
    ] {
        let reply = server.ask(SAVE_FIRST, body).await;
        assert_eq!((reply.status, &reply.json()["field"]), (400, &json!(field)));
    }
    let itself = server.ask(SAVE_FIRST, superseded_by(generation("first", 1)));
    itself.await.assert_refused(409, "already-exists");
    let mut taken = moved("first");
    taken["generationCount"] = 0.into();
    let taken = server.ask("POST /observational-memory", taken).await;
    taken.assert_refused(409, "already-exists");
    assert_eq!(server.look("/observational-memory").await.status, 400);
    assert_eq!(server.read(HISTORY).await["generations"], json!([before]));
}
