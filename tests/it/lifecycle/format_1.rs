//! A data folder that the first release left, killed with writes in both journals. Every later
//! version must open it: when this fails, add a migration, and leave the folder as it is.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use opentelemetry_proto::tonic::trace::v1::TracesData;
use prost::Message;
use serde_json::json;

use crate::every_signal::each_can_be_stored;
use crate::harness::otlp::{Span, export, span, spans_of, trace_id};
use crate::harness::{Server, Setup, command, run};

fn test_data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/data")
        .join(name)
}

/// The spans of a sample's first trace: as they were sent, and as the server has them.
async fn sent_and_kept(server: &Server, sample: &str) -> [Vec<Span>; 2] {
    let bytes = fs::read(test_data(&format!("mastra-otlp/{sample}-traces.pb"))).unwrap();
    let mut sent = spans_of(TracesData::decode(&bytes[..]).unwrap());
    let id = sent[0].trace_id.clone();
    sent.retain(|span| span.trace_id == id);
    let kept = spans_of(server.traces_data(&hex::encode(id)).await);
    [sent, kept].map(|mut spans| {
        spans.sort_by(|a, b| a.span_id.cmp(&b.span_id));
        spans
    })
}

async fn has_what_was_written(server: &Server, name: &str, trace: u128, sample: &str) {
    let [sent, kept] = sent_and_kept(server, sample).await;
    assert_eq!(kept, sent);
    let mastra = format!("/mastra/traces/{}", trace_id(trace));
    for (path, pointer, value) in [
        (&*mastra, "/spans/0/name", json!(name)),
        ("/threads/{}", "/title", json!("Zoë")),
        (
            "/threads/{}",
            "/createdAt",
            json!("2026-01-01T00:00:00.123Z"),
        ),
        ("/threads/{}/messages", "/messages/0/id", json!(name)),
        ("/messages/{}", "/content/n", json!(1.5)),
        ("/resources/{}", "/workingMemory", json!("likes tea")),
        (
            "/observational-memory?threadId={}&resourceId=user",
            "/activeObservations",
            json!("asked twice"),
        ),
        ("/workflows/refund/runs/{}", "/snapshot/amount", json!(12)),
        (
            "/workflows/refund/runs/{}/status",
            "/status",
            json!("suspended"),
        ),
        ("/workflow-definitions/{}", "/graph/0", json!("pay")),
        ("/scores/{}", "/score", json!(0.75)),
        ("/evals/{}", "/instructions", json!("be brief")),
        ("/datasets/{}", "/version", json!(1)),
        ("/datasets/{}/versions", "/versions/0/version", json!(1)),
        ("/datasets/{}/items", "/items/0/input", json!("why?")),
        ("/experiments/{}", "/datasetId", json!(name)),
        (
            "/experiments/{}/results",
            "/results/0/output",
            json!("because"),
        ),
    ] {
        let answer = server.read(&path.replace("{}", name)).await;
        assert_eq!(
            answer.pointer(pointer),
            Some(&value),
            "{path} of {name}: {answer}"
        );
    }
}

/// Its columns, keys, indexes and views.
async fn schema(server: &Server) -> Vec<String> {
    let own = "database = currentDatabase()";
    let lines = server.sql(&format!(
        "SELECT concat(table, ' ', name, ' ', type, ' ', compression_codec) FROM system.columns WHERE {own}
         UNION ALL SELECT concat(name, ' ', engine, ' ', partition_key, ' ', sorting_key, ' ',
             replaceAll(as_select, concat(database, '.'), ''), extractAll(create_table_query, 'INDEX \\\\w+'))
         FROM system.tables WHERE {own}"
    )).await;
    let mut lines = Vec::from_iter(lines.lines().map(str::to_owned));
    lines.sort();
    lines
}

async fn assert_has_the_current_schema(server: &Server) {
    let (migrated, new) = (schema(server).await, schema(&Server::start().await).await);
    let missing = Vec::from_iter(new.iter().filter(|line| !migrated.contains(line)));
    assert!(
        migrated == new,
        "a file of schema/ was changed, not added: {missing:?}"
    );
}

#[tokio::test]
async fn a_data_folder_and_journals_of_format_1_open_with_all_that_they_held() {
    let setup = Setup::embedded();
    let packed = File::open(test_data("format-1/data.tar.gz")).unwrap();
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(packed));
    archive.unpack(setup.data_dir()).unwrap();
    let server = setup.start().await;

    assert_has_the_current_schema(&server).await;
    has_what_was_written(&server, "stored", 0xa, "agent-tool").await;
    has_what_was_written(&server, "journaled", 0xb, "workflow-suspend").await;
    for deleted in ["scorer", "half-emoji"] {
        let json = fs::read_to_string(test_data(&format!("mastra-otlp/{deleted}-traces.json")));
        let json = json.unwrap();
        let id = &json.split_once(r#""traceId":""#).unwrap().1[..32];
        assert_eq!(server.look(&format!("/traces/{id}")).await.status, 404);
    }
    let scores = server.sql("SELECT id FROM scores ORDER BY id").await;
    assert_eq!(scores, "journaled\nstored");
    assert_eq!(server.sql("SELECT count() FROM deleted_traces").await, "2");
    assert!(server.metric("spanhouse_spans_stored_total").await > 0.0);
    assert_eq!(server.metric("spanhouse_journal_damaged_total").await, 0.0);

    server.send(&export([span(1, 1)])).await;
    assert_eq!(server.spans(1).await.len(), 1);
    let resume = json!({"state": {"status": "running"}, "expectedStatus": ["suspended"]});
    server
        .done("PATCH /workflows/refund/runs/stored", resume)
        .await;
    let running = server.read("/workflow-runs?status=running").await;
    assert_eq!(running["runs"][0]["runId"], "stored");
    each_can_be_stored(&server).await;
}

#[tokio::test]
async fn a_backup_of_format_1_is_restored() {
    let setup = Setup::embedded();
    let mut restore = command(&setup.data_dir());
    restore
        .arg("restore")
        .arg(test_data("format-1/backup.tar.zst"));
    assert!(run(restore).await.status.success());
    let server = setup.start().await;
    assert_has_the_current_schema(&server).await;
    has_what_was_written(&server, "stored", 0xa, "agent-tool").await;
    each_can_be_stored(&server).await;
}
