//! What it costs to put spans in ClickHouse. `docs/performance.md` has the method and the figures.

#![allow(
    clippy::unwrap_used,
    reason = "a benchmark that cannot run should stop"
)]

mod common;

use std::time::{Duration, Instant};

use clap::Parser;

use common::harness::{Engine, Setup};
use common::measure::{self, cpu_seconds, number, percentile};
use common::send::{Sender, Transport};
use common::workload::{Kind, Workload};

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 3_000_000)]
    spans: u64,
    #[arg(long, value_enum, default_value = "services")]
    workload: Kind,
    #[arg(long, value_enum, default_value = "protobuf")]
    transport: Transport,
    /// Spans a second [default: as fast as they are acknowledged]
    #[arg(long)]
    rate: Option<f64>,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let options = Options::parse();
    let (kind, transport) = (options.workload, options.transport);
    let period = Duration::from_micros(options.spans * 10);
    let workload = Workload::new(kind, 1, options.spans, period, measure::now_nanos());
    let bodies = Vec::from_iter(workload.map(|export| transport.body(&export)));
    let spans = (bodies.len() * kind.spans_per_request()) as f64;
    let sent_bytes = bodies.iter().map(|body| body.len()).sum::<usize>() as f64;

    let engine = Engine::own().await;
    let database = engine.new_database();
    let server = Setup::external(database.clone()).start().await;
    let pids = [
        server.process.pid(),
        engine.process.clickhouse_pid().unwrap(),
    ];
    let (cpu_before, started) = (pids.map(cpu_seconds), Instant::now());
    let per_request = kind.spans_per_request() as f64;
    let sender = Sender {
        transport,
        address: server.endpoint("otlpGrpc").to_owned(),
        connections: if kind == Kind::Trickle { 1000 } else { 8 },
        pace: Duration::from_secs_f64(options.rate.map_or(0.0, |rate| per_request / rate)),
    };
    let mut acks = sender.send(bodies.into_iter()).await;
    let acknowledged = started.elapsed().as_secs_f64();
    server.spans_stored().await;
    let stored = started.elapsed().as_secs_f64();
    measure::wait_for_merges(&database).await;
    let [ours, clickhouse] =
        [0, 1].map(|at| (cpu_seconds(pids[at]) - cpu_before[at]) * 1e6 / spans);
    assert_eq!(number(&database, "SELECT count() FROM spans").await, spans);

    println!(
        "{kind:?} by {transport:?}: {spans} spans, {:.0} bytes each as sent",
        sent_bytes / spans
    );
    println!(
        "  spans a second      {:.0} acknowledged, {:.0} stored",
        spans / acknowledged,
        spans / stored
    );
    println!("  CPU-s per 1M spans  {ours:.2} spanhouse, {clickhouse:.2} ClickHouse");
    println!(
        "  ack                 p50 {:.1} ms, p99 {:.1} ms",
        percentile(&mut acks, 0.5),
        percentile(&mut acks, 0.99)
    );
    println!(
        "  peak memory         {:.0} MB",
        measure::peak_megabytes(pids[0])
    );
    println!(
        "  disk                {:.1} bytes a span",
        measure::disk_bytes(&database).await / spans
    );
    println!("  load average        {}", measure::load_average());
}
