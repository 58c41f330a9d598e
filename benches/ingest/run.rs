//! Filling one contender's database, and counting what that has cost.

use std::time::{Duration, Instant};
use std::{fs, io};

use url::Url;

use crate::common::harness::{self, Engine};
use crate::common::measure::{self, cpu_seconds, number, percentile};
use crate::common::send::{Sender, Signal};
use crate::common::workload::Kind;
use crate::contender::{Contender, Name};
use crate::load::Load;

/// The summary of a much larger one needs more memory than spanhouse gives it.
const MAX_SUMMARISED_BUCKET: f64 = 5e6;

pub struct Run {
    contender: Contender,
    clickhouse_pid: u32,
    /// The CPU-seconds of the collector and of ClickHouse when they were last read, and so far.
    last_cpu: [f64; 2],
    cpu: [f64; 2],
    peak_megabytes: f64,
    sending: Duration,
    acks: Vec<Duration>,
    items: u64,
    checksum: u64,
    trace_ids: Vec<String>,
}

/// Of a whole run.
#[derive(Clone, Copy)]
pub struct Cost {
    /// CPU-seconds for a million items.
    pub collector: f64,
    pub total: f64,
    /// The part of the total that came after the merges.
    pub summaries: f64,
    pub peak_megabytes: f64,
    pub bytes_per_item: f64,
    /// From the first request until ClickHouse has every item.
    pub items_a_second: f64,
    pub ack_p99: f64,
}

impl Run {
    pub async fn start(name: Name, signal: Signal, engine: &Engine) -> Self {
        let mut run = Self {
            contender: Contender::start(name, signal, engine).await,
            clickhouse_pid: engine.clickhouse_pid(),
            last_cpu: [0.0; 2],
            cpu: [0.0; 2],
            peak_megabytes: 0.0,
            sending: Duration::ZERO,
            acks: Vec::new(),
            items: 0,
            checksum: 0,
            trace_ids: Vec::new(),
        };
        run.take_cpu();
        run
    }

    /// What the collector and ClickHouse have used since the last call.
    fn take_cpu(&mut self) -> [f64; 2] {
        let now = [self.contender.pid(), self.clickhouse_pid].map(cpu_seconds);
        let before = std::mem::replace(&mut self.last_cpu, now);
        [now[0] - before[0], now[1] - before[1]]
    }

    fn count_usage(&mut self) {
        let [collector, clickhouse] = self.take_cpu();
        self.cpu = [self.cpu[0] + collector, self.cpu[1] + clickhouse];
        let peak = measure::peak_megabytes(self.contender.pid());
        self.peak_megabytes = self.peak_megabytes.max(peak);
    }

    pub async fn go_back(&mut self, days: u64) {
        self.count_usage();
        self.contender.go_back(days).await;
        self.take_cpu();
    }

    /// Returns once ClickHouse has the items. Without a `rate` of items a second, each connection
    /// sends as fast as it is acknowledged.
    pub async fn send(&mut self, load: Load, rate: Option<f64>) {
        let per_request = load.items as f64 / load.bodies.len() as f64;
        let sender = Sender {
            signal: self.contender.signal,
            transport: load.transport,
            address: self.contender.address(load.transport),
            connections: if load.kind == Kind::Trickle { 1000 } else { 8 },
            pace: Duration::from_secs_f64(rate.map_or(0.0, |rate| per_request / rate)),
        };
        let started = Instant::now();
        self.acks.extend(sender.send(load.bodies.into_iter()).await);
        self.items += load.items;
        self.checksum = self.checksum.wrapping_add(load.checksum);
        self.trace_ids.extend(load.trace_ids);

        let count = format!(
            "SELECT count() FROM {}",
            self.contender.table_and_checksum().0
        );
        harness::eventually("every item to arrive", async || {
            // Asking costs ClickHouse CPU too.
            tokio::time::sleep(Duration::from_millis(150)).await;
            number(&self.contender.database, &count).await >= self.items as f64
        })
        .await;
        self.sending += started.elapsed();
    }

    /// Waits for the merges and the summaries, and checks that each item is there once.
    pub async fn cost(&mut self) -> Cost {
        let database = self.contender.database.clone();
        measure::wait_for_merges(&database).await;
        self.count_usage();
        let (table, checksum) = self.contender.table_and_checksum();
        let merged = self.cpu[0] + self.cpu[1];
        if table == "span_rows" && largest_bucket(&database).await <= MAX_SUMMARISED_BUCKET {
            measure::wait_for_summaries(&database, self.items).await;
            self.count_usage();
        }
        let stored = format!("SELECT count(), sum({checksum}) FROM {table}");
        let stored = self.sql(&stored).await;
        assert_eq!(stored, format!("{}\t{}", self.items, self.checksum));

        let items = self.items as f64;
        Cost {
            collector: self.cpu[0] * 1e6 / items,
            total: (self.cpu[0] + self.cpu[1]) * 1e6 / items,
            summaries: (self.cpu[0] + self.cpu[1] - merged) * 1e6 / items,
            peak_megabytes: self.peak_megabytes,
            bytes_per_item: measure::disk_bytes(&database).await / items,
            items_a_second: items / self.sending.as_secs_f64(),
            ack_p99: percentile(&mut self.acks, 0.99),
        }
    }

    /// A later merge would be counted against the next run.
    pub async fn stop_merges(&self) {
        let tables = "SELECT DISTINCT table FROM system.parts WHERE database = currentDatabase()";
        for table in self.sql(tables).await.lines() {
            self.sql(&format!("SYSTEM STOP MERGES {table}")).await;
        }
    }

    /// Otherwise a store would be slower for having been filled earlier.
    pub async fn read_into_page_cache(&self) {
        let parts = "SELECT path FROM system.parts WHERE active AND database = currentDatabase()";
        for part in self.sql(parts).await.lines() {
            for file in fs::read_dir(part).unwrap() {
                let mut file = fs::File::open(file.unwrap().path()).unwrap();
                io::copy(&mut file, &mut io::sink()).unwrap();
            }
        }
    }

    /// Times a trace from anywhere in the run, which was not read before.
    pub async fn look_up(&mut self) -> Duration {
        let left = self.trace_ids.len();
        let chosen = fastrand::Rng::with_seed(left as u64).usize(..left);
        let trace_id = self.trace_ids.swap_remove(chosen);
        self.contender.look_up(&trace_id).await
    }

    pub async fn search_for(&self, phrase: &str) -> Duration {
        self.contender.search_for(phrase).await
    }

    /// Through the view that has the Collector's shape, or a peer's table of that name.
    pub async fn read_all_attributes(&self) -> Duration {
        let started = Instant::now();
        self.sql("SELECT sum(cityHash64(mapValues(SpanAttributes))) FROM otel_traces")
            .await;
        started.elapsed()
    }

    async fn sql(&self, query: &str) -> String {
        Engine::sql(&self.contender.database, query).await.unwrap()
    }

    pub async fn partitions(&self) -> u64 {
        let days = "SELECT uniqExact(received_day) FROM span_rows";
        number(&self.contender.database, days).await as u64
    }

    pub async fn finish(self) {
        self.contender.finish().await;
    }
}

async fn largest_bucket(database: &Url) -> f64 {
    let sizes = "SELECT count() FROM span_rows GROUP BY toStartOfFiveMinutes(start_time)";
    number(database, &format!("{sizes} ORDER BY 1 DESC LIMIT 1")).await
}
