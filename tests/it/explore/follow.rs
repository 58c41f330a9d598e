//! `spanhouse search --follow`.

use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader};

use crate::harness::Server;
use crate::harness::otlp::{START, Span, export, failure, span, trace_id};

#[tokio::test]
async fn follow_prints_the_newest_and_then_each_arrival_once_however_old() {
    let server = Server::start().await;
    let failed = |trace: u128, id| Span {
        start_time_unix_nano: START - trace as u64,
        status: Some(failure("")),
        ..span(trace, id)
    };
    server
        .send(&export([1, 2, 3].map(|it| failed(it, 1))))
        .await;
    let command = server.client(&["search", "-f", "--limit", "2", "--status", "error"]);
    let mut command = tokio::process::Command::from(command);
    let mut follow = command
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(follow.stdout.take().unwrap()).lines();
    let mut next = async || {
        let line = tokio::time::timeout(Duration::from_secs(120), lines.next_line());
        let line = line.await.unwrap().unwrap().unwrap();
        line.split(' ').next().unwrap().to_owned()
    };
    for first in ["TRACE".into(), trace_id(2), trace_id(1)] {
        assert_eq!(next().await, first);
    }
    // Each starts before all that were shown.
    for trace in [4, 5] {
        server
            .send(&export([span(trace + 10, 1), failed(2, trace as u64)]))
            .await;
        server.send(&export([failed(trace, 1)])).await;
        assert_eq!(next().await, trace_id(trace));
    }
    for (time, count) in [("1h", 7), ("9999-01-01", 0)] {
        let found = server
            .json(&format!("/api/v1/traces?receivedFrom={time}"))
            .await;
        assert_eq!(found["traces"].as_array().unwrap().len(), count);
    }
}
