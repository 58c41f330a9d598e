//! Reads of every span in a wide range: from summaries, and by a scan.

use std::ops::Range;
use std::time::{Duration, Instant};

use reqwest::Method;

use crate::common::harness::Server;
use crate::common::measure::percentile;

const ROUNDS: u64 = 7;
const SCANS: u64 = 3;
/// So that a range begins and ends within a bucket, whose other spans have to be scanned.
const OFFSET_SECONDS: u64 = 150;

pub async fn measure(server: &Server, seconds: Range<u64>) {
    println!("\nMedians of {ROUNDS}, and of {SCANS} scans, in ms\n");
    println!("| Read | From summaries | By a scan |\n|---|---|---|");
    for path in [
        "/api/v1/stats?",
        "/api/v1/stats?groupBy=service,name&",
        "/api/v1/dependencies?",
        "/services?",
    ] {
        let quick = median(server, path, &seconds, ROUNDS).await;
        let scan = match path.starts_with("/api") {
            true => {
                median(
                    server,
                    &format!("{path}approximate=false&"),
                    &seconds,
                    SCANS,
                )
                .await
            }
            false => String::new(),
        };
        println!("| {path} | {quick} | {scan} |");
    }
    println!();
}

/// Or the status, for a read that is refused as too slow or too large.
async fn median(server: &Server, path: &str, seconds: &Range<u64>, rounds: u64) -> String {
    let mut times = Vec::<Duration>::new();
    for round in 0..rounds {
        let (from, to) = (seconds.start + OFFSET_SECONDS, seconds.end - OFFSET_SECONDS);
        let path = format!("{path}from={}&to={}", from + round, to + round);
        let started = Instant::now();
        let answer = server.request(Method::GET, &path).send().await.unwrap();
        if !answer.status().is_success() {
            return answer.status().to_string();
        }
        answer.bytes().await.unwrap();
        times.push(started.elapsed());
    }
    format!("{:.0}", percentile(&mut times, 0.5))
}
