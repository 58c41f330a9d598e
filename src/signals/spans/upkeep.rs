//! When the work that follows ingest is done: summaries, and the purge of deleted traces.

use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::purge::purge;
use super::summaries::Summariser;
use crate::clickhouse::ClickHouse;

/// Lets more work gather before a round.
const GATHER: Duration = Duration::from_secs(5);
/// For what other servers have left undone.
const POLL: Duration = Duration::from_secs(600);
const RETRY: Duration = Duration::from_secs(30);
/// A purge rewrites whole parts, so it is followed by a rest of this many times its length.
const PURGE_REST: u32 = 10;

#[derive(Default)]
pub struct Upkeep {
    changed: Notify,
    deleted: Notify,
}

impl Upkeep {
    pub fn spans_changed(&self) {
        self.changed.notify_one();
    }

    pub fn traces_deleted(&self) {
        self.changed.notify_one();
        self.deleted.notify_one();
    }

    /// Runs until dropped.
    pub async fn run(&self, clickhouse: &ClickHouse) {
        tokio::join!(self.summarise(clickhouse), self.purge(clickhouse));
    }

    async fn summarise(&self, clickhouse: &ClickHouse) {
        let mut summariser = Summariser::default();
        loop {
            sleep(GATHER).await;
            let wait = summariser
                .catch_up(clickhouse)
                .await
                .unwrap_or_else(|error| {
                    report(clickhouse, "summarise spans", &error);
                    Some(RETRY)
                });
            let wait = wait.unwrap_or(POLL).saturating_sub(GATHER);
            timeout(wait.min(POLL), self.changed.notified()).await.ok();
        }
    }

    async fn purge(&self, clickhouse: &ClickHouse) {
        loop {
            sleep(GATHER).await;
            let started = Instant::now();
            if let Err(error) = purge(clickhouse).await {
                report(clickhouse, "remove deleted traces", &error);
                sleep(RETRY).await;
                continue;
            }
            self.spans_changed();
            sleep(started.elapsed() * PURGE_REST).await;
            timeout(POLL, self.deleted.notified()).await.ok();
        }
    }
}

/// An outage is logged elsewhere.
fn report(clickhouse: &ClickHouse, what: &str, error: &crate::clickhouse::Error) {
    clickhouse
        .counter("spanhouse_upkeep_errors_total")
        .increment(1);
    if clickhouse.has_schema() && error.is_refusal() {
        tracing::warn!(%error, "cannot {what}; trying again");
    }
}
