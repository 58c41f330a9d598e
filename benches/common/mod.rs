//! What the benchmarks share.

#![allow(dead_code, reason = "each benchmark uses different parts")]

pub mod conversations;
#[path = "../../tests/it/harness/mod.rs"]
pub mod harness;
pub mod logs;
pub mod measure;
pub mod metrics;
pub mod outbox;
pub mod peers;
pub mod prose;
pub mod send;
pub mod workload;

/// Makes `database` with the Collector's tables.
pub async fn create_collector_tables(database: &url::Url) {
    let mut outside = database.clone();
    outside.set_path("system");
    let create = format!("CREATE DATABASE {}", &database.path()[1..]);
    harness::Engine::sql(&outside, &create).await.unwrap();
    for statement in include_str!("collector.sql").split_terminator(";\n") {
        harness::Engine::sql(database, statement).await.unwrap();
    }
}
