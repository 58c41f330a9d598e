//! What it costs spanhouse and its peers to put spans in one ClickHouse. `docs/performance.md` has
//! the method and the figures.

#![allow(
    clippy::unwrap_used,
    reason = "a benchmark that cannot run should stop"
)]

#[path = "../common/mod.rs"]
mod common;
mod contender;
mod run;

use clap::{Parser, ValueEnum};

use common::harness::Engine;
use common::measure;
use common::send::Transport;
use common::workload::Kind;
use contender::Name;
use run::{Cost, Load, Run};

const MILLION: u64 = 1_000_000;
const DAY_NANOS: u64 = 86_400 * 1_000_000_000;
const DAYS: u64 = 30;
/// Each of the 1,000 connections sends twice a second.
const TRICKLE_RATE: f64 = 8_000.0;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Services by HTTP protobuf, as the store grows.
    Growth,
    /// spanhouse alone, with the spans received over 30 days.
    Days,
    /// Every workload by every transport.
    Matrix,
    /// spanhouse's acknowledgements at half of its peak rate.
    Ack,
}

/// Each list is everything unless it is given.
#[derive(Parser)]
struct Options {
    #[arg(long, value_enum, value_delimiter = ',')]
    parts: Vec<Part>,
    #[arg(long, value_enum, value_delimiter = ',')]
    contenders: Vec<Name>,
    #[arg(long, value_enum, value_delimiter = ',')]
    workloads: Vec<Kind>,
    #[arg(long, value_enum, value_delimiter = ',')]
    transports: Vec<Transport>,
    /// The sizes of the store at which to report.
    #[arg(long, value_delimiter = ',', default_value = "1,10,50")]
    millions: Vec<u64>,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

fn or_all<T: ValueEnum>(chosen: &[T]) -> Vec<T> {
    match chosen {
        [] => T::value_variants().to_vec(),
        _ => chosen.to_vec(),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let options = Options::parse();
    let engine = Engine::shared().await;
    println!(
        "| Run | Collector | CPU-s per 1M | With ClickHouse | Peak MB | Disk, bytes a span \
         | Spans a second | Ack p99, ms | Lookup, ms | Load average |"
    );
    for part in or_all(&options.parts) {
        match part {
            Part::Growth => growth(engine, &options).await,
            Part::Days => days(engine, &options).await,
            Part::Matrix => matrix(engine, &options).await,
            Part::Ack => ack(engine).await,
        }
    }
}

fn report(run: &str, name: Name, cost: Cost, lookup: Option<f64>) {
    println!(
        "| {run} | {name:?} | {:.2} | {:.1} | {:.0} | {:.1} | {:.0} | {:.1} | {} | {} |",
        cost.collector,
        cost.total,
        cost.peak_megabytes,
        cost.bytes_per_span,
        cost.spans_a_second,
        cost.ack_p99,
        lookup.map_or(String::new(), |took| format!("{took:.1}")),
        measure::load_average(),
    );
}

fn services(seed: u64, spans: u64, end_nanos: u64) -> Load {
    Load::new(Kind::Services, Transport::Protobuf, seed, spans, end_nanos)
}

/// Makes each load while the one before is sent, which halves a long run.
fn made_ahead(
    numbers: impl Iterator<Item = u64> + Send + 'static,
    make: impl Fn(u64) -> Load + Send + 'static,
) -> impl Iterator<Item = Load> {
    let (made, loads) = std::sync::mpsc::sync_channel(0);
    std::thread::spawn(move || numbers.map(make).try_for_each(|load| made.send(load).ok()));
    loads.into_iter()
}

async fn growth(engine: &Engine, options: &Options) {
    let now = measure::now_nanos();
    for name in or_all(&options.contenders) {
        // The peers are slow, and are followed only as far as the targets compare them.
        let most = match name {
            Name::Spanhouse => u64::MAX,
            Name::Rotel => 10,
            Name::Collector => 1,
        };
        let sizes = options.millions.iter().filter(|size| **size <= most);
        let mut run = Run::start(name, engine).await;
        let millions = 1..=sizes.max().copied().unwrap_or(0);
        let loads = made_ahead(millions.clone(), move |million| {
            let end = now + run::period_of(million * MILLION).as_nanos() as u64;
            services(million, MILLION, end)
        });
        for (million, load) in millions.zip(loads) {
            run.send(load, None).await;
            if options.millions.contains(&million) {
                let (cost, lookup) = (run.cost().await, run.lookup().await);
                report(&format!("{million}M"), name, cost, Some(lookup));
            }
        }
        run.finish().await;
    }
}

async fn days(engine: &Engine, options: &Options) {
    for millions in &options.millions {
        let mut run = Run::start(Name::Spanhouse, engine).await;
        let (days, spans) = ((0..DAYS).rev(), millions * MILLION / DAYS);
        let loads = made_ahead(days.clone(), move |day| {
            services(day, spans, measure::now_nanos() - day * DAY_NANOS)
        });
        for (day, load) in days.zip(loads) {
            run.go_back(day).await;
            run.send(load, None).await;
        }
        let (cost, lookup) = (run.cost().await, run.lookup().await);
        assert_eq!(run.partitions().await, DAYS, "this part needs libfaketime");
        let what = format!("{millions}M over {DAYS} days");
        report(&what, Name::Spanhouse, cost, Some(lookup));
        run.finish().await;
    }
}

async fn matrix(engine: &Engine, options: &Options) {
    for kind in or_all(&options.workloads) {
        let (spans, rate) = match kind {
            Kind::Services => (200_000, None),
            Kind::Agents => (10_000, None),
            Kind::Trickle => (32_000, Some(TRICKLE_RATE)),
        };
        for transport in or_all(&options.transports) {
            let load = Load::new(kind, transport, 1, spans, measure::now_nanos());
            let what = format!("{kind:?}, {transport:?}, {:.0} B", load.bytes_per_span());
            for name in or_all(&options.contenders) {
                report(&what, name, cost_of(name, engine, &load, rate).await, None);
            }
        }
    }
}

async fn ack(engine: &Engine) {
    let load = services(1, 2 * MILLION, measure::now_nanos());
    let peak = cost_of(Name::Spanhouse, engine, &load, None).await;
    report("peak rate", Name::Spanhouse, peak, None);
    let rate = Some(peak.spans_a_second / 2.0);
    let half = cost_of(Name::Spanhouse, engine, &load, rate).await;
    report("half of it", Name::Spanhouse, half, None);
}

async fn cost_of(name: Name, engine: &Engine, load: &Load, rate: Option<f64>) -> Cost {
    let mut run = Run::start(name, engine).await;
    run.send(load.clone(), rate).await;
    let cost = run.cost().await;
    run.finish().await;
    cost
}
