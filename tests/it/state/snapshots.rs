//! Snapshots that are too large for one row.

use serde_json::{Value, json};

use super::client::{Reply, claim, each, run_in};
use crate::harness::Server;

const MIB: usize = 1 << 20;
const RUN: &str = "/workflows/w/runs/huge";

/// Each mebibyte differs, and chunks end inside characters.
fn snapshot(status: &str, mebibytes: usize) -> String {
    let filler: String = (0..mebibytes)
        .map(|n| format!("{n:04}") + &"語".repeat(MIB / 3))
        .collect();
    format!(r#"{{"status":"{status}","timestamp":7,"filler":"{filler}"}}"#)
}

async fn save(server: &Server, snapshot: &str) -> Reply {
    let request = server
        .call(&format!("PUT {RUN}"), &Value::Null)
        .header("prefer", "return=minimal");
    Reply::of(request.body(format!(r#"{{"snapshot":{snapshot}}}"#))).await
}

fn assert_holds(reply: &Reply, snapshot: &str) {
    let start = reply.text.find(r#""snapshot":"#).unwrap() + r#""snapshot":"#.len();
    assert!(
        reply.text[start..].starts_with(snapshot),
        "the snapshot differs"
    );
}

#[tokio::test]
async fn a_snapshot_of_256_mib_outlives_a_kill_and_one_over_the_limit_is_refused() {
    let mut server = crate::harness::Setup::embedded()
        .set("store_wait_timeout", "2m")
        .start()
        .await;
    let huge = snapshot("suspended", 256);
    save(&server, &huge).await.ok();
    server.crash_and_restart().await;
    assert_holds(&server.look(RUN).await, &huge);
    drop(huge);
    let refusal = save(&server, &snapshot("failed", 302)).await;
    assert_eq!(refusal.status, 413, "{refusal:?}");
    assert_eq!(
        server.read(&format!("{RUN}/status")).await["status"],
        "suspended"
    );
}

#[tokio::test]
async fn statuses_and_summaries_are_read_without_the_snapshot() {
    let mut server = Server::start().await;
    server
        .done("PUT /workflows/w/runs/small", run_in("suspended"))
        .await;
    let huge = snapshot("suspended", 20);
    save(&server, &huge).await.ok();
    server.crash_and_restart().await;
    assert_holds(&server.look("/workflow-runs?status=suspended").await, &huge);

    server.crash_and_restart().await;
    server.sql("DROP TABLE workflow_chunk_rows").await;
    server
        .sql("ALTER TABLE workflow_run_rows DROP COLUMN snapshot")
        .await;
    let list = server
        .read("/workflow-runs?status=suspended&summary=true")
        .await;
    assert_eq!(each(&list["runs"], "runId"), ["huge", "small"]);
    assert_eq!(
        list["runs"][0]["snapshot"],
        json!({"status": "suspended", "timestamp": 7})
    );
    for run in ["huge", "small"] {
        assert_eq!(
            server
                .read(&format!("/workflows/w/runs/{run}/status"))
                .await["status"],
            "suspended"
        );
    }
}

#[tokio::test]
async fn a_large_snapshot_is_claimed_once_and_leaves_no_chunks_behind() {
    let server = Server::start().await;
    let chunks = async || {
        server.state_stored().await;
        server
            .sql("SELECT count() FROM workflow_chunk_rows FINAL WHERE NOT row_deleted")
            .await
    };
    save(&server, &snapshot("suspended", 5)).await.ok();
    assert_eq!(chunks().await, "6");
    let claim_once = || {
        Reply::of(
            server
                .call(&format!("PATCH {RUN}"), &claim())
                .header("idempotency-key", "k"),
        )
    };
    for reply in [claim_once().await, claim_once().await] {
        assert_holds(&reply, &snapshot("running", 5));
    }
    server
        .ask(&format!("PATCH {RUN}"), claim())
        .await
        .assert_refused(409, "unexpected-status");

    save(&server, &snapshot("running", 2)).await.ok();
    assert_eq!(chunks().await, "3");
    assert_holds(&server.look(RUN).await, &snapshot("running", 2));
    server.done(&format!("PUT {RUN}"), run_in("success")).await;
    assert_eq!(chunks().await, "0");
    save(&server, &snapshot("running", 2)).await.ok();
    server.done(&format!("DELETE {RUN}"), Value::Null).await;
    assert_eq!(chunks().await, "0");
}
