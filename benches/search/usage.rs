//! Usage through the API and in SQL, against statistics over the same range.

use std::ops::Range;
use std::time::Instant;

use serde_json::Value;
use url::Url;

use crate::common::harness::{Server, Setup};
use crate::common::measure::{number, percentile};

const ROUNDS: u64 = 7;
/// The API's queries of usage fail if they need more.
const MEMORY: &str = "200 MB";

/// A name, our parameters, and the same in SQL.
const QUESTIONS: [(&str, &str, &str); 4] = [
    ("by model", "groupBy=model", "GROUP BY model"),
    (
        "by model and hour",
        "groupBy=model,time",
        "GROUP BY model, toStartOfHour(start_time)",
    ),
    (
        "by conversation",
        "groupBy=thread&perPage=100",
        "GROUP BY thread_id ORDER BY 1 DESC LIMIT 100",
    ),
    ("of no model", "model=nothing", "AND model = 'nothing'"),
];

/// `unlimited` answers the statistics, which need more memory.
pub async fn measure(unlimited: &Server, database: &Url, seconds: Range<u64>) {
    let setup = Setup::external(database.clone()).set("query_memory", MEMORY);
    let server = setup.start().await;
    let calls = number(database, "SELECT count() FROM model_usage").await;
    println!("\n{calls} model calls; medians of {ROUNDS} in ms\n");
    println!("| Usage | `/usage` | SQL | `/stats` | `/usage` over `/stats` | SQL's peak MB |");
    println!("|---|---|---|---|---|---|");
    for (name, parameters, rest) in QUESTIONS {
        let (mut times, mut peak) = ([Vec::new(), Vec::new(), Vec::new()], 0);
        for round in 0..ROUNDS {
            let (from, to) = (seconds.start + round, seconds.end);
            let sql = format!(
                "SELECT sum(input_tokens + output_tokens), sum(cost) FROM model_usage
                 WHERE start_time >= {from} AND start_time < {to} {rest}"
            );
            let started = Instant::now();
            server
                .json(&format!("/api/v1/usage?from={from}&to={to}&{parameters}"))
                .await;
            times[0].push(started.elapsed());
            let started = Instant::now();
            peak = peak.max(memory_of(&server, database, sql).await);
            times[1].push(started.elapsed());
            let started = Instant::now();
            unlimited
                .json(&format!(
                    "/api/v1/stats?from={from}&to={to}&approximate=false"
                ))
                .await;
            times[2].push(started.elapsed());
        }
        let [api, sql, stats] = times.map(|mut times| percentile(&mut times, 0.5));
        let (ratio, peak) = (api / stats, peak as f64 / 1e6);
        println!("| {name} | {api:.0} | {sql:.0} | {stats:.0} | {ratio:.2} | {peak:.0} |");
    }
}

/// Runs the query, and returns its peak memory in bytes, as ClickHouse reports it.
async fn memory_of(server: &Server, database: &Url, sql: String) -> u64 {
    let settings = [
        ("database", &database.path()[1..]),
        ("wait_end_of_query", "1"),
    ];
    let request = server.http.post(database.join("/").unwrap());
    let answer = request.query(&settings).body(sql).send().await.unwrap();
    let answer = answer.error_for_status().unwrap();
    let summary = answer.headers()["x-clickhouse-summary"].as_bytes();
    let summary: Value = serde_json::from_slice(summary).unwrap();
    summary["memory_usage"].as_str().unwrap().parse().unwrap()
}
