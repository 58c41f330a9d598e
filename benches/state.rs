//! Latency and sustained writes of the state API, on a large database. `docs/state.md` has the
//! method. `STATE_THREADS`, `STATE_RUNS` and `STATE_SECONDS` make it smaller.

#![allow(clippy::unwrap_used, reason = "a panic is how a benchmark fails")]

#[path = "../tests/it/harness/mod.rs"]
mod harness;

use std::cell::Cell;
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures_util::future::join_all;
use harness::{Engine, Server, Setup, eventually};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use uuid::Uuid;

const MESSAGES_PER_THREAD: usize = 100;
const SAMPLES: usize = 1000;
const CLIENTS: usize = 32;
/// A quarter above the 2,000 that must be sustained.
const OFFERED_PER_SECOND: f64 = 2500.0;
const BURST: Duration = Duration::from_secs(15);
const PART_SAMPLES: u32 = 10;

struct Bench {
    server: Server,
    threads: usize,
    runs: usize,
    /// Random words, of which each payload is a random stretch.
    prose: String,
}

fn size(variable: &str, default: usize) -> usize {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

/// Scattered, as real ids are.
fn id(kind: u64, number: usize) -> String {
    Uuid::from_u128(Rng::with_seed(kind << 32 | number as u64).u128(..)).to_string()
}

fn run_path(number: usize) -> String {
    format!("/workflows/support/runs/{}", id(2, number))
}

async fn send(request: RequestBuilder) -> bytes::Bytes {
    let response = request.send().await.unwrap();
    let (status, body) = (response.status(), response.bytes().await.unwrap());
    assert!(status.is_success(), "{status}: {body:?}");
    body
}

fn report(what: &str, mut times: Vec<Duration>) {
    times.sort_unstable();
    let millis = |share: f64| times[(times.len() as f64 * share) as usize].as_secs_f64() * 1e3;
    println!(
        "| {what} | {:.2} ms | {:.2} ms |",
        millis(0.5),
        millis(0.99)
    );
}

async fn time(what: &str, count: usize, request: impl Fn(usize) -> RequestBuilder) {
    let mut times = Vec::new();
    for request in (0..count).map(request) {
        let started = Instant::now();
        send(request).await;
        times.push(started.elapsed());
    }
    report(what, times);
}

fn print_load() {
    let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    println!("load average: {}", load.trim());
}

impl Bench {
    fn get(&self, path: &str) -> RequestBuilder {
        self.server.request(Method::GET, &format!("/api/v1{path}"))
    }

    fn write(&self, method: Method, path: &str, body: &Value) -> RequestBuilder {
        let request = self.server.request(method, &format!("/api/v1{path}"));
        let request = request.header("idempotency-key", Uuid::new_v4().to_string());
        request.header("prefer", "return=minimal").json(body)
    }

    fn text(&self, bytes: usize) -> &str {
        &self.prose[fastrand::usize(..self.prose.len() - bytes)..][..bytes]
    }

    fn save_messages(&self, thread: usize, count: usize) -> RequestBuilder {
        let message = |_| {
            let content = json!({"format": 2, "parts": [{"type": "text", "text": self.text(400)}]});
            json!({"id": Uuid::new_v4(), "threadId": id(1, thread), "resourceId": "user", "role": "user", "content": content})
        };
        let body = json!({"messages": Value::from_iter((0..count).map(message))});
        self.write(Method::POST, "/messages", &body)
    }

    fn save_run(&self, number: usize) -> RequestBuilder {
        let snapshot = json!({"status": "suspended", "context": {"input": self.text(10_000)}});
        self.write(
            Method::PUT,
            &run_path(number),
            &json!({"snapshot": snapshot}),
        )
    }

    fn last_20(&self, thread: usize) -> RequestBuilder {
        self.get(&format!(
            "/threads/{}/messages?direction=DESC&perPage=20",
            id(1, thread)
        ))
    }

    async fn fill(&self) {
        let client = async |client| {
            for thread in (client..self.threads).step_by(CLIENTS) {
                let path = format!("/threads/{}", id(1, thread));
                send(self.write(Method::PUT, &path, &json!({"resourceId": "user"}))).await;
                send(self.save_messages(thread, MESSAGES_PER_THREAD)).await;
            }
            for run in (client..self.runs).step_by(CLIENTS) {
                send(self.save_run(run)).await;
            }
        };
        join_all((0..CLIENTS).map(client)).await;
    }

    /// Empties the server's caches, and lets ClickHouse finish the merges of the fill.
    async fn restart(&mut self) {
        assert!(self.server.process.terminate().await.success());
        let merging = "SELECT count() FROM system.merges";
        eventually("merges to end", async || {
            self.server.sql(merging).await == "0"
        })
        .await;
        let started = Instant::now();
        self.server = self.server.setup.start().await;
        eventually("the keys to be read", async || {
            let metrics = self.server.get("/metrics").await.text().await.unwrap();
            metrics.contains("spanhouse_state_keys_loaded{backend=\"default\"} 1")
        })
        .await;
        let counts = "SELECT (SELECT count() FROM messages), (SELECT count() FROM workflow_runs)";
        println!("restart until the keys are read: {:.1?}", started.elapsed());
        println!("messages and runs: {}", self.server.sql(counts).await);
    }

    async fn latencies(&self) {
        let count = SAMPLES.min(self.threads / 2).min(self.runs);
        let status = |run| self.get(&format!("{}/status", run_path(run)));
        println!("| Request | Median | 99th percentile |\n|---|---|---|");
        time("Last 20 messages, cold", count, |n| self.last_20(n)).await;
        time("Last 20 messages, warm", count, |n| self.last_20(n)).await;
        time("Status of a run, cold", count, status).await;
        time("Status of a run, warm", count, status).await;
        time("Save a message", count, |n| self.save_messages(n % 10, 1)).await;
        time("Save a message, thread not cached", count, |n| {
            self.save_messages(count + n, 1)
        })
        .await;
        time("Save a 10 kB snapshot of a new run", count, |n| {
            self.save_run(self.runs + n)
        })
        .await;
        time("Save a 10 kB snapshot again", count, |n| self.save_run(n)).await;
        let longer = |n| self.last_20(count + n);
        time("Last 20 of more than 100 messages, cold", count, longer).await;
        let page: Value = serde_json::from_slice(&send(self.last_20(0)).await).unwrap();
        assert_eq!(page["messages"].as_array().unwrap().len(), 20);
    }

    /// Each client saves messages and snapshots by turns, moving on to a new thread and a new run
    /// after ten of each, and waits at least `gap` from the start of one write to the next.
    async fn write_for(&self, length: Duration, gap: Duration) {
        let (started, next_id) = (Instant::now(), Cell::new(fastrand::usize(1 << 24..1 << 31)));
        let client = async |client: usize| {
            let (mut times, mut number) = (Vec::new(), 0);
            let mut due = started + gap.mul_f64(client as f64 / CLIENTS as f64);
            while started.elapsed() < length {
                if times.len() % 20 == 0 {
                    number = next_id.replace(next_id.get() + 1);
                }
                let request = match times.len() % 20 {
                    0 => self.write(
                        Method::PUT,
                        &format!("/threads/{}", id(1, number)),
                        &json!({"resourceId": "user"}),
                    ),
                    step if step % 2 == 0 => self.save_messages(number, 1),
                    _ => self.save_run(number),
                };
                if !gap.is_zero() {
                    tokio::time::sleep_until(due.into()).await;
                }
                let sent = Instant::now();
                send(request).await;
                times.push(sent.elapsed());
                due += gap;
            }
            times
        };
        let watch = async {
            let (mut parts, mut behind) = (Vec::new(), Vec::new());
            for sample in 1..=PART_SAMPLES {
                tokio::time::sleep_until((started + length * sample / PART_SAMPLES).into()).await;
                let active = "SELECT count() FROM system.parts WHERE active AND database = currentDatabase()";
                parts.push(self.server.sql(active).await);
                let pending = r#"spanhouse_journal_pending_records{journal="state/default"}"#;
                behind.push(self.server.metric(pending).await.to_string());
            }
            (parts.join(" "), behind.join(" "))
        };
        let (times, (parts, behind)) = tokio::join!(join_all((0..CLIENTS).map(client)), watch);
        let times = times.concat();
        let rate = times.len() as f64 / started.elapsed().as_secs_f64();
        report(&format!("{rate:.0} writes a second for {length:?}"), times);
        println!("active parts: {parts}\nunstored writes: {behind}");
        print_load();
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let mut rng = Rng::with_seed(1);
    let mut word = |len| String::from_iter((0..len).map(|_| rng.lowercase())) + " ";
    let words = Vec::from_iter((0..5000).map(|n| word(2 + n % 8)));
    let engine = Engine::own().await;
    let mut bench = Bench {
        server: Setup::external(engine.new_database()).start().await,
        threads: size("STATE_THREADS", 10_000),
        runs: size("STATE_RUNS", 100_000),
        prose: (0..2_000_000)
            .map(|_| words[rng.usize(..words.len())].as_str())
            .collect(),
    };
    bench.fill().await;
    bench.restart().await;
    print_load();
    bench.latencies().await;
    print_load();
    let length = Duration::from_secs(size("STATE_SECONDS", 300) as u64);
    bench
        .write_for(
            length,
            Duration::from_secs_f64(CLIENTS as f64 / OFFERED_PER_SECOND),
        )
        .await;
    bench.write_for(BURST, Duration::ZERO).await;
}
