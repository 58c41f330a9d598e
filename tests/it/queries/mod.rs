//! Search, statistics, usage, the SQL views and Jaeger's API.

mod against_model;
mod dependencies;
mod jaeger;
mod large_traces;
mod long_lists;
mod mastra_search;
mod model;
mod parameters;
mod search;
mod sql;
mod summaries;
mod tables;

use serde_json::Value;

use crate::harness::Server;

/// Every page of a search.
pub async fn search_all(server: &Server, query: &str, limit: usize) -> Vec<Value> {
    let (mut traces, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = server
            .json(&format!(
                "/api/v1/traces?{query}&limit={limit}&cursor={cursor}"
            ))
            .await;
        let found = page["traces"].as_array().unwrap();
        traces.extend(found.iter().cloned());
        let Some(next) = page["nextCursor"].as_str() else {
            return traces;
        };
        assert_eq!(found.len(), limit, "only the last page may be short");
        cursor = next.to_owned();
    }
}
