//! Lists of attributes and comparisons over an hour, against SQL on the Collector's schema.

use std::time::Instant;

use url::Url;

use crate::common::harness::{Engine, Server};
use crate::common::measure::percentile;

const ROUNDS: u64 = 7;

/// The plain difference of shares, with no allowance for chance.
const COMPARISON: &str = "
    WITH (SELECT (countIf(StatusCode = 'Error'), countIf(StatusCode != 'Error')) FROM SPANS) AS all
    SELECT arrayJoin(CAST(mapConcat(SpanAttributes, ResourceAttributes), 'Array(Tuple(String, String))')) AS pair,
        countIf(StatusCode = 'Error') / all.1 - countIf(StatusCode != 'Error') / all.2 AS difference
    FROM SPANS GROUP BY pair ORDER BY difference DESC LIMIT 20";

/// A name, our route, what narrows the Collector's `SPANS`, and the query of them.
const QUESTIONS: [(&str, &str, &str, &str); 6] = [
    (
        "keys",
        "attributes?",
        "1",
        "SELECT arrayJoin(arrayConcat(SpanAttributes.keys, ResourceAttributes.keys)) AS key, count()
         FROM SPANS GROUP BY key ORDER BY 2 DESC",
    ),
    (
        "values of a span's key",
        "attributes/http.route/values?",
        "mapContains(SpanAttributes, 'http.route')",
        "SELECT SpanAttributes['http.route'], count() FROM SPANS GROUP BY 1 ORDER BY 2 DESC LIMIT 1000",
    ),
    (
        "values of an id",
        "attributes/app.request.id/values?",
        "mapContains(SpanAttributes, 'app.request.id')",
        "SELECT SpanAttributes['app.request.id'], count() FROM SPANS GROUP BY 1 ORDER BY 2 DESC LIMIT 1000",
    ),
    (
        "values of a resource's key",
        "attributes/service.version/values?",
        "mapContains(ResourceAttributes, 'service.version')",
        "SELECT ResourceAttributes['service.version'], count() FROM SPANS GROUP BY 1 ORDER BY 2 DESC LIMIT 1000",
    ),
    ("failed spans", "compare?", "1", COMPARISON),
    (
        "failed spans of a service",
        "compare?service=payment&",
        "ServiceName = 'payment'",
        COMPARISON,
    ),
];

pub async fn measure(server: &Server, theirs: &Url, end_second: u64) {
    println!("\nOver an hour; medians of {ROUNDS} in ms\n");
    println!("| Question | spanhouse | Collector's schema | Ratio |\n|---|---|---|---|");
    for (name, route, condition, query) in QUESTIONS {
        let mut times = [Vec::new(), Vec::new()];
        for round in 0..ROUNDS {
            let to = end_second - round * 61;
            let from = to - 3600;
            let started = Instant::now();
            server
                .json(&format!("/api/v1/{route}from={from}&to={to}"))
                .await;
            times[0].push(started.elapsed());
            let spans = format!(
                "otel_traces WHERE {condition} AND Timestamp >= {from} AND Timestamp < {to}"
            );
            let started = Instant::now();
            let rows = Engine::sql(theirs, &query.replace("SPANS", &spans)).await;
            times[1].push(started.elapsed());
            assert!(!rows.unwrap().is_empty(), "{name}");
        }
        let [ours, theirs] = times.map(|mut times| percentile(&mut times, 0.5));
        println!(
            "| {name} | {ours:.0} | {theirs:.0} | {:.2} |",
            ours / theirs
        );
    }
}
