//! The write side of spans: what the shared pipeline needs to know of them.

use std::sync::Arc;

use super::block::{self, Encoded};
use super::calls::{self, Recount, Settler};
use super::entry::SpanEntry;
use super::ids::TraceId;
use super::older_keys;
use crate::clickhouse::{self, ClickHouse};
use crate::config::settings::Settings;
use crate::genai::Prices;
use crate::ingest::{Entry, Error, Outgrown, Piece, Pipeline, Signal};
use crate::signals::attributes::key_table::KeyTable;
use crate::signals::attributes::screen::Screen;
use crate::support::backoff::Backoff;
use crate::support::clock;
use crate::wire::{Request, Traces};

/// No trace has this id. Waiting for it in the backlog waits for every deletion, and not for spans.
pub const ANY_DELETED_TRACE: [u8; 16] = [0; 16];

pub type SpanPipeline = Pipeline<SpanSignal>;

pub struct SpanSignal {
    screen: Screen,
    resource_keys: KeyTable,
    nested_keys: KeyTable,
    settler: Settler,
}

impl SpanSignal {
    pub fn new(settings: &Settings) -> Self {
        Self {
            screen: Screen::new(settings),
            resource_keys: KeyTable::new("resource_keys"),
            nested_keys: KeyTable::new("nested_keys"),
            settler: Settler::default(),
        }
    }
}

impl Signal for SpanSignal {
    type Protocol = Traces;
    type Rows = Encoded;

    const NAME: &'static str = "spans";
    const DEAD_LETTER_DIR: &'static str = "set-aside";
    /// The index goes last, so that every span that is left can be found.
    const EXPIRING_TABLES: &'static [&'static str] =
        &["model_call_rows", "span_rows", "trace_marks", "trace_index"];

    fn retention_days(settings: &Settings) -> u32 {
        settings.span_retention_days
    }

    fn screen(&self, request: Request) -> Result<Request, Outgrown> {
        self.screen.apply::<Traces>(request)
    }

    fn encode(
        entries: Vec<Entry>,
        token: String,
        piece_bytes: usize,
    ) -> anyhow::Result<Piece<Encoded>> {
        block::encode(entries, token, piece_bytes)
    }

    async fn insert(
        &self,
        clickhouse: &ClickHouse,
        rows: Encoded,
    ) -> Result<(), clickhouse::Error> {
        self.resource_keys
            .store(clickhouse, rows.resource_keys)
            .await?;
        self.nested_keys.store(clickhouse, rows.nested_keys).await?;
        for insert in &rows.inserts {
            clickhouse.insert(insert).await?;
        }
        drop(rows.inserts);
        self.settler.settle(clickhouse, rows.seen).await
    }
}

impl SpanPipeline {
    /// Gives SQL users the prices, and then does every recount that is due. Runs until dropped.
    pub async fn maintain_usage(self: Arc<Self>, prices: Prices, recount: Arc<Recount>) {
        let (clickhouse, mut backoff) = (self.clickhouse(), Backoff::default());
        while let Err(error) = calls::publish_prices(clickhouse, &prices).await {
            recount.fail(&error.into());
            backoff.wait().await;
        }
        recount
            .run(clickhouse, &self.signal().settler, self.upkeep())
            .await;
    }

    /// Ends once `nested_keys` covers every stored span.
    pub async fn note_older_keys(self: Arc<Self>) {
        let mut backoff = Backoff::default();
        while let Err(error) = older_keys::note(self.clickhouse(), &self.signal().nested_keys).await
        {
            tracing::debug!(%error, "the keys of older spans are not yet noted");
            backoff.wait().await;
        }
    }

    /// Writes a tombstone, which hides the trace for good, with its logs and whatever arrives later.
    pub async fn delete_trace(&self, trace_id: TraceId) -> Result<(), Error> {
        let entry = SpanEntry::Delete(trace_id).received_at(clock::now_micros());
        self.write(entry, &[trace_id.0, ANY_DELETED_TRACE]).await
    }
}
