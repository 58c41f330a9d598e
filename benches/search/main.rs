//! Searches and lookups through the API, against SQL on the Collector's schema in the same
//! ClickHouse. `docs/performance.md` has the method and the figures.

#![allow(
    clippy::unwrap_used,
    reason = "a benchmark that cannot run should stop"
)]

#[path = "../common/mod.rs"]
mod common;
mod explore;
mod traceql;
mod usage;
mod wide;

use std::time::{Duration, Instant};

use clap::Parser;
use url::Url;

use common::harness::otlp::START;
use common::harness::{Engine, Server, Setup};
use common::measure::{self, number, percentile};
use common::send::{Sender, Signal, Transport};
use common::workload::{Kind, Workload};

const PERIOD: Duration = Duration::from_secs(10 * 3600);
const END_SECOND: u64 = START / 1_000_000_000 + PERIOD.as_secs();
const ROUNDS: usize = 15;
const PAGE: usize = 20;

/// A name, our filter, and the same for the Collector's table.
const SEARCHES: [(&str, &str, &str); 7] = [
    ("service", "service=payment", "ServiceName = 'payment'"),
    ("error", "status=error", "StatusCode = 'Error'"),
    (
        "service and error",
        "service=payment&status=error",
        "ServiceName = 'payment' AND StatusCode = 'Error'",
    ),
    (
        "attribute",
        "attr=http.response.status_code=404",
        "SpanAttributes['http.response.status_code'] = '404'",
    ),
    (
        "few: attribute",
        "attr=app.customer.id=customer-4242",
        "SpanAttributes['app.customer.id'] = 'customer-4242'",
    ),
    (
        "few: service, error, slow",
        "service=payment&status=error&minDuration=400ms",
        "ServiceName = 'payment' AND StatusCode = 'Error' AND Duration >= 400000000",
    ),
    ("none: service", "service=nobody", "ServiceName = 'nobody'"),
];

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 10_000_000)]
    spans: u64,
    /// A database to fill, or to use again if an earlier run filled it [default: a new ClickHouse]
    #[arg(long)]
    clickhouse_url: Option<Url>,
    /// Measure only the wide reads, which need no copy in the Collector's schema
    #[arg(long)]
    wide_only: bool,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let options = Options::parse();
    let mut engine = None;
    let ours = match options.clickhouse_url {
        Some(url) => url,
        None => engine.insert(Engine::own().await).new_database(),
    };
    let mut theirs = ours.clone();
    theirs.set_path(&format!("{}_collector", ours.path()));
    let server = Setup::external(ours.clone()).start().await;
    let is_new = number(&ours, "SELECT count() FROM span_rows").await == 0.0;
    if is_new {
        fill(&server, options.spans).await;
    }
    let spans = number(&ours, "SELECT count() FROM span_rows").await;
    measure::wait_for_summaries(&ours, spans as u64).await;
    if is_new && !options.wide_only {
        copy(&ours, &theirs).await;
    }
    measure::wait_for_merges(&ours).await;
    wide::measure(&server, END_SECOND - PERIOD.as_secs()..END_SECOND).await;
    if options.wide_only {
        return;
    }
    assert_eq!(
        number(&theirs, "SELECT count() FROM otel_traces").await,
        spans
    );

    println!(
        "{spans} spans; medians of {ROUNDS} in ms; load average {}\n",
        measure::load_average()
    );
    println!(
        "| Query | Range | Traces | spanhouse | Collector's schema | Ratio |\n|---|---|---|---|---|---|"
    );
    for (name, filter, condition) in SEARCHES {
        for (range, seconds) in [("15 min", 900), ("10 h", PERIOD.as_secs())] {
            // Each round has its own range, so that no cache has the answer.
            let ends = (0..ROUNDS as u64).map(|round| END_SECOND - round * 61);
            let pairs = ends.map(|to| {
                let from = to - seconds;
                let matching = format!("{condition} AND Timestamp >= {from} AND Timestamp < {to}");
                (
                    format!("?{filter}&from={from}&to={to}&limit={PAGE}"),
                    summaries(&matching, from, to),
                )
            });
            compare(&server, &theirs, &format!("{name} | {range}"), pairs).await;
        }
    }
    let sample =
        format!("SELECT trace_id FROM trace_index ORDER BY cityHash64(trace_id) LIMIT {ROUNDS}");
    let ids = server.sql(&sample).await;
    let pairs = ids.lines().map(|id| {
        (
            format!("/{id}"),
            format!("SELECT * FROM otel_traces WHERE TraceId = '{id}'"),
        )
    });
    compare(&server, &theirs, "by id | all", pairs).await;
    explore::measure(&server, &theirs, END_SECOND).await;
    usage::measure(&server, &ours, END_SECOND - PERIOD.as_secs()..END_SECOND).await;
    traceql::measure(&server, &theirs).await;
}

async fn fill(server: &Server, spans: u64) {
    let workload = Workload::new(Kind::Services, 1, spans, PERIOD, END_SECOND * 1_000_000_000);
    let sender = Sender {
        signal: Signal::Spans,
        transport: Transport::Protobuf,
        address: server.endpoint("otlpGrpc").to_owned(),
        connections: 4,
        pace: Duration::ZERO,
    };
    sender
        .send(workload.map(|export| Transport::Protobuf.body(&export)))
        .await;
    server.spans_stored().await;
}

async fn copy(ours: &Url, theirs: &Url) {
    common::create_collector_tables(theirs).await;
    // A small workload runs on past its end, until its last request is full.
    let last = number(ours, "SELECT toUInt32(max(start_time)) FROM span_rows").await as u64;
    for from in (END_SECOND - PERIOD.as_secs()..=last).step_by(900) {
        let (source, to) = (&ours.path()[1..], from + 900);
        let copy = format!(
            "INSERT INTO otel_traces SELECT * FROM {source}.otel_traces WHERE Timestamp >= {from} AND Timestamp < {to}"
        );
        Engine::sql(theirs, &copy).await.unwrap();
    }
}

/// The newest matching traces, each summarised with every span once. It is spared the spans more
/// than a minute outside the range, and the rule against counting tokens twice.
fn summaries(matching: &str, from: u64, to: u64) -> String {
    format!(
        "WITH (SELECT groupArray(TraceId) FROM (SELECT TraceId FROM otel_traces WHERE {matching}
                GROUP BY TraceId ORDER BY min(Timestamp) DESC LIMIT {PAGE})) AS ids
         SELECT TraceId, argMin((SpanName, ServiceName), (ParentSpanId != '', Timestamp)), min(Timestamp) AS start,
            max(toUnixTimestamp64Nano(Timestamp) + Duration), count(), countIf(StatusCode = 'Error'), sum(input), sum(output)
         FROM (SELECT TraceId, SpanId, ParentSpanId, SpanName, ServiceName, Timestamp, Duration, StatusCode,
                toUInt64OrZero(SpanAttributes['gen_ai.usage.input_tokens']) AS input,
                toUInt64OrZero(SpanAttributes['gen_ai.usage.output_tokens']) AS output
            FROM otel_traces WHERE has(ids, TraceId) AND Timestamp >= {from} - 60 AND Timestamp < {to} + 60
            LIMIT 1 BY TraceId, SpanId)
         GROUP BY TraceId ORDER BY start DESC"
    )
}

/// Takes turns, so that noise falls on both alike. `pairs` holds a path under `/traces`, and SQL.
async fn compare(
    server: &Server,
    theirs: &Url,
    label: &str,
    pairs: impl Iterator<Item = (String, String)>,
) {
    let (mut our_times, mut their_times, mut found) = (Vec::new(), Vec::new(), 0);
    let mut root = theirs.clone();
    root.set_path("");
    root.query_pairs_mut()
        .append_pair("database", &theirs.path()[1..]);
    for (path, sql) in pairs {
        let started = Instant::now();
        let answer = server.json(&format!("/api/v1/traces{path}")).await;
        our_times.push(started.elapsed());
        let started = Instant::now();
        let rows = server
            .http
            .post(root.clone())
            .body(sql)
            .send()
            .await
            .unwrap();
        let rows = rows.error_for_status().unwrap().text().await.unwrap();
        their_times.push(started.elapsed());
        let listed = answer["traces"]
            .as_array()
            .or(answer["spans"].as_array())
            .unwrap();
        assert_eq!(listed.len(), rows.lines().count(), "{path}");
        found = answer["traces"].as_array().map_or(1, Vec::len);
    }
    let [ours, theirs] = [our_times, their_times].map(|mut times| percentile(&mut times, 0.5));
    println!(
        "| {label} | {found} | {ours:.1} | {theirs:.1} | {:.2} |",
        ours / theirs
    );
}
