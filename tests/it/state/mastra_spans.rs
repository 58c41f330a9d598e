//! The routes of Mastra's spans. `clients/mastra` tests them further, under a real app.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::client::each;
use crate::faults::proxy::{Fault, Proxy};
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
    list_patch_and_delete(Setup::sharded().await).await;
}

crate::on_other_versions!(spans_are_listed_patched_and_deleted, list_patch_and_delete);

async fn list_patch_and_delete(setup: Setup) {
    let server = setup.start().await;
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
    assert_eq!(holds_some.await, ["1"].repeat(setup.shards.len().max(1)));

    server
        .done("DELETE /mastra/spans?all=true", Value::Null)
        .await;
    assert_eq!(server.read("/mastra/spans").await["spans"], json!([]));
    assert_eq!(server.sql("SELECT trace_id FROM spans").await, trace_id(13));
}

fn with(mut body: Value, field: &str, value: Value) -> Value {
    body["spans"][0][field] = value;
    body
}

fn patch(trace: u128, field: &str, value: Value) -> Value {
    let key = json!({"traceId": trace_id(trace), "spanId": format!("{:016x}", 1)});
    with(json!({"spans": [key]}), field, value)
}

async fn stored(server: &Server, trace: u128) -> Value {
    let path = format!("/mastra/traces/{}", trace_id(trace));
    server.read(&path).await["spans"][0].take()
}

#[tokio::test]
async fn racing_writers_of_a_span_give_the_result_of_some_serial_order() {
    for ack in ["journal", "stored"] {
        let server = Setup::shared().await.set("ack", ack).start().await;
        let race = async |trace: u128| {
            server.done("POST /mastra/spans", saved(trace)).await;
            let after = async |millis, line, body| {
                tokio::time::sleep(Duration::from_millis(millis)).await;
                server.done(line, body).await;
            };
            let (update_at, save_at) = [(0, 3), (3, 0), (0, 0)][trace as usize % 3];
            let output = with(saved(trace), "output", json!("kept"));
            let over_otlp = export([span(trace, 1)]);
            tokio::join!(
                after(
                    update_at,
                    "PATCH /mastra/spans",
                    patch(trace, "metadata", json!({"a": 1}))
                ),
                after(save_at, "POST /mastra/spans", output),
                server.send(&over_otlp),
            );
            assert_eq!(stored(&server, trace).await["output"], "kept", "{ack}");

            tokio::join!(
                after(0, "PATCH /mastra/spans", patch(trace, "input", json!(1))),
                after(0, "PATCH /mastra/spans", patch(trace, "name", json!("new"))),
            );
            let span = stored(&server, trace).await;
            let fields = json!([span["input"], span["name"], span["output"]]);
            assert_eq!(fields, json!([1, "new", "kept"]), "{ack}");

            let delete = format!("DELETE /mastra/traces?id={}", trace_id(trace));
            tokio::join!(
                after(0, "PATCH /mastra/spans", patch(trace, "input", json!(2))),
                server.done(&delete, Value::Null),
                after(3, "POST /mastra/spans", saved(trace)),
            );
            assert_eq!(server.spans(trace).await, []);
        };
        join_all((1..=9).map(race)).await;
    }
}

#[tokio::test]
async fn a_slow_update_holds_up_only_the_writers_of_its_own_spans() {
    let proxy = Proxy::start().await;
    let setup = Setup::external(proxy.url.clone()).set("batch_interval", "1h");
    let server = setup.set("store_wait_timeout", "5min").start().await;
    proxy.set(Fault::Frozen);
    server.done("POST /mastra/spans", saved(1)).await;
    let update = server.done("PATCH /mastra/spans", patch(1, "input", json!(1)));
    let meanwhile = async {
        // Only the update, which has its lock by then, makes the batch go.
        proxy.until_spans_hit().await;
        let save = with(saved(1), "output", json!("kept"));
        tokio::join!(server.done("POST /mastra/spans", save), async {
            server.done("POST /mastra/spans", saved(2)).await;
            let sibling = with(saved(1), "spanId", json!("sibling"));
            server.done("POST /mastra/spans", sibling).await;
            proxy.set(Fault::None);
        });
    };
    tokio::join!(update, meanwhile);
    let path = format!("/mastra/traces/{}?spanId={:016x}", trace_id(1), 1);
    let span = &server.read(&path).await["spans"][0];
    assert_eq!(
        json!([span["input"], span["output"]]),
        json!([null, "kept"])
    );
}

#[tokio::test]
async fn a_save_outranks_the_update_of_a_copy_from_a_clock_that_is_ahead() {
    let server = Server::start().await;
    server.done("POST /mastra/spans", saved(1)).await;
    stored(&server, 1).await;
    let ahead =
        "INSERT INTO span_rows SELECT * REPLACE (version + 600000000 AS version) FROM span_rows";
    server.sql(ahead).await;
    server
        .done("PATCH /mastra/spans", patch(1, "input", json!(1)))
        .await;
    assert_eq!(stored(&server, 1).await["input"], 1);
    server
        .done(
            "POST /mastra/spans",
            with(saved(1), "output", json!("kept")),
        )
        .await;
    assert_eq!(stored(&server, 1).await["output"], "kept");
}

#[tokio::test]
async fn an_update_that_would_make_an_event_a_running_span_is_refused() {
    let server = Server::start().await;
    let event = with(
        with(saved(1), "isEvent", json!(true)),
        "endedAt",
        Value::Null,
    );
    server.done("POST /mastra/spans", event).await;
    let reply = server
        .ask("PATCH /mastra/spans", patch(1, "isEvent", json!(false)))
        .await;
    assert_eq!(reply.json()["field"], "spans[0].isEvent");
}
