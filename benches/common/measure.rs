//! What a process has used, from `/proc`, and waiting for ClickHouse to come to rest.

use std::fs;
use std::time::{Duration, Instant, SystemTime};

use url::Url;

use super::harness::Engine;

const TICKS_PER_SECOND: f64 = 100.0;
/// ClickHouse looks for the next merge as soon as an insert or a merge ends.
const QUIET: Duration = Duration::from_millis(1500);
const SUMMARIES: Duration = Duration::from_secs(900);

/// Long enough ago that spanhouse expects no more spans, and summarises them soon.
pub fn an_hour_ago() -> u64 {
    now_nanos() - 3600 * 1_000_000_000
}

pub fn now_nanos() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64
}

pub fn cpu_seconds(pid: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let user_and_system = stat
        .rsplit_once(") ")
        .unwrap()
        .1
        .split(' ')
        .skip(11)
        .take(2);
    user_and_system
        .map(|ticks| ticks.parse::<f64>().unwrap())
        .sum::<f64>()
        / TICKS_PER_SECOND
}

pub fn peak_megabytes(pid: u32) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap();
    peak.trim().trim_end_matches(" kB").parse::<f64>().unwrap() * 1024.0 / 1e6
}

pub fn load_average() -> String {
    fs::read_to_string("/proc/loadavg")
        .unwrap()
        .split(' ')
        .next()
        .unwrap()
        .to_owned()
}

pub async fn number(database: &Url, query: &str) -> f64 {
    Engine::sql(database, query).await.unwrap().parse().unwrap()
}

pub async fn wait_for_merges(database: &Url) {
    let mut busy_at = Instant::now();
    while busy_at.elapsed() < QUIET {
        tokio::time::sleep(Duration::from_millis(400)).await;
        if number(database, "SELECT count() FROM system.merges").await > 0.0 {
            busy_at = Instant::now();
        }
    }
}

/// Of a spanhouse that has stored this many spans. An older binary makes none.
pub async fn wait_for_summaries(database: &Url, spans: u64) {
    if number(database, "EXISTS bucket_summaries").await == 0.0 {
        return;
    }
    let (summarised, started) = (
        "SELECT sum(span_count) FROM bucket_summaries FINAL",
        Instant::now(),
    );
    while number(database, summarised).await != spans as f64 {
        assert!(started.elapsed() < SUMMARIES, "some spans got no summary");
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

pub async fn disk_bytes(database: &Url) -> f64 {
    let query =
        "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = currentDatabase()";
    number(database, query).await
}

/// In milliseconds.
pub fn percentile(times: &mut [Duration], share: f64) -> f64 {
    times.sort();
    times[((times.len() - 1) as f64 * share).round() as usize].as_secs_f64() * 1e3
}
