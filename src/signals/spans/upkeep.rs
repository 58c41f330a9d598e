//! When the work that follows ingest is done: summaries, and the purge of deleted traces.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, Notify};
use tokio::time::{sleep, timeout};

use super::ids::TraceId;
use super::purge::{is_due, purge};
use super::query::removal;
use super::summaries::Summariser;
use crate::clickhouse::{ClickHouse, Error};
use crate::ingest::Forgotten;

/// Lets more work gather before a round.
const GATHER: Duration = Duration::from_secs(5);
/// For what other servers have left undone.
const POLL: Duration = Duration::from_secs(600);
const RETRY: Duration = Duration::from_secs(30);
/// A purge rewrites whole parts, so it is followed by a rest of this many times its length.
const PURGE_REST: u32 = 10;
/// How much older than the newest one another server's tombstone may be when it is stored.
const LATE_SECONDS: u32 = 600;

#[derive(Default)]
pub struct Upkeep {
    changed: Notify,
    deleted: Notify,
    pub forgotten: Arc<Forgotten>,
    summarising: Mutex<()>,
    purging: Mutex<()>,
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
            let turn = self.summarising.lock().await;
            let wait = summariser
                .catch_up(clickhouse)
                .await
                .unwrap_or_else(|error| {
                    report(clickhouse, "summarise spans", &error);
                    Some(RETRY)
                });
            drop(turn);
            let wait = wait.unwrap_or(POLL).saturating_sub(GATHER);
            timeout(wait.min(POLL), self.changed.notified()).await.ok();
        }
    }

    pub async fn purge_now(&self, clickhouse: &ClickHouse) -> Result<(), Error> {
        let _turn = self.purging.lock().await;
        purge(clickhouse, &self.summarising).await?;
        self.spans_changed();
        Ok(())
    }

    /// Learns of the deletions of earlier processes and other servers. `newest` is a Unix second.
    async fn read_tombstones(
        &self,
        clickhouse: &ClickHouse,
        newest: &mut u32,
    ) -> Result<(), Error> {
        let query = removal::tombstones_since(newest.saturating_sub(LATE_SECONDS), Forgotten::MOST);
        let query = clickhouse.select_for_insert(query);
        for (trace_id, second) in clickhouse.fetch::<(String, u32)>(query).await? {
            if let Ok(TraceId(trace_id)) = trace_id.parse() {
                self.forgotten.add(trace_id);
            }
            *newest = second;
        }
        Ok(())
    }

    async fn purge_if_due(&self, clickhouse: &ClickHouse, newest: &mut u32) -> Result<(), Error> {
        self.read_tombstones(clickhouse, newest).await?;
        match is_due(clickhouse).await? {
            true => self.purge_now(clickhouse).await,
            false => Ok(()),
        }
    }

    async fn purge(&self, clickhouse: &ClickHouse) {
        let mut newest = 0;
        // The first round tries again, and reports.
        self.read_tombstones(clickhouse, &mut newest).await.ok();
        loop {
            sleep(GATHER).await;
            let started = Instant::now();
            if let Err(error) = self.purge_if_due(clickhouse, &mut newest).await {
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
fn report(clickhouse: &ClickHouse, what: &str, error: &Error) {
    clickhouse
        .counter("spanhouse_upkeep_errors_total")
        .increment(1);
    if clickhouse.has_schema() && error.is_refusal() {
        tracing::warn!(%error, "cannot {what}; trying again");
    }
}
