//! TraceQL: simple queries against the same search parameters, and work on trees against SQL on the
//! Collector's schema.

use std::time::Instant;

use url::Url;

use super::common::harness::Server;
use super::common::measure::percentile;
use super::{END_SECOND, PAGE, PERIOD, ROUNDS, SEARCHES, compare, summaries};

/// For each of [`SEARCHES`].
const SIMPLE: [&str; 7] = [
    r#"{ resource.service.name = "payment" }"#,
    "{ status = error }",
    r#"{ resource.service.name = "payment" && status = error }"#,
    "{ .http.response.status_code = 404 }",
    r#"{ .app.customer.id = "customer-4242" }"#,
    r#"{ resource.service.name = "payment" && status = error && duration >= 400ms }"#,
    r#"{ resource.service.name = "nobody" }"#,
];

/// A name, a query, and the Collector's condition, in which `NEAR` stands for the range and a minute around it.
const OF_TREES: [(&str, &str, &str); 4] = [
    (
        "child",
        r#"{ resource.service.name = "payment" } > { span.db.system.name = "postgresql" }"#,
        "SpanAttributes['db.system.name'] = 'postgresql' AND (TraceId, ParentSpanId) IN (
            SELECT TraceId, SpanId FROM otel_traces WHERE ServiceName = 'payment' AND NEAR)",
    ),
    (
        "few: child",
        r#"{ span.app.customer.id = "customer-4242" } > {}"#,
        "(TraceId, ParentSpanId) IN (SELECT TraceId, SpanId FROM otel_traces
            WHERE SpanAttributes['app.customer.id'] = 'customer-4242' AND NEAR)",
    ),
    (
        // Below a root, so that SQL needs no recursion.
        "descendant",
        "{ nestedSetParent < 0 && duration > 400ms } >> { status = error }",
        "StatusCode = 'Error' AND ParentSpanId != '' AND TraceId IN (
            SELECT TraceId FROM otel_traces WHERE ParentSpanId = '' AND Duration > 400000000 AND NEAR)",
    ),
    (
        "count",
        r#"{ span.db.system.name = "postgresql" } | count() > 8"#,
        "SpanAttributes['db.system.name'] = 'postgresql' AND TraceId IN (
            SELECT TraceId FROM otel_traces WHERE SpanAttributes['db.system.name'] = 'postgresql' AND NEAR
            GROUP BY TraceId HAVING count() > 8)",
    ),
];

fn parameter(query: &str) -> String {
    url::form_urlencoded::Serializer::new(String::new())
        .append_pair("query", query)
        .finish()
}

/// Each round has its own range, so that no cache has the answer.
fn ranges(seconds: u64, end: u64) -> impl Iterator<Item = (u64, u64)> {
    let ends = (0..ROUNDS as u64).map(move |round| end - 7 - round * 61);
    ends.map(move |to| (to - seconds, to))
}

pub async fn measure(server: &Server, theirs: &Url) {
    println!(
        "\n| Query | Range | Traces | TraceQL | Collector's schema | Ratio |\n|---|---|---|---|---|---|"
    );
    for (name, query, condition) in OF_TREES {
        // The last traces lack the spans of requests that never filled, so their trees are broken.
        let pairs = ranges(3600, END_SECOND - PERIOD.as_secs() / 2).map(|(from, to)| {
            let near = format!("Timestamp >= {from} - 60 AND Timestamp < {to} + 60");
            let matching = format!(
                "{} AND Timestamp >= {from} AND Timestamp < {to}",
                condition.replace("NEAR", &near)
            );
            (
                format!("?{}&from={from}&to={to}&limit={PAGE}", parameter(query)),
                summaries(&matching, from, to),
            )
        });
        compare(server, theirs, &format!("{name} | 1 h"), pairs).await;
    }

    println!("\n| Query | Range | TraceQL | Parameters | Ratio |\n|---|---|---|---|---|");
    for ((name, filter, _), query) in SEARCHES.into_iter().zip(SIMPLE) {
        for (range, seconds) in [("15 min", 900), ("10 h", PERIOD.as_secs())] {
            let (filters, mut times) = (
                [parameter(query), filter.to_owned()],
                [Vec::new(), Vec::new()],
            );
            for (round, (from, to)) in ranges(seconds, END_SECOND).enumerate() {
                let mut counts = [0, 0];
                // They share ClickHouse's cache of conditions, so each goes first in turn.
                for side in [round % 2, 1 - round % 2] {
                    let path = format!(
                        "/api/v1/traces?{}&from={from}&to={to}&limit={PAGE}",
                        filters[side]
                    );
                    let started = Instant::now();
                    let answer = server.json(&path).await;
                    times[side].push(started.elapsed());
                    counts[side] = answer["traces"].as_array().unwrap().len();
                }
                assert_eq!(counts[0], counts[1], "{query}");
            }
            let [ours, released] = times.map(|mut times| percentile(&mut times, 0.5));
            println!(
                "| {name} | {range} | {ours:.1} | {released:.1} | {:.2} |",
                ours / released
            );
        }
    }
}
