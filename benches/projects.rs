//! What idle projects cost, and whether they slow down a busy one. It uses the embedded ClickHouse.

#![allow(
    clippy::unwrap_used,
    reason = "a benchmark that cannot run should stop"
)]

mod common;

use std::fs;
use std::time::Duration;

use clap::Parser;
use reqwest::Method;
use serde_json::json;

use common::harness::otlp::{export, span};
use common::harness::{Server, Setup};
use common::measure::{self, cpu_seconds};
use common::send::{Sender, Signal, Transport};
use common::workload::{Kind, Workload};
use prost::Message;

#[derive(Parser)]
struct Options {
    /// With 0, only the row without projects is measured, as for an older binary in SPANHOUSE_BIN
    #[arg(long, default_value_t = 50)]
    projects: usize,
    #[arg(long, default_value_t = 1_000_000)]
    spans: u64,
    /// How long the server rests before it is watched, and how long it is watched
    #[arg(long, default_value_t = 15)]
    idle_seconds: u64,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let options = Options::parse();
    println!(
        "Load average {}. Each pair is spanhouse's, then ClickHouse's.",
        measure::load_average()
    );
    println!(
        "| Other projects | Idle MB | Idle CPU, % of a core | CPU-s for the default project's spans |"
    );
    row("None", 0, false, &options).await;
    if options.projects > 0 {
        row("Never used", options.projects, false, &options).await;
        row("Used once", options.projects, true, &options).await;
    }
}

async fn row(name: &str, projects: usize, are_used: bool, options: &Options) {
    let toml = String::from_iter((0..projects).map(|number| format!("[projects.p{number}]\n")));
    let server = Setup::embedded().config(&toml).start().await;
    for number in (0..projects).filter(|_| are_used) {
        use_project(&server, &format!("p{number}")).await;
    }
    let pids = [
        server.process.pid(),
        server.process.clickhouse_pid().unwrap(),
    ];
    let since = |before: [f64; 2]| [0, 1].map(|at| cpu_seconds(pids[at]) - before[at]);
    let rest = || tokio::time::sleep(Duration::from_secs(options.idle_seconds));
    rest().await;
    let before = pids.map(cpu_seconds);
    rest().await;
    let idle = since(before).map(|seconds| 100.0 * seconds / options.idle_seconds as f64);
    let (memory, before) = (pids.map(own_megabytes), pids.map(cpu_seconds));
    send_spans(&server, options.spans).await;
    println!(
        "| {name} | {memory:.0?} | {idle:.1?} | {:.2?} |",
        since(before)
    );
}

async fn use_project(server: &Server, project: &str) {
    let spans = server.otlp_post("application/x-protobuf");
    let thread = server.request(Method::PUT, "/api/v1/threads/t");
    for request in [
        spans.body(export([span(1, 1)]).encode_to_vec()),
        thread.json(&json!({"resourceId": "r"})),
    ] {
        let response = request.header("x-scope-orgid", project).send().await;
        response.unwrap().error_for_status().unwrap();
    }
}

/// Without the pages of the program and its library, which processes share.
fn own_megabytes(pid: u32) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let own = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:"));
    let kibibytes: f64 = own.unwrap().trim_end_matches("kB").trim().parse().unwrap();
    kibibytes * 1024.0 / 1e6
}

async fn send_spans(server: &Server, spans: u64) {
    let (transport, period) = (Transport::Protobuf, Duration::from_secs(600));
    let workload = Workload::new(Kind::Services, 1, spans, period, measure::an_hour_ago());
    let sender = Sender {
        signal: Signal::Spans,
        transport,
        address: server.endpoint("otlpHttp").replace("http://", ""),
        connections: 4,
        pace: Duration::ZERO,
    };
    sender
        .send(workload.map(move |it| transport.body(&it)))
        .await;
    // A search waits until they are stored.
    server.json("/api/v1/traces?limit=1").await;
}
