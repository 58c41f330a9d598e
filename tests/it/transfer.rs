//! `import`, `export`, `search` and `demo`.

use std::fs::{self, File};

use prost::Message;
use serde_json::{Value, json};
use spanhouse::internal::{Traces, protobuf_to_json};

use crate::harness::otlp::{Span, export, gzip, span, text};
use crate::harness::{Server, Setup, run, scratch_dir};

fn protobuf(trace: u128) -> Vec<u8> {
    export([Span {
        name: "名前 \"}{".into(),
        ..span(trace, 1)
    }])
    .encode_to_vec()
}

fn line(trace: u128) -> String {
    String::from_utf8(protobuf_to_json::<Traces>(&protobuf(trace))).unwrap()
}

fn pretty(trace: u128) -> String {
    format!("{:#}", serde_json::from_str::<Value>(&line(trace)).unwrap())
}

fn framed(bytes: Vec<u8>) -> Vec<u8> {
    [(bytes.len() as u32).to_be_bytes().to_vec(), bytes].concat()
}

#[tokio::test]
async fn import_reads_files_as_people_have_them() {
    let (server, dir) = (Server::start().await, scratch_dir());
    let zstd = |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap();
    let files = [
        format!("\n{}", pretty(1)).into_bytes(),
        format!("\u{feff}{}\r\n\r\n{}\r\n", line(2), line(3)).into(),
        format!("[{},\n{}]{}", pretty(4), line(5), line(6)).into(),
        format!("\u{feff}{}", pretty(7))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        [
            gzip(format!("{}\n", line(8)).as_bytes()),
            gzip(line(9).as_bytes()),
        ]
        .concat(),
        protobuf(10),
        gzip(&protobuf(11)),
        zstd(line(12).as_bytes()),
        [
            framed(protobuf(13)),
            framed(zstd(&protobuf(14))),
            framed(zstd(line(15).as_bytes())),
        ]
        .concat(),
        Vec::new(),
        line(16).into(),
    ];
    let mut import = server.client(&["import", "--json"]);
    for (number, bytes) in files.iter().enumerate() {
        let path = dir.path().join(format!("{number}.txt"));
        fs::write(&path, bytes).unwrap();
        match number + 1 < files.len() {
            true => import.arg(path),
            false => import.arg("-").stdin(File::open(path).unwrap()),
        };
    }
    let output = run(import).await;
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let counts: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        counts,
        json!({"importedSpans": 16, "rejectedSpans": 0, "badRecords": 0})
    );
    let stats = server.json("/api/v1/stats?name=名前 \"}{").await;
    assert_eq!(stats["total"]["spanCount"], 16);
}

#[tokio::test]
async fn import_names_the_place_of_each_bad_record_and_keeps_the_rest() {
    let (server, dir) = (Server::start().await, scratch_dir());
    let lines = [
        line(1),
        line(2)[..100].to_owned(),
        line(3),
        line(4).replace(r#""name":"#, r#""name":7,"x":"#),
        "a log line".into(),
        line(9).replace("resourceSpans", "bundles"),
        line(0),
        line(5),
    ];
    fs::write(dir.path().join("lines"), lines.join("\n")).unwrap();
    fs::write(
        dir.path().join("frames"),
        [framed(protobuf(6)), framed(protobuf(7))[..30].to_vec()].concat(),
    )
    .unwrap();
    let mut import = server.client(&["import", "lines", "frames"]);
    import.current_dir(&dir);
    let output = run(import).await;

    let complaints = String::from_utf8(output.stderr).unwrap();
    let name_column = lines[3].find(r#""name":"#).unwrap() + 8;
    for place in [
        "lines, line 2, column".into(),
        format!("lines, line 4, column {name_column}: name must be a string"),
        "lines, line 5, column 1: expected an object".into(),
        "lines, line 6, column 1: this is not OTLP".into(),
        "lines, line 7, column 1: Rejected 1 span".into(),
        format!("frames, at byte {}:", 4 + protobuf(6).len()),
        "5 bad record(s) and 1 other span(s)".into(),
    ] {
        assert!(complaints.contains(&place), "{place}\n{complaints}");
    }
    assert!(!output.status.success());
    assert_eq!(server.json("/api/v1/stats").await["total"]["spanCount"], 4);
}

#[tokio::test]
async fn an_export_is_imported_unchanged_also_where_a_trace_is_larger_than_a_request() {
    let (source, dir) = (Server::start().await, scratch_dir());
    let suggested = source.cli(&["demo", "--traces", "300"]).await;
    let large = |id| Span {
        attributes: vec![text("prompt", "x".repeat(1 << 20))],
        ..span(1, id)
    };
    source.send(&export((1..=9).map(large))).await;
    let file = dir.path().join("traces.jsonl.gz").display().to_string();
    source.cli(&["export", "-o", &file]).await;

    let target = Setup::shared()
        .await
        .set("max_request_size", "5 MiB")
        .start()
        .await;
    target.cli(&["import", &file]).await;
    let exported = target.cli(&["export"]).await;
    assert_eq!(exported.lines().count(), 301);
    assert!(exported == source.cli(&["export"]).await);
    assert_eq!(
        target
            .cli(&["export", "--limit", "3", "--service", "payment"])
            .await
            .lines()
            .count(),
        3
    );

    let id = suggested.split("spanhouse trace ").nth(1).unwrap().trim();
    assert!(
        target
            .cli(&["trace", id])
            .await
            .contains("POST /api/checkout")
    );
}

#[tokio::test]
async fn search_prints_a_table_or_json() {
    let server = Server::start().await;
    let named = |trace| Span {
        name: "pay\x1b[0m".into(),
        attributes: vec![text("card", "visa")],
        ..span(trace, 1)
    };
    server
        .send(&export((1..=1100).map(named).chain([span(2000, 1)])))
        .await;

    let table = server
        .cli(&[
            "search",
            "VIS",
            "--attr",
            "card=visa",
            "--from",
            "2026-01-01",
            "--limit",
            "1",
        ])
        .await;
    let expected = "\
        TRACE                             START (UTC)          DURATION  SPANS  ERRORS  TOKENS  ROOT\n\
        0000000000000000000000000000044c  2026-01-01 00:00:00   1.00 ms      1                  shop: pay\\u{1b}[0m\n";
    assert_eq!(table, expected);

    let by_url = [
        "search",
        "--json",
        "--limit",
        "5000",
        "--url",
        server.endpoint("api"),
        "--data-dir",
        "nowhere",
    ];
    let all: Value = serde_json::from_str(&server.cli(&by_url).await).unwrap();
    assert_eq!(
        (all["traces"].as_array().unwrap().len(), &all["nextCursor"]),
        (1101, &Value::Null)
    );
    let refused = run(server.client(&["search", "--status", "broken"])).await;
    assert!(
        String::from_utf8_lossy(&refused.stderr)
            .contains("status: must be one of unset, ok, error")
    );
}

#[tokio::test]
async fn a_command_whose_output_nobody_reads_still_succeeds() {
    let server = Server::start().await;
    let (unread, output) = std::io::pipe().unwrap();
    drop(unread);
    let mut replay = tokio::process::Command::from(server.client(&["replay"]));
    let status = replay.stdout(output).status().await.unwrap();
    assert!(status.success(), "{status}");
}
