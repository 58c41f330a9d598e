//! The write side of metrics: what the shared pipeline needs to know of them.

use super::{block, screen};
use crate::clickhouse::{self, ClickHouse, Insert};
use crate::config::settings::Settings;
use crate::ingest::{Entry, GrowthLimit, Outgrown, Piece, Signal};
use crate::signals::attributes::redact::Redactor;
use crate::support::work::sized_work;
use crate::wire::metrics::Metrics;
use crate::wire::{Protocol, Request};

pub struct MetricSignal {
    redactor: Redactor,
    limit: GrowthLimit,
}

impl MetricSignal {
    pub fn new(settings: &Settings) -> Self {
        Self {
            redactor: Redactor::new(settings),
            limit: GrowthLimit::new(settings),
        }
    }
}

impl Signal for MetricSignal {
    type Protocol = Metrics;
    type Rows = Option<Insert>;

    const NAME: &'static str = "metrics";
    const DEAD_LETTER_DIR: &'static str = "set-aside-metrics";
    const EXPIRING_TABLES: &'static [&'static str] = &["metric_rows"];
    const ITEMS_HAVE_TRACES: bool = false;

    fn retention_days(settings: &Settings) -> u32 {
        settings.metric_retention_days
    }

    fn reconfigure(&self, settings: &Settings) {
        self.redactor.reconfigure(settings);
    }

    fn screen(&self, mut request: Request) -> Result<Request, Outgrown> {
        let Self { redactor, limit } = self;
        request.bytes = redactor.apply(Metrics::REQUEST, &request.bytes, *limit)?;
        sized_work(request.bytes.len(), || {
            screen::reject_faulty(&mut request, limit.bytes());
        });
        Ok(request)
    }

    fn encode(
        &self,
        entries: Vec<Entry>,
        token: String,
        piece_bytes: usize,
    ) -> anyhow::Result<Piece<Self::Rows>> {
        block::encode(entries, token, piece_bytes)
    }

    async fn insert(
        &self,
        clickhouse: &ClickHouse,
        rows: Self::Rows,
    ) -> Result<(), clickhouse::Error> {
        match rows {
            Some(insert) => clickhouse.insert(&insert).await,
            None => Ok(()),
        }
    }
}
