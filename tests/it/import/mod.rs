//! `import` with formats other than OTLP.
//!
//! `tests/data/imports` has one trace as three exporters of Python's SDK 1.46 wrote it, and as
//! Jaeger 1.31 gave it back after taking the Zipkin form.

mod faults;
mod formats;
mod zipkin;

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Server, run, scratch_dir};

const RECORDED: &str = "0fe44000000000000000000000000001";

fn data(path: &str) -> Vec<u8> {
    fs::read(format!("{}/tests/data/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn text_of(path: &str) -> String {
    String::from_utf8(data(path)).unwrap()
}

struct Outcome {
    succeeded: bool,
    spans: u64,
    complaints: String,
}

async fn try_import(server: &Server, file: impl AsRef<[u8]>) -> Outcome {
    let dir = scratch_dir();
    fs::write(dir.path().join("file"), file).unwrap();
    let mut import = server.client(&["import", "--json", "file"]);
    import.current_dir(&dir);
    let output = run(import).await;
    let counts: Value = serde_json::from_slice(&output.stdout).unwrap();
    Outcome {
        succeeded: output.status.success(),
        spans: counts["importedSpans"].as_u64().unwrap(),
        complaints: String::from_utf8(output.stderr).unwrap(),
    }
}

/// How many spans went in, of a file that has no fault.
async fn import(server: &Server, file: impl AsRef<[u8]>) -> u64 {
    let outcome = try_import(server, file).await;
    assert_eq!(
        (outcome.succeeded, &*outcome.complaints),
        (true, "Importing file\n")
    );
    outcome.spans
}

/// The named members of each span, in the order of their start.
async fn spans(server: &Server, trace_id: &str, members: &str) -> Value {
    let trace = server.json(&format!("/api/v1/traces/{trace_id}")).await;
    let spans = trace["spans"].as_array().unwrap().iter();
    let member = |span: &Value, name| span.pointer(&format!("/{name}")).cloned();
    let picked =
        spans.map(|span| Vec::from_iter(members.split(' ').map(|name| member(span, name))));
    json!(Vec::from_iter(picked))
}
