//! What it costs spanhouse and its peers to put telemetry in one ClickHouse. `docs/performance.md` has
//! the method and the figures.

#![allow(
    clippy::unwrap_used,
    reason = "a benchmark that cannot run should stop"
)]

#[path = "../common/mod.rs"]
mod common;
mod contender;
mod load;
mod rotel_tables;
mod run;

use clap::{Parser, ValueEnum};

use common::harness::Engine;
use common::measure;
use common::send::{Signal, Transport};
use common::workload::Kind;
use contender::Name;
use load::{Load, period_of};
use run::{Cost, Run};

const MILLION: u64 = 1_000_000;
const DAY_NANOS: u64 = 86_400 * 1_000_000_000;
const DAYS: u64 = 30;
const LOOKUPS: usize = 201;
/// Each of the 1,000 connections sends twice a second.
const TRICKLE_RATE: f64 = 8_000.0;
const STEADY_RATE: f64 = 25_000.0;
const CONVERSATION_SPANS: u64 = 30_000;
const PHRASES: usize = 9;
const SCANS: usize = 3;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Services by HTTP protobuf, into stores of each size.
    Growth,
    /// spanhouse alone, with the spans received over 30 days.
    Days,
    /// Every workload by every transport.
    Matrix,
    /// Conversations by HTTP protobuf, and then lookups and searches for a phrase.
    Conversations,
    /// Services by HTTP protobuf, at a steady 25,000 spans a second.
    Steady,
    /// spanhouse's acknowledgements at half of its peak rate.
    Ack,
    /// Logs by HTTP protobuf.
    Logs,
    /// Metrics by HTTP protobuf.
    Metrics,
    /// spanhouse alone: the lookup of a trace's logs beside that of its spans, at 10M of each.
    TraceLogs,
}

/// Each list is everything unless it is given. `SPANHOUSE_BIN` names another binary to measure.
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
    /// The sizes of the stores of growth and days.
    #[arg(long, value_delimiter = ',', default_value = "1,10,50")]
    millions: Vec<u64>,
    /// How many records and points the parts for logs and metrics send.
    #[arg(long, default_value_t = MILLION)]
    items: u64,
    /// How often a run of a million spans is made, or one of logs or metrics. It takes seconds, in
    /// which the machine's speed does not average out.
    #[arg(long, default_value_t = 3)]
    rounds: usize,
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

/// A database that was filled, kept for the lookups.
struct Store {
    what: String,
    name: Name,
    run: Run,
}

impl Store {
    async fn measured(what: String, name: Name, mut run: Run) -> Self {
        report(&what, name, run.cost().await);
        run.stop_merges().await;
        Self { what, name, run }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let options = Options::parse();
    let (engine, parts) = (Engine::shared().await, or_all(&options.parts));
    println!(
        "| Run | Collector | CPU-s per 1M | With ClickHouse | Of that, summaries | Peak MB | Disk, bytes each \
         | Stored a second | Ack p99, ms | Load average |"
    );
    let mut stores = Vec::new();
    for &millions in &options.millions {
        if parts.contains(&Part::Days) {
            stores.push(days(engine, millions).await);
        }
        if parts.contains(&Part::Growth) {
            stores.extend(growth(engine, millions, &options).await);
        }
    }
    lookups(stores).await;
    if parts.contains(&Part::Matrix) {
        matrix(engine, &options).await;
    }
    if parts.contains(&Part::Conversations) {
        conversations(engine, &options).await;
    }
    if parts.contains(&Part::Steady) {
        let load = services(Signal::Spans, 1, MILLION / 2, measure::an_hour_ago());
        for name in or_all(&options.contenders) {
            let cost = cost_of(name, Signal::Spans, engine, &load, Some(STEADY_RATE)).await;
            report("steady", name, cost);
        }
    }
    if parts.contains(&Part::Ack) {
        ack(engine).await;
    }
    if parts.contains(&Part::Logs) {
        let load = services(Signal::Logs, 1, options.items, measure::an_hour_ago());
        rounds(engine, Signal::Logs, load, &options).await;
    }
    if parts.contains(&Part::Metrics) {
        let load = Load::metrics(1, options.items, measure::an_hour_ago());
        rounds(engine, Signal::Metrics, load, &options).await;
    }
    if parts.contains(&Part::TraceLogs) {
        trace_logs(engine).await;
    }
}

fn report(what: &str, name: Name, cost: Cost) {
    println!(
        "| {what} | {name:?} | {:.2} | {:.1} | {:.1} | {:.0} | {:.1} | {:.0} | {:.1} | {} |",
        cost.collector,
        cost.total,
        cost.summaries,
        cost.peak_megabytes,
        cost.bytes_per_item,
        cost.items_a_second,
        cost.ack_p99,
        measure::load_average(),
    );
}

/// Made in two halves side by side, and never while spans are sent: that would slow the collector.
fn services(signal: Signal, seed: u64, items: u64, end_nanos: u64) -> Load {
    let half = |number: u64| {
        let (seed, items) = (seed * 2 + number, items / 2);
        let end_nanos = end_nanos - period_of(items).as_nanos() as u64 * (1 - number);
        match signal {
            Signal::Logs => Load::logs(seed, items, end_nanos),
            _ => Load::spans(Kind::Services, Transport::Protobuf, seed, items, end_nanos),
        }
    };
    std::thread::scope(|threads| {
        let later = threads.spawn(|| half(1));
        half(0).then(later.join().unwrap())
    })
}

async fn growth(engine: &Engine, millions: u64, options: &Options) -> Vec<Store> {
    let mut names = or_all(&options.contenders);
    // The other collectors are slow, so they run only at the smaller sizes.
    names.retain(|name| match name {
        Name::Spanhouse => true,
        Name::Rotel => millions <= 10,
        Name::Collector => millions <= 1,
    });
    let mut stores: Vec<Store> = Vec::new();
    for _ in 0..if millions == 1 { options.rounds } else { 1 } {
        for earlier in stores.drain(..) {
            earlier.run.finish().await;
        }
        for &name in &names {
            let run = filled(name, Signal::Spans, engine, millions).await;
            stores.push(Store::measured(format!("{millions}M"), name, run).await);
        }
    }
    stores
}

/// With the services' spans or their logs, a million at a time.
async fn filled(name: Name, signal: Signal, engine: &Engine, millions: u64) -> Run {
    let (mut run, now) = (
        Run::start(name, signal, engine).await,
        measure::an_hour_ago(),
    );
    for million in 1..=millions {
        let end = now + period_of(million * MILLION).as_nanos() as u64;
        run.send(services(signal, million, MILLION, end), None)
            .await;
    }
    run
}

async fn trace_logs(engine: &Engine) {
    let mut stores = Vec::new();
    for signal in [Signal::Spans, Signal::Logs] {
        let run = filled(Name::Spanhouse, signal, engine, 10).await;
        stores.push(Store::measured(format!("10M {signal:?}"), Name::Spanhouse, run).await);
    }
    lookups(stores).await;
}

async fn rounds(engine: &Engine, signal: Signal, load: Load, options: &Options) {
    let what = format!("{signal:?}, {:.0} B", load.bytes_per_item());
    for _ in 0..options.rounds {
        for name in or_all(&options.contenders) {
            report(
                &what,
                name,
                cost_of(name, signal, engine, &load, None).await,
            );
        }
    }
}

async fn days(engine: &Engine, millions: u64) -> Store {
    let mut run = Run::start(Name::Spanhouse, Signal::Spans, engine).await;
    for day in (0..DAYS).rev() {
        let end = measure::an_hour_ago() - day * DAY_NANOS;
        let load = services(Signal::Spans, day, millions * MILLION / DAYS, end);
        run.go_back(day).await;
        run.send(load, None).await;
    }
    assert_eq!(run.partitions().await, DAYS, "this part needs libfaketime");
    let what = format!("{millions}M over {DAYS} days");
    Store::measured(what, Name::Spanhouse, run).await
}

/// The stores take turns in random order, so that the machine's changes of speed, and what a heavy
/// query leaves behind, fall on all alike.
async fn lookups(mut stores: Vec<Store>) {
    for store in &stores {
        store.run.read_into_page_cache().await;
    }
    let mut times = vec![Vec::new(); stores.len()];
    let (mut rng, mut order) = (fastrand::Rng::with_seed(1), Vec::from_iter(0..stores.len()));
    for _ in 0..LOOKUPS {
        rng.shuffle(&mut order);
        for &turn in &order {
            times[turn].push(stores[turn].run.look_up().await);
        }
    }
    for (store, mut times) in stores.into_iter().zip(times) {
        let (Store { what, name, run }, median) = (store, measure::percentile(&mut times, 0.5));
        println!("Lookup, {what}, {name:?}: median {median:.1} ms");
        run.finish().await;
    }
}

async fn matrix(engine: &Engine, options: &Options) {
    for kind in or_all(&options.workloads) {
        let (spans, rate) = match kind {
            Kind::Services => (200_000, None),
            Kind::Agents => (100_000, None),
            Kind::Conversations => (CONVERSATION_SPANS, None),
            Kind::Images => (8_000, None),
            Kind::Trickle => (64_000, Some(TRICKLE_RATE)),
        };
        for transport in or_all(&options.transports) {
            let load = Load::spans(kind, transport, 1, spans, measure::an_hour_ago());
            let what = format!("{kind:?}, {transport:?}, {:.0} B", load.bytes_per_item());
            for name in or_all(&options.contenders) {
                report(
                    &what,
                    name,
                    cost_of(name, Signal::Spans, engine, &load, rate).await,
                );
            }
        }
    }
}

async fn conversations(engine: &Engine, options: &Options) {
    let (kind, now) = (Kind::Conversations, measure::an_hour_ago());
    let load = Load::spans(kind, Transport::Protobuf, 1, CONVERSATION_SPANS, now);
    let mut stores = Vec::new();
    for name in or_all(&options.contenders) {
        let mut run = Run::start(name, Signal::Spans, engine).await;
        run.send(load.clone(), None).await;
        let what = format!("{kind:?}, {:.0} B", load.bytes_per_item());
        stores.push(Store::measured(what, name, run).await);
    }
    let mut times = vec![Vec::new(); stores.len()];
    for phrase in load.phrases.iter().step_by(load.phrases.len() / PHRASES) {
        for (store, times) in stores.iter().zip(&mut times) {
            times.push(store.run.search_for(phrase).await);
        }
    }
    for (store, mut times) in stores.iter().zip(times) {
        let median = measure::percentile(&mut times, 0.5);
        let mut scans = Vec::new();
        for _ in 0..SCANS {
            scans.push(store.run.read_all_attributes().await);
        }
        let (name, scan) = (store.name, measure::percentile(&mut scans, 0.5));
        println!("Phrase, {name:?}: median {median:.0} ms. SQL over all attributes: {scan:.0} ms");
    }
    lookups(stores).await;
}

async fn ack(engine: &Engine) {
    let load = services(Signal::Spans, 1, 2 * MILLION, measure::an_hour_ago());
    let peak = cost_of(Name::Spanhouse, Signal::Spans, engine, &load, None).await;
    report("peak rate", Name::Spanhouse, peak);
    let rate = Some(peak.items_a_second / 2.0);
    let half = cost_of(Name::Spanhouse, Signal::Spans, engine, &load, rate).await;
    report("half of it", Name::Spanhouse, half);
}

async fn cost_of(
    name: Name,
    signal: Signal,
    engine: &Engine,
    load: &Load,
    rate: Option<f64>,
) -> Cost {
    let mut run = Run::start(name, signal, engine).await;
    run.send(load.clone(), rate).await;
    let cost = run.cost().await;
    run.finish().await;
    cost
}
