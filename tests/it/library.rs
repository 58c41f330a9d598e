//! Fetching libchdb. The archives here hold a stand-in, so a fetch that worked ends in an error
//! from loading it; every other test runs on the real one, which comes through npm.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::harness::otlp::gzip;
use crate::harness::{Setup, scratch_dir};

const STAND_IN: &[u8] = b"not a library";
const FETCHED: &str = "is not a usable libchdb";

fn archive() -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, bytes) in [("chdb.h", &b"header"[..]), ("./libchdb.so", STAND_IN)] {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        tar.append_data(&mut header, name, bytes).unwrap();
    }
    gzip(&tar.into_inner().unwrap())
}

/// An empty cache, an empty `PATH`, and a release server of our own.
struct Machine {
    dir: TempDir,
    url: String,
    downloads: Arc<AtomicUsize>,
}

impl Machine {
    async fn serving(archive: Vec<u8>) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/release", listener.local_addr().unwrap());
        let downloads = Arc::new(AtomicUsize::new(0));
        let count = downloads.clone();
        let download = async move || {
            count.fetch_add(1, Ordering::SeqCst);
            archive
        };
        let router = axum::Router::new().route("/release/{archive}", axum::routing::get(download));
        tokio::spawn(axum::serve(listener, router).into_future());
        Self {
            dir: scratch_dir(),
            url,
            downloads,
        }
    }

    fn setup(&self) -> Setup {
        Setup::embedded()
            .env("PATH", self.dir.path().display())
            .set("engine_lib", "")
            .set("cache_dir", self.dir.path().join("cache").display())
            .set("engine_release_url", &self.url)
    }

    fn cached(&self) -> Vec<PathBuf> {
        let list = |dir: &Path| {
            fs::read_dir(dir)
                .unwrap()
                .map(|entry| entry.unwrap().path())
        };
        let versions = Vec::from_iter(list(&self.dir.path().join("cache")));
        Vec::from_iter(list(&versions[0]).filter(|path| !path.ends_with("lock")))
    }
}

async fn failure(setup: Setup) -> String {
    setup.try_start().await.err().expect("it started")
}

#[tokio::test]
async fn without_npm_several_servers_download_the_release_once() {
    let machine = Machine::serving(archive()).await;
    let setup = || {
        machine.setup().set(
            "engine_release_sha256",
            hex::encode(Sha256::digest(archive())),
        )
    };
    for log in futures_util::future::join_all((0..3).map(|_| failure(setup()))).await {
        assert!(log.contains(FETCHED), "{log}");
    }
    assert_eq!(machine.downloads.load(Ordering::SeqCst), 1);
    assert_eq!(
        Vec::from_iter(machine.cached().iter().map(|path| fs::read(path).unwrap())),
        [STAND_IN]
    );
}

#[tokio::test]
async fn a_wrong_digest_or_a_cut_archive_caches_nothing_and_the_error_names_every_way() {
    let whole = archive();
    let machine = Machine::serving(whole[..whole.len() - 4].to_vec()).await;
    let (npm, package) = (
        machine.dir.path().join("npm"),
        machine.dir.path().join("other.tgz"),
    );
    fs::write(&package, &whole).unwrap();
    fs::write(&npm, format!("#!/bin/sh\necho '{}'\n", package.display())).unwrap();
    fs::set_permissions(&npm, fs::Permissions::from_mode(0o755)).unwrap();

    let log = failure(machine.setup()).await;
    for part in [
        "npm: ",
        "pinned digest",
        "release archive: ",
        "damaged",
        "--engine-lib",
        "--clickhouse-url",
    ] {
        assert!(log.contains(part), "{log}");
    }
    let log = failure(machine.setup().set("engine_release_sha256", "ab")).await;
    assert!(log.contains("not that of engine_release_sha256"), "{log}");
    assert_eq!(machine.cached(), [] as [PathBuf; 0]);
}
