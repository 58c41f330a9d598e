//! Runs the built binary, for the tests and the benchmarks.

#![allow(
    dead_code,
    unused_imports,
    reason = "the tests and each benchmark use different parts"
)]

mod engine;
mod leftovers;
pub mod logs;
pub mod metrics;
pub mod otlp;
mod process;
mod server;
mod shards;
pub mod wheels;

use std::time::{Duration, Instant};

pub use engine::{Engine, login_url};
pub use leftovers::detach_afterwards;
pub use process::{Process, command, is_running, kill, run, scratch_dir};
pub use server::{Server, Setup};
pub use shards::{Shards, spare_port};

/// Only reached when something is broken, or on the first fetch of the library.
const PATIENCE: Duration = Duration::from_secs(180);

/// Polls until `probe` gives something.
pub async fn until<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Polls until `holds` says so.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    until(what, async || holds().await.then_some(())).await;
}

pub fn http_client() -> reqwest::Client {
    let builder = spanhouse::internal::http_client(&"http://127.0.0.1".parse().unwrap());
    builder.timeout(PATIENCE).build().unwrap()
}
