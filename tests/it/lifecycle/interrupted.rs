//! Commands that are ended half-way by a signal.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use axum::body::Body;
use futures_util::{StreamExt, stream};
use nix::sys::signal::Signal;
use nix::sys::stat::Mode;

use super::backup::{names_in, spanhouse};
use crate::harness::otlp::{export, span};
use crate::harness::{Process, Setup, command, eventually, kill, run, scratch_dir};

async fn interrupt(command: Command, setup: &Setup, signal: Signal, has_begun: impl Fn() -> bool) {
    let mut process = Process::spawn(command, &setup.data_dir());
    eventually("the command to begin", async || has_begun()).await;
    kill(process.pid(), signal);
    process.ended().await;
}

/// The URL of a server that begins each answer, and never ends it.
async fn stalling_server() -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let start = || stream::iter([std::io::Result::Ok("a start")]);
    let stall = async move || Body::from_stream(start().chain(stream::pending()));
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(stall)).into_future());
    url
}

#[tokio::test]
async fn a_restore_that_was_ended_is_refused_by_servers_and_can_be_done_again() {
    let (dir, server) = (scratch_dir(), Setup::embedded().start().await);
    let (file, pipe) = (dir.path().join("backup"), dir.path().join("pipe"));
    server.send(&export([span(1, 1)])).await;
    spanhouse("backup", &file, &server.setup).await.unwrap();
    let whole = fs::read(&file).unwrap();
    nix::unistd::mkfifo(&pipe, Mode::S_IRWXU).unwrap();

    let target = Setup::embedded();
    let mark = target.data_dir().join("restoring");
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL] {
        // Open for reading too, so that this does not wait for the command.
        let feed = File::options().read(true).write(true).open(&pipe).unwrap();
        let (mut writer, most) = (feed.try_clone().unwrap(), whole[..whole.len() - 1].to_vec());
        let feeding = std::thread::spawn(move || writer.write_all(&most).unwrap());
        let mut restore = command(&target.data_dir());
        restore.arg("restore").arg(&pipe);
        let has_begun = || feeding.is_finished() && mark.join("files/clickhouse").exists();
        interrupt(restore, &target, signal, has_begun).await;
        assert_eq!(names_in(&mark).is_empty(), signal != Signal::SIGKILL);

        let mut engine = command(&target.data_dir());
        engine.arg("engine");
        let of_engine = String::from_utf8(run(engine).await.stderr).unwrap();
        for said in [target.try_start().await.err().unwrap(), of_engine] {
            assert!(said.contains("restore again"), "{said}");
        }
    }
    // As after a kill between the two last renames.
    fs::create_dir(target.data_dir().join("set-aside")).unwrap();
    spanhouse("restore", Path::new(file!()), &target)
        .await
        .unwrap_err();
    assert!(
        target
            .try_start()
            .await
            .err()
            .unwrap()
            .contains("restore again")
    );

    spanhouse("restore", &file, &target).await.unwrap();
    // As after a kill just behind them.
    fs::create_dir(&mark).unwrap();
    assert_eq!(target.start().await.spans(1).await.len(), 1);
    assert!(!mark.exists());
}

#[tokio::test]
async fn backup_and_export_leave_no_partial_file_and_clear_that_of_a_kill() {
    let (setup, url) = (Setup::embedded(), stalling_server().await);
    for verb in [&["backup"][..], &["export", "--output"]] {
        let dir = scratch_dir();
        for signal in [Signal::SIGKILL, Signal::SIGINT, Signal::SIGTERM] {
            let mut writing = command(&setup.data_dir());
            writing
                .args(verb)
                .arg(dir.path().join("out"))
                .args(["--url", &url]);
            let before = names_in(dir.path());
            let has_begun = || names_in(dir.path()).iter().any(|it| !before.contains(it));
            interrupt(writing, &setup, signal, has_begun).await;
            let left = names_in(dir.path());
            assert_eq!(
                left.len(),
                usize::from(signal == Signal::SIGKILL),
                "{left:?}"
            );
            assert!(!dir.path().join("out").exists());
        }
    }
}

#[tokio::test]
async fn a_download_of_the_library_leaves_nothing() {
    let cache = scratch_dir();
    let setup = Setup::embedded()
        .env("PATH", cache.path().display())
        .set("engine_lib", "")
        .set("cache_dir", cache.path().display())
        .set("engine_release_url", stalling_server().await);
    let folder = || Some(cache.path().join(names_in(cache.path()).first()?));
    let has_begun = || {
        let partial = folder().and_then(|folder| fs::read_dir(folder.join("partial")).ok());
        partial.is_some_and(|files| files.count() == 1)
    };
    interrupt(setup.command(), &setup, Signal::SIGINT, has_begun).await;
    assert_eq!(names_in(&folder().unwrap()), ["lock"]);
}
