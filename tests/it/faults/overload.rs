//! Ten times more load than the server can take.

use std::collections::BTreeSet;
use std::fs;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use prost::Message;
use reqwest::RequestBuilder;
use serde_json::json;

use super::proxy::{Fault, Proxy};
use crate::harness::otlp::{PROTOBUF, Span, export, span, text};
use crate::harness::{Server, Setup};

const REQUEST_BYTES: usize = 100_000;
const SENDERS: usize = 16;
/// Each round offers 60 MB of spans and as much state.
const REQUESTS_PER_ROUND: u64 = 1200;
/// A server that kept even a fifth of what it refuses would grow by more.
const MOST_GROWTH_BYTES: u64 = 30 << 20;

fn peak_memory(server: &Server) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", server.process.pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kib = line.unwrap().trim().trim_end_matches(" kB");
    kib.parse::<u64>().unwrap() << 10
}

/// Even numbers are traces, and odd ones threads.
fn write(server: &Server, number: u64) -> RequestBuilder {
    let filler = "x".repeat(REQUEST_BYTES);
    if number % 2 == 1 {
        let put = server.call(&format!("PUT /threads/{number}"), &json!(null));
        let thread = format!(r#"{{"resourceId": "r", "metadata": {{"filler": "{filler}"}}}}"#);
        return put.header("prefer", "return=minimal").body(thread);
    }
    let spans = export([Span {
        name: number.to_string(),
        attributes: vec![text("filler", filler)],
        ..span(number.into(), 1)
    }]);
    server.otlp_post(PROTOBUF).body(spans.encode_to_vec())
}

/// Sends each write once, as fast as it can, and returns those that were acknowledged.
async fn flood(server: &Server, round: u64) -> Vec<u64> {
    let next = AtomicU64::new(round * REQUESTS_PER_ROUND + 1);
    let sender = async |_| {
        let mut acknowledged = Vec::new();
        loop {
            let number = next.fetch_add(1, SeqCst);
            if number > (round + 1) * REQUESTS_PER_ROUND {
                return acknowledged;
            }
            let response = write(server, number).send().await.unwrap();
            match response.status().as_u16() {
                200 | 204 => acknowledged.push(number),
                503 => assert!(response.headers().contains_key("retry-after")),
                status => panic!("{status}: {:?}", response.text().await),
            }
        }
    };
    join_all((0..SENDERS).map(sender)).await.concat()
}

#[tokio::test]
async fn ten_times_too_much_is_refused_with_memory_flat_and_the_rest_is_stored() {
    let proxy = Proxy::start().await;
    let setup = Setup::external(proxy.url.clone())
        .set("journal_budget", "1 MiB")
        .set("state_journal_budget", "1 MiB")
        .set("state_cache_size", "4 MiB");
    let server = setup.start().await;
    let mut acknowledged = BTreeSet::new();
    let mut peaks = Vec::new();
    for round in 0..3 {
        // ClickHouse takes one journal's worth a round, however fast this machine is.
        proxy.set(Fault::Frozen);
        let taken = flood(&server, round).await;
        assert_eq!(server.get("/readyz").await.status(), 503);
        assert_eq!(server.get("/healthz").await.status(), 200);
        assert!((2..REQUESTS_PER_ROUND / 10).contains(&(taken.len() as u64)));
        acknowledged.extend(taken);
        proxy.set(Fault::Slow(Duration::from_millis(50)));
        server.spans_stored().await;
        server.state_stored().await;
        peaks.push(peak_memory(&server));
    }
    assert!(peaks[2] - peaks[0] < MOST_GROWTH_BYTES, "{peaks:?}");
    let stored = server
        .sql("SELECT name FROM spans UNION ALL SELECT id FROM threads")
        .await;
    let mut stored = Vec::from_iter(stored.lines().map(|number| number.parse::<u64>().unwrap()));
    stored.sort_unstable();
    assert_eq!(stored, Vec::from_iter(acknowledged));
}
