//! Searches that are slow or large must leave room for writes, lookups and state.

use futures_util::future::join_all;
use serde_json::json;

use crate::harness::otlp::{Export, export, span};
use crate::harness::{Engine, Server, Setup, eventually};
use crate::state::client::{message, messages};

/// Every search by an attribute reads `resource_keys`, and nothing else does.
const SEARCH: &str = "/api/v1/stats?attr=key";

async fn make_searches_run(server: &Server, select: &str) {
    server.sql("DROP TABLE resource_keys").await;
    let view = format!("CREATE VIEW resource_keys AS {select} SETTINGS max_block_size = 1");
    server.sql(&view).await;
}

/// It has no resource, so storing it needs no `resource_keys`.
fn bare_span(trace: u128) -> Export {
    let mut export = export([span(trace, 1)]);
    export.resource_spans[0].resource = None;
    export
}

#[tokio::test]
async fn slow_searches_hold_up_no_write_lookup_or_read_of_state() {
    let setup = Setup::shared().await.set("query_timeout", "10m");
    let setup = setup.set("ack", "stored");
    let mut server = setup.start().await;
    let thread = json!({"resourceId": "user"});
    server.done("PUT /threads/cold", thread).await;
    // So that the thread is not cached.
    assert!(server.process.terminate().await.success());
    let server = setup.start().await;
    let endless = "SELECT toString(number) AS key FROM numbers(3000) WHERE NOT sleepEachRow(0.2)";
    make_searches_run(&server, endless).await;

    let others = async {
        let running = "SELECT count() FROM system.processes
                       WHERE current_database = currentDatabase() AND query_id != queryID()";
        eventually("the searches to run", async || {
            server.sql(running).await.parse::<u32>().unwrap() >= 8
        })
        .await;
        let hello = messages([message("m", "cold", "Hello")]);
        server.done("POST /messages", hello).await;
        assert_eq!(server.read("/threads?resourceId=user").await["total"], 1);
        server.send(&bare_span(1)).await;
        assert_eq!(server.spans(1).await.len(), 1);
    };
    let searches = (0..64).map(|_| Box::pin(server.get(SEARCH)));
    tokio::select! {
        () = others => {}
        (ended, ..) = futures_util::future::select_all(searches) => panic!("{ended:?}"),
    }
}

#[tokio::test]
async fn heavy_reads_take_turns_and_inserts_go_on() {
    // It has the default of 2 GiB, which three of these reads would exhaust.
    let engine = Engine::own().await;
    let server = Setup::external(engine.new_database()).set("ack", "stored");
    let server = server.set("query_timeout", "10m").start().await;
    let heavy = "SELECT toString(number) AS key FROM numbers(2) WHERE NOT sleepEachRow(0.2)
        AND key NOT IN (SELECT repeat(toString(number + 1000), 250000) FROM numbers(600))";
    make_searches_run(&server, heavy).await;

    let searches = join_all((0..5).map(|_| server.json(SEARCH)));
    let inserts = async {
        for trace in 1.. {
            server.send(&bare_span(trace)).await;
        }
    };
    tokio::select! {
        _ = searches => {}
        () = inserts => {}
    }
    let log = server.process.log();
    assert!(!log.contains("an insert failed"), "{log}");
    let refused = "SELECT value FROM system.errors WHERE name = 'MEMORY_LIMIT_EXCEEDED'";
    assert_ne!(server.sql(refused).await, "", "no read was heavy");
}
