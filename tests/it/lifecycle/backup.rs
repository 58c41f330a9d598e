//! `spanhouse backup` and `restore`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::faults::hurried;
use crate::faults::load::{Load, Writes};
use crate::harness::otlp::{Span, export, span};
use crate::harness::{Engine, Server, Setup, command, run, scratch_dir};

/// The error is what it printed.
pub async fn spanhouse(verb: &str, file: &Path, setup: &Setup) -> Result<(), String> {
    let mut command = command(&setup.data_dir());
    command.arg(verb).arg(file);
    let output = run(command).await;
    let complaint = String::from_utf8(output.stderr).unwrap();
    output.status.success().then_some(()).ok_or(complaint)
}

pub async fn restored(file: &Path) -> Server {
    let setup = Setup::embedded();
    spanhouse("restore", file, &setup).await.unwrap();
    setup.start().await
}

pub fn names_in(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).unwrap().map(Result::unwrap);
    Vec::from_iter(entries.map(|entry| entry.file_name().into_string().unwrap()))
}

async fn etags_of_new_writes(server: &Server) -> Vec<String> {
    let mut etags = Vec::new();
    for _ in 0..3 {
        let reply = server.ask("PUT /resources/r", json!({})).await;
        reply.ok();
        etags.push(reply.etag);
    }
    etags
}

#[tokio::test]
async fn a_backup_under_load_is_one_moment_after_every_earlier_acknowledgement() {
    let (dir, server) = (scratch_dir(), hurried(Setup::embedded()).start().await);
    let load = Load::start(&server).await;
    let mut backups = Vec::new();
    for name in ["one.tar.zst", "two.tar.zst"] {
        load.acknowledge_more(30).await;
        let (before, file) = (load.acknowledged(), dir.path().join(name));
        spanhouse("backup", &file, &server.setup).await.unwrap();
        backups.push((file, before));
    }
    load.acknowledge_more(10).await;
    load.stop_and_find_each_once(&server).await;
    assert_eq!(names_in(dir.path()).len(), 2);
    assert!(!server.setup.data_dir().join("backing-up").exists());

    // Both restores come to the same epoch.
    let mut etags = etags_of_new_writes(&server).await;
    for (file, before) in backups {
        let server = restored(&file).await;
        let kept = Writes::stored_in(&server).await;
        assert!(kept.traces >= before.traces && kept.state >= before.state);
        etags.extend(etags_of_new_writes(&server).await);
        let renamed = json!({"resourceId": "r", "title": "after"});
        server.done("PUT /threads/0", renamed).await;
        server.state_stored().await;
        let title = "SELECT title FROM threads WHERE id = '0'";
        assert_eq!(server.sql(title).await, "after");
    }
    assert_eq!(BTreeSet::from_iter(&etags).len(), 9, "{etags:?}");
}

#[tokio::test]
async fn a_backup_has_what_only_the_data_folder_held_and_is_never_restored_in_part() {
    let (dir, setup) = (scratch_dir(), Setup::embedded().set("batch_interval", "1h"));
    let (server, file) = (setup.start().await, dir.path().join("backup.tar.zst"));
    as_admin(
        &server,
        "span_rows",
        "ADD CONSTRAINT picky CHECK name != 'refused'",
    )
    .await;
    let name = "refused".into();
    server.send(&export([Span { name, ..span(1, 1) }])).await;
    assert_eq!(server.spans(1).await, []);
    as_admin(&server, "span_rows", "DROP CONSTRAINT picky").await;
    server.send(&export([span(2, 1)])).await;
    server
        .done("PUT /threads/t", json!({"resourceId": "r"}))
        .await;
    spanhouse("backup", &file, &setup).await.unwrap();

    let whole = fs::read(&file).unwrap();
    let unpacked = zstd::decode_all(&whole[..]).unwrap();
    assert!(!String::from_utf8_lossy(&unpacked).contains(&admin_password(&server)));
    let again = spanhouse("backup", &file, &setup).await.unwrap_err();
    assert!(again.contains("exists") && fs::read(&file).unwrap() == whole);
    let onto_live = spanhouse("restore", &file, &setup).await.unwrap_err();
    assert!(
        onto_live.contains("another spanhouse is using"),
        "{onto_live}"
    );

    let flipped = |at: usize| {
        let mut bytes = whole.clone();
        bytes[at] ^= 0x10;
        bytes
    };
    let (target, bad) = (Setup::embedded(), dir.path().join("bad"));
    for (bytes, complaint) in [
        (whole[..whole.len() - 1].to_vec(), "damaged or incomplete"),
        (whole[..whole.len() * 3 / 4].to_vec(), "damaged"),
        (flipped(whole.len() * 3 / 4), "damaged"),
        (flipped(whole.len() - 1), "damaged or incomplete"),
        (Vec::new(), "no backup of spanhouse"),
        (b"some text".to_vec(), "no backup of spanhouse"),
        (of_format(2), "upgrade to spanhouse 9.0.0"),
        (of_format(1), "it has no database"),
    ] {
        fs::write(&bad, bytes).unwrap();
        let said = spanhouse("restore", &bad, &target).await.unwrap_err();
        assert!(said.contains(complaint), "{said}");
        assert_eq!(names_in(&target.data_dir()), ["lock"]);
    }
    spanhouse("restore", &file, &target).await.unwrap();
    let twice = spanhouse("restore", &file, &target).await.unwrap_err();
    assert!(twice.contains("is not empty"), "{twice}");

    let copy = target.start().await;
    assert_ne!(
        copy.endpoints["clickhouse"]["password"],
        server.endpoints["clickhouse"]["password"]
    );
    assert_eq!(copy.spans(2).await.len(), 1);
    assert_eq!(copy.read("/threads/t").await["resourceId"], "r");
    copy.cli(&["replay"]).await;
    assert_eq!(copy.spans(1).await[0].name, "refused");
}

/// A backup with nothing but its manifest.
fn of_format(format: u32) -> Vec<u8> {
    let manifest = json!({"format": format, "spanhouse": "9.0.0", "createdAt": ""}).to_string();
    let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(manifest.len() as u64);
    archive
        .append_data(&mut header, "spanhouse-backup.json", manifest.as_bytes())
        .unwrap();
    zstd::encode_all(&archive.into_inner().unwrap()[..], 1).unwrap()
}

fn admin_password(server: &Server) -> String {
    let passwords = fs::read(server.setup.data_dir().join("passwords.json")).unwrap();
    let passwords: Value = serde_json::from_slice(&passwords).unwrap();
    passwords["admin"].as_str().unwrap().to_owned()
}

pub async fn as_admin(server: &Server, table: &str, change: &str) {
    let url = server.endpoints["clickhouse"]["url"].as_str().unwrap();
    let mut url: url::Url = format!("{url}/spanhouse").parse().unwrap();
    url.set_username("admin").unwrap();
    url.set_password(Some(&admin_password(server))).unwrap();
    let alter = format!("ALTER TABLE {table} {change}");
    Engine::sql(&url, &alter).await.unwrap();
}

#[tokio::test]
async fn an_external_clickhouse_is_left_to_its_own_tools() {
    let (dir, server) = (scratch_dir(), Server::start().await);
    let refused = spanhouse("backup", &dir.path().join("backup"), &server.setup).await;
    assert!(refused.unwrap_err().contains("external ClickHouse"));
    assert!(names_in(dir.path()).is_empty());
}
