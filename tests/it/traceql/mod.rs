//! TraceQL, the orders of a search, and the spans that it matched.

mod against_naive;
mod examples;
mod limits;
mod naive;
mod random_queries;
mod random_traces;
mod reach;
mod series;

use serde_json::Value;

use crate::harness::Server;

fn encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// The numbers of the traces on the first page.
async fn found(server: &Server, parameters: &str) -> Vec<u128> {
    let page = server.json(&format!("/api/v1/traces?{parameters}")).await;
    numbers(page["traces"].as_array().unwrap())
}

fn numbers(traces: &[Value]) -> Vec<u128> {
    let number = |trace: &Value| u128::from_str_radix(trace["traceId"].as_str().unwrap(), 16);
    traces.iter().map(|trace| number(trace).unwrap()).collect()
}

fn query(text: &str) -> String {
    format!("query={}", encoded(text))
}
