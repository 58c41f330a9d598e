//! One project's retention: a round every ten minutes, and one whenever its settings change.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::watch;

use super::rescue::Rescue;
use super::tables::Traced;
use crate::clickhouse::ClickHouse;
use crate::config::settings::Settings;
use crate::ingest::Signal;
use crate::ingest::retention::{self, Expired};
use crate::signals::logs::LogSignal;
use crate::signals::metrics::MetricSignal;
use crate::signals::spans::{SpanReader, SpanSignal};

const INTERVAL: Duration = Duration::from_secs(600);

struct Expiry {
    name: &'static str,
    tables: &'static [&'static str],
    days: u32,
    /// `None` if no rule keeps this signal.
    traced: Option<Traced>,
}

impl Expiry {
    fn of<S: Signal>(settings: &Settings, traced: Option<Traced>) -> Self {
        Self {
            name: S::NAME,
            tables: S::EXPIRING_TABLES,
            days: S::retention_days(settings),
            traced,
        }
    }
}

/// Whether [`enforce`] must hear of the change.
pub fn differs(old: &Settings, new: &Settings) -> bool {
    let days = |it: &Settings| {
        [
            it.span_retention_days,
            it.log_retention_days,
            it.metric_retention_days,
        ]
    };
    days(old) != days(new) || old.keep != new.keep
}

/// Runs until dropped. `reader` must have the scores, which rules may test.
pub async fn enforce(
    clickhouse: ClickHouse,
    reader: SpanReader,
    mut changes: watch::Receiver<Arc<Settings>>,
) {
    loop {
        let settings = changes.borrow_and_update().clone();
        // Logs come first, since they are judged by spans.
        let mut all = vec![
            Expiry::of::<LogSignal>(&settings, Some(Traced::Logs)),
            Expiry::of::<SpanSignal>(&settings, Some(Traced::Spans)),
            Expiry::of::<MetricSignal>(&settings, None),
        ];
        all.retain(|expiry| expiry.days > 0);
        let round = Round {
            clickhouse: &clickhouse,
            reader: &reader,
            settings: &settings,
            changes: &changes,
        };
        for expiry in &all {
            report(&clickhouse, expiry.name, round.expire(expiry).await);
        }
        tokio::select! {
            Ok(()) = changes.changed() => {}
            () = tokio::time::sleep(INTERVAL), if !all.is_empty() => {}
            else => std::future::pending().await,
        }
    }
}

fn report(clickhouse: &ClickHouse, signal: &str, is_done: Result<bool>) {
    let count = |name| clickhouse.counter(name).increment(1);
    match is_done {
        Ok(true) => count("spanhouse_retention_runs_total"),
        Ok(false) => {}
        Err(error) => {
            let error = format!("{error:#}");
            tracing::warn!(error, signal, "cannot drop what is past its retention");
            count("spanhouse_retention_errors_total");
        }
    }
}

struct Round<'a> {
    clickhouse: &'a ClickHouse,
    reader: &'a SpanReader,
    settings: &'a Settings,
    changes: &'a watch::Receiver<Arc<Settings>>,
}

impl Round<'_> {
    /// False if it gave way to new settings.
    async fn expire(&self, expiry: &Expiry) -> Result<bool> {
        let (clickhouse, rules) = (self.clickhouse, &self.settings.keep);
        // After a long stop, the journals may hold rows of the very days that are due.
        if expiry.traced.is_some() && rules.iter().any(|rule| rule.days > expiry.days) {
            self.reader.wait_for_writes().await?;
        }
        let today = retention::today(clickhouse).await?;
        let expired = Expired::find(clickhouse, expiry.tables, today, expiry.days).await?;
        for (&day, partitions) in &expired.days {
            if let Some(traced) = expiry.traced {
                let rescue = Rescue {
                    clickhouse,
                    reader: self.reader,
                    traced,
                    day,
                    today,
                };
                let rescued = rescue.run(rules, expiry.days).await;
                rescued.context("the traces that [[keep]] asks for are not yet safe")?;
            }
            if self.is_outdated() {
                return Ok(false);
            }
            retention::drop_all(clickhouse, partitions).await?;
        }
        if self.is_outdated() {
            return Ok(false);
        }
        retention::drop_all(clickhouse, &expired.months).await?;
        Ok(true)
    }

    fn is_outdated(&self) -> bool {
        self.changes.has_changed().unwrap_or(false)
    }
}
