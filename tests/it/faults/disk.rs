//! A disk that is full, and one that changes bytes.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::hurried;
use super::load::{Load, find_each_once, request};
use crate::harness::otlp::{Span, export, span};
use crate::harness::{Process, Server, Setup, eventually, http_client};

/// A small file system over a folder, in a mount namespace that ends with the test.
pub struct SmallDisk {
    holder: Child,
    /// The folder, as those outside the namespace reach it.
    path: PathBuf,
}

impl SmallDisk {
    pub fn over(dir: &Path) -> Self {
        fs::create_dir(dir).unwrap();
        let script = r#"mount -t tmpfs -o size=256m tmpfs "$0" && echo mounted && read -r _"#;
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--mount", "sh", "-c", script]);
        unshare.arg(dir).stdin(Stdio::piped());
        let mut holder = unshare.stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(holder.stdout.take().unwrap()).lines().next();
        assert!(said.is_some(), "this test needs user namespaces");
        let path = format!("/proc/{}/root{}", holder.id(), dir.display()).into();
        Self { holder, path }
    }

    pub async fn serve(&self, setup: &Setup) -> Server {
        let (serve, mut inside) = (setup.command(), Command::new("nsenter"));
        inside.args(["--target", &self.holder.id().to_string()]);
        inside.args(["--user", "--mount", "--preserve-credentials"]);
        inside.arg(serve.get_program()).args(serve.get_args());
        for (name, value) in serve.get_envs() {
            match value {
                Some(value) => inside.env(name, value),
                None => inside.env_remove(name),
            };
        }
        let mut process = Process::spawn(inside, &self.path);
        Server {
            endpoints: process.ready().await.unwrap(),
            process,
            http: http_client(),
            setup: setup.clone(),
        }
    }

    pub fn clear(&self) {
        fs::remove_file(self.path.join("ballast")).unwrap();
    }

    /// Takes whatever room there is.
    pub fn fill(&self) {
        let ballast = File::options().create(true).append(true).clone();
        let mut ballast = ballast.open(self.path.join("ballast")).unwrap();
        let error = io::copy(&mut io::repeat(0).take(1 << 30), &mut ballast).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::StorageFull);
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        self.holder.kill().ok();
        self.holder.wait().ok();
    }
}

#[tokio::test]
async fn a_full_disk_under_the_journals_and_clickhouse_holds_writers_back_and_loses_nothing() {
    let setup = hurried(Setup::embedded());
    let disk = SmallDisk::over(&setup.data_dir());
    let server = disk.serve(&setup).await;
    let load = Load::start(&server).await;
    load.acknowledge_more(20).await;
    let full = async || {
        let before = load.refused();
        eventually("both kinds of write to be refused", async || {
            disk.fill();
            let ready = server.get("/readyz").await.text().await.unwrap();
            let refused = load.refused();
            let both = refused.traces > before.traces + 2 && refused.state > before.state + 2;
            both && ready.contains(r#""ready":false,"journal":"unwritable""#)
        })
        .await;
    };
    for _ in 0..2 {
        full().await;
        disk.clear();
        load.acknowledge_more(20).await;
    }
    load.stop_and_find_each_once(&server).await;
    assert!(server.metric("spanhouse_journal_write_errors_total").await >= 12.0);
    assert_eq!(server.metric("spanhouse_journal_damaged_total").await, 0.0);
    assert_eq!(server.json("/readyz").await["journal"], "ok");
}

/// Flips a bit of `marker` in the journal in `dir`.
fn damage(dir: &Path, marker: &str) {
    for path in fs::read_dir(dir).unwrap().map(|file| file.unwrap().path()) {
        let mut bytes = fs::read(&path).unwrap();
        if let Some(at) = memchr::memmem::find(&bytes, marker.as_bytes()) {
            bytes[at] ^= 1;
            return fs::write(path, bytes).unwrap();
        }
    }
    panic!("{} lacks {marker}", dir.display());
}

#[tokio::test]
async fn damage_in_the_middle_of_a_journal_costs_only_the_write_that_it_touches() {
    let setup = Setup::shared().await.set("batch_interval", "1h");
    let mut server = setup.start().await;
    // Until the keys are read, a write can hurry a batch.
    server.done("PUT /resources/first", json!({})).await;
    let loaded = r#"spanhouse_state_keys_loaded{backend="default"}"#;
    eventually(loaded, async || server.metric(loaded).await == 1.0).await;
    for number in 1..=9 {
        let (spans, title) = match number {
            5 => {
                let name = "doomed".into();
                (export([Span { name, ..span(5, 1) }]), "doomed")
            }
            _ => (request(number), "sound"),
        };
        server.send(&spans).await;
        let thread = json!({"resourceId": "r", "title": title});
        server.done(&format!("PUT /threads/{number}"), thread).await;
    }
    let stored = "SELECT (SELECT count() FROM spans) + (SELECT count() FROM threads)";
    assert_eq!(server.sql(stored).await, "0");
    server.process.kill();
    let journals = ["journal/spans", "journal/state/default"].map(|dir| setup.data_dir().join(dir));
    journals.iter().for_each(|dir| damage(dir, "doomed"));

    let server = setup.start().await;
    find_each_once(&server, [1, 2, 3, 4, 6, 7, 8, 9]).await;
    assert_eq!(server.spans(5).await, []);
    server.state_stored().await;
    let threads = "SELECT arrayStringConcat(arraySort(groupArray(id))) FROM threads";
    assert_eq!(server.sql(threads).await, "12346789");
    assert_eq!(server.metric("spanhouse_journal_damaged_total").await, 2.0);
    for dir in journals {
        let files = fs::read_dir(dir).unwrap().map(|file| file.unwrap().path());
        let mut kept = files.filter(|path| path.extension().is_some_and(|end| end == "damaged"));
        let kept = fs::read(kept.next().unwrap()).unwrap();
        assert!(memchr::memmem::find(&kept, b"eoomed").is_some());
    }
    server
        .done("PUT /threads/5", json!({"resourceId": "r"}))
        .await;
}
