//! `export-metrics` and `import`.

use std::fs;

use prost::Message;

use super::arbitrary::{assert_same, content, exports};
use crate::harness::metrics::{gauge, metrics_of, point};
use crate::harness::{Server, run, scratch_dir};

#[tokio::test]
async fn an_export_is_imported_whole_and_once() {
    let (server, other, dir) = (Server::start().await, Server::start().await, scratch_dir());
    let mut sent = exports(10, false);
    sent.push(metrics_of(
        "shop",
        [gauge("long", (1..2500).map(|n| point(0, n * 7, 1)))],
    ));
    for export in &sent {
        server.send_metrics(export).await;
    }
    let (wanted, file) = (content(sent), dir.path().join("metrics.jsonl.gz"));
    let file = file.to_str().unwrap();
    server.cli(&["export-metrics", "-o", file]).await;
    for server in [&other, &server] {
        let said = server.cli(&["import", file]).await;
        assert!(
            said.contains(&format!("{} data point(s)", wanted.len())),
            "{said}"
        );
        assert_same(&content([server.data_points("").await]), &wanted);
    }
    let some = [
        "export-metrics",
        "--name",
        "long",
        "--to",
        "2026-01-01T00:00:15Z",
    ];
    assert_eq!(server.cli(&some).await.matches("asInt").count(), 2);
}

#[tokio::test]
async fn a_file_of_protobuf_is_imported_but_for_its_bad_points() {
    let (server, dir) = (Server::start().await, scratch_dir());
    // Its name and description are as long as a span's two ids.
    let mut like_a_span = gauge("sixteen letters.", [point(0, 1, 1)]);
    like_a_span.description = "and more".into();
    let export = metrics_of("shop", [like_a_span, gauge("", [point(0, 1, 1)])]);
    let file = dir.path().join("metrics.pb");
    fs::write(&file, export.encode_to_vec()).unwrap();
    let output = run(server.client(&["import", file.to_str().unwrap()])).await;
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("needs a metric with a name"));
    assert_eq!(content([server.data_points("").await]).len(), 1);
}
