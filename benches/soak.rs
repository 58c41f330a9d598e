//! Steady load on an embedded server for a long time. It fails unless memory, open files and parts
//! stay level and every acknowledged write is there.

#![allow(
    clippy::unwrap_used,
    reason = "a benchmark that cannot run should stop"
)]

mod common;

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use clap::Parser;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::{MissedTickBehavior, interval};

use common::harness::{Server, Setup};
use common::measure::{self, percentile};
use common::send::{Sender, Signal, Transport};
use common::workload::{Kind, Workload};

const SAMPLES: u32 = 120;
const MESSAGES_PER_THREAD: u64 = 10;
/// Each with the growth that is no trend, besides [`TOLERANCE`].
const GAUGES: [(&str, f64); 5] = [
    ("spanhouse MB", 10.0),
    ("ClickHouse MB", 100.0),
    ("spanhouse files", 10.0),
    ("ClickHouse files", 30.0),
    ("active parts", 15.0),
];
const TOLERANCE: f64 = 0.1;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 30)]
    minutes: u64,
    /// Spans a second
    #[arg(long, default_value_t = 5000)]
    rate: u64,
    /// An agent's turns a second, of five state writes each
    #[arg(long, default_value_t = 20)]
    turns: u32,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let options = Options::parse();
    let length = Duration::from_secs(options.minutes * 60);
    // A cache that is still filling would pass for a leak.
    let setup = Setup::embedded().set("state_cache_size", "8 MiB");
    let server = setup.start().await;
    let end = Instant::now() + length;
    let (spans, turns, reads, samples) = tokio::join!(
        send_spans(&server, options.rate, length),
        write_state(&server, options.turns, end),
        read(&server, end),
        watch(&server, length),
    );

    server.spans_stored().await;
    // A list waits for the writes before it, and the score is a turn's last.
    server.json("/api/v1/scores?perPage=1").await;
    let mut faults = Vec::new();
    for (rows, acknowledged) in [
        ("spans", spans),
        ("threads", turns.div_ceil(MESSAGES_PER_THREAD)),
        ("messages", turns),
        ("workflow_runs WHERE status = 'success'", turns),
        ("scores", turns),
    ] {
        let stored = server.sql(&format!("SELECT count() FROM {rows}")).await;
        println!("{rows}: {acknowledged} acknowledged, {stored} stored");
        faults.extend((stored != acknowledged.to_string()).then_some(rows));
    }
    println!("{reads} lookups and as many searches");
    for (column, (name, slack)) in GAUGES.into_iter().enumerate() {
        let values = Vec::from_iter(samples.iter().map(|sample| sample[column]));
        // The first third is for warming up.
        let mut thirds = values.chunks(values.len() / 3).map(median).skip(1);
        let (middle, last) = (thirds.next().unwrap(), thirds.next().unwrap());
        println!("{name}: median {middle:.0} in the middle third, {last:.0} in the last");
        faults.extend((last > middle * (1.0 + TOLERANCE) + slack).then_some(name));
    }
    assert!(faults.is_empty(), "lost, or not level: {faults:?}");
}

fn median(values: &[f64]) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

async fn send_spans(server: &Server, rate: u64, length: Duration) -> u64 {
    let (kind, transport) = (Kind::Services, Transport::Grpc);
    let end_nanos = measure::now_nanos() + length.as_nanos() as u64;
    let workload = Workload::new(kind, 1, rate * length.as_secs(), length, end_nanos);
    let sent = Arc::new(AtomicU64::new(0));
    let counter = sent.clone();
    let bodies = workload.map(move |export| {
        let scopes = export.resource_spans.iter().flat_map(|it| &it.scope_spans);
        counter.fetch_add(scopes.map(|it| it.spans.len() as u64).sum(), Relaxed);
        transport.body(&export)
    });
    let sender = Sender {
        signal: Signal::Spans,
        transport,
        address: server.endpoint("otlpGrpc").to_owned(),
        connections: 4,
        pace: Duration::from_secs_f64(kind.spans_per_request() as f64 / rate as f64),
    };
    let mut acks = sender.send(bodies).await;
    let [median, tail] = [0.5, 0.99].map(|share| percentile(&mut acks, share));
    println!("acks of spans: p50 {median:.1} ms, p99 {tail:.1} ms");
    sent.load(Relaxed)
}

/// Returns the number of turns.
async fn write_state(server: &Server, per_second: u32, end: Instant) -> u64 {
    let mut due = interval(Duration::from_secs(1) / per_second);
    due.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let (mut turn, text) = (0, "Where is my order? ".repeat(50));
    while due.tick().await < end.into() {
        let thread = (turn / MESSAGES_PER_THREAD).to_string();
        let message = json!({"threadId": thread, "role": "user", "content": {"text": text}});
        let run = format!("workflows/loop/runs/{turn}");
        let writes: [(Method, &str, Value); 5] = [
            (
                Method::PUT,
                &format!("threads/{thread}"),
                json!({"resourceId": "user"}),
            ),
            (Method::POST, "messages", json!({"messages": [message]})),
            (
                Method::PUT,
                &run,
                json!({"snapshot": {"status": "running", "input": text}}),
            ),
            (Method::PATCH, &run, json!({"state": {"status": "success"}})),
            (
                Method::POST,
                "scores",
                json!({"scorerId": "tone", "runId": thread, "score": 1}),
            ),
        ];
        for (step, (method, path, body)) in writes.into_iter().enumerate() {
            let request = server.request(method, &format!("/api/v1/{path}"));
            let request = request.header("idempotency-key", format!("{turn}-{step}"));
            let response = request.json(&body).send().await.unwrap();
            response.error_for_status().unwrap().bytes().await.unwrap();
        }
        let history = format!("/api/v1/threads/{thread}/messages?direction=DESC&perPage=20");
        assert_eq!(
            server.json(&history).await["total"],
            turn % MESSAGES_PER_THREAD + 1
        );
        turn += 1;
    }
    turn
}

/// Searches, and looks up a trace that the search found. Returns how often.
async fn read(server: &Server, end: Instant) -> usize {
    let mut due = interval(Duration::from_secs(1));
    due.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let mut filters = ["", "&status=error", "&minDuration=100ms"].iter().cycle();
    let mut reads = 0;
    while due.tick().await < end.into() {
        let search = format!("/api/v1/traces?from=5m{}", filters.next().unwrap());
        if let Some(id) = server.json(&search).await["traces"][0]["traceId"].as_str() {
            server.json(&format!("/api/v1/traces/{id}")).await;
            reads += 1;
        }
    }
    assert!(reads > 0, "no search found a trace");
    reads
}

async fn watch(server: &Server, length: Duration) -> Vec<[f64; GAUGES.len()]> {
    let pids = [
        server.process.pid(),
        server.process.clickhouse_pid().unwrap(),
    ];
    let (mut due, mut samples) = (interval(length / SAMPLES), Vec::new());
    println!(
        "minute{}",
        GAUGES.map(|(name, _)| format!("{name:>18}")).concat()
    );
    let started = due.tick().await;
    for number in 1..=SAMPLES {
        let minute = (due.tick().await - started).as_secs_f64() / 60.0;
        let parts = server
            .sql("SELECT sum(active_parts) FROM system.tables")
            .await;
        let ([ours, theirs], files) = (pids.map(resident_megabytes), pids.map(open_files));
        let sample = [ours, theirs, files[0], files[1], parts.parse().unwrap()];
        if number % 8 == 0 {
            println!(
                "{minute:6.1}{}",
                sample.map(|value| format!("{value:18.0}")).concat()
            );
        }
        samples.push(sample);
    }
    samples
}

fn resident_megabytes(pid: u32) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    let kib = line.unwrap().trim().trim_end_matches(" kB");
    kib.parse::<f64>().unwrap() * 1024.0 / 1e6
}

fn open_files(pid: u32) -> f64 {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count() as f64
}
