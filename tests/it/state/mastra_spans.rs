//! The routes of Mastra's spans. `clients/mastra` tests them further, under a real app.

use serde_json::{Value, json};

use super::client::each;
use crate::harness::otlp::{START, export, span, trace_id};
use crate::harness::{Server, Setup};

/// The same span as `span(trace, 1)`.
fn saved(trace: u128) -> Value {
    let start = START / 1_000_000;
    json!({"spans": [{
        "traceId": trace_id(trace), "spanId": format!("{:016x}", 1), "name": "from Mastra",
        "spanType": "agent_run", "startedAt": start, "endedAt": start + 1,
    }]})
}

#[tokio::test]
async fn mastras_copy_wins_after_a_crash_whether_or_not_parts_merge() {
    let mut server = Server::start().await;
    server.read("/mastra/spans").await;
    server.sql("SYSTEM STOP MERGES span_rows").await;
    server.done("POST /mastra/spans", saved(1)).await;
    server.crash_and_restart().await;
    server.spans_stored().await;
    server.done("POST /mastra/spans", saved(1)).await;
    server.send(&export([span(1, 1), span(2, 1)])).await;

    for step in [
        "SYSTEM START MERGES span_rows",
        "OPTIMIZE TABLE span_rows FINAL",
        "SELECT 1",
    ] {
        let list = server.read("/mastra/spans?root=true").await;
        assert_eq!(each(&list["spans"], "name"), ["from Mastra"]);
        assert_eq!(list["pagination"]["total"], 1);
        let names = server.spans(1).await.into_iter().map(|span| span.name);
        assert_eq!(Vec::from_iter(names), ["from Mastra"]);
        server.sql(step).await;
    }
}

#[tokio::test]
async fn deleting_all_must_be_meant_and_spares_other_traces() {
    let server = Server::start().await;
    server.done("POST /mastra/spans", saved(1)).await;
    server.send(&export([span(2, 1)])).await;
    let unmeant = server.ask("DELETE /mastra/spans", Value::Null).await;
    assert_eq!(unmeant.json()["field"], "all");
    assert_eq!(server.spans(1).await.len(), 1);

    server
        .done("DELETE /mastra/spans?all=true", Value::Null)
        .await;
    assert_eq!(server.sql("SELECT trace_id FROM spans").await, trace_id(2));
}

#[tokio::test]
async fn lists_are_bounded_and_take_any_time() {
    let server = Server::start().await;
    server.done("POST /mastra/spans", saved(1)).await;
    for query in ["perPage=101", "perPage=false"] {
        let reply = server.look(&format!("/mastra/spans?{query}")).await;
        assert_eq!(reply.json()["field"], "perPage");
    }
    for (query, shown, total) in [
        (
            "startedFrom=1900-01-01T00:00:00Z&startedTo=2299-01-01T00:00:00Z",
            1,
            1,
        ),
        ("startedTo=1900-01-01T00:00:00Z", 0, 0),
        ("startedFrom=2299-01-01T00:00:00Z", 0, 0),
        (
            "endedFrom=1900-01-01T00:00:00Z&endedTo=2299-01-01T00:00:00Z",
            1,
            1,
        ),
        ("page=9007199254740991&perPage=100", 0, 1),
        ("perPage=0", 0, 1),
        ("root=false", 0, 0),
        ("entityId=%27%20OR%201%20--", 0, 0),
    ] {
        let list = server.read(&format!("/mastra/spans?{query}")).await;
        assert_eq!(each(&list["spans"], "name").len(), shown, "{query}");
        assert_eq!(list["pagination"]["total"], total, "{query}");
    }
}

#[tokio::test]
async fn the_routes_say_so_when_observability_is_off() {
    let setup = Setup::shared().await;
    let server = setup
        .config("[domains]\nobservability = 'off'")
        .start()
        .await;
    let reply = server.ask("POST /mastra/spans", saved(1)).await;
    reply.assert_refused(501, "domain-off");
}

#[tokio::test]
async fn spans_are_listed_patched_and_deleted_on_two_shards() {
    let server = Setup::sharded().await.start().await;
    server
        .send(&export((1..=13).map(|trace| span(trace, 1))))
        .await;
    for trace in 1..=12 {
        let mut spans = saved(trace);
        if trace % 3 == 0 {
            spans["spans"][0]["error"] = json!({"message": "no"});
        }
        server.done("POST /mastra/spans", spans).await;
    }
    let patch = json!({"traceId": trace_id(6), "spanId": format!("{:016x}", 1), "name": "patched"});
    server
        .done("PATCH /mastra/spans", json!({"spans": [patch]}))
        .await;
    let trace = server
        .read(&format!("/mastra/traces/{}", trace_id(6)))
        .await;
    assert_eq!(each(&trace["spans"], "name"), ["patched"]);

    let page = server
        .read("/mastra/spans?root=true&page=1&perPage=5")
        .await;
    assert_eq!(
        each(&page["spans"], "traceId"),
        Vec::from_iter((6..=10).map(trace_id))
    );
    assert_eq!(page["pagination"]["total"], 12);
    assert_eq!(page["spans"][0]["name"], "patched");
    let failed = server.read("/mastra/spans?traceHasError=true").await;
    assert_eq!(
        each(&failed["spans"], "traceId"),
        [3, 6, 9, 12].map(trace_id)
    );
    let holds_some = server.on_storage("span_rows", "SELECT count() > 0 FROM {}");
    assert_eq!(holds_some.await, ["1", "1"]);

    server
        .done("DELETE /mastra/spans?all=true", Value::Null)
        .await;
    assert_eq!(server.read("/mastra/spans").await["spans"], json!([]));
    assert_eq!(server.sql("SELECT trace_id FROM spans").await, trace_id(13));
}
