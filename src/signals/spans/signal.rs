//! The write side of spans: what the shared pipeline needs to know of them.

use std::sync::Arc;

use super::block::{self, Encoded};
use super::calls::{Recount, Settler};
use super::entry::{MASTRA_SPANS, SpanEntry};
use super::ids::TraceId;
use super::query::removal;
use super::store::SpanStore;
use super::{notes, older_keys, summaries};
use crate::clickhouse::{self, ClickHouse};
use crate::config::settings::Settings;
use crate::genai::Prices;
use crate::ingest::{Entry, Error, Forgotten, Outgrown, Piece, Pipeline, Signal};
use crate::signals::attributes::screen::Screen;
use crate::support::backoff::Backoff;
use crate::support::clock;
use crate::wire::{Request, Traces};

/// No trace has this id. Waiting for it in the backlog waits for every deletion, and not for spans.
pub const ANY_DELETED_TRACE: [u8; 16] = [0; 16];

pub type SpanPipeline = Pipeline<SpanSignal>;

pub struct SpanSignal {
    screen: Screen,
    store: SpanStore,
    settler: Settler,
}

impl SpanSignal {
    pub fn new(settings: &Settings) -> Self {
        Self {
            screen: Screen::new(settings),
            store: SpanStore::new(settings),
            settler: Settler::default(),
        }
    }
}

impl Signal for SpanSignal {
    type Protocol = Traces;
    type Rows = Encoded;

    const NAME: &'static str = "spans";
    const DEAD_LETTER_DIR: &'static str = "set-aside";
    /// Text and the index follow the spans, so that every span that is left is whole and can be found.
    const EXPIRING_TABLES: &'static [&'static str] = &[
        "bucket_summaries",
        "model_call_rows",
        "span_rows",
        "text_rows",
        "trace_marks",
        "bucket_changes",
        "trace_index",
    ];
    const REQUEST_KINDS: &'static [u8] = &[MASTRA_SPANS];

    fn retention_days(settings: &Settings) -> u32 {
        settings.span_retention_days
    }

    fn reconfigure(&self, settings: &Settings) {
        self.screen.redactor.reconfigure(settings);
    }

    fn screen(&self, request: Request) -> Result<Request, Outgrown> {
        self.screen.apply::<Traces>(request)
    }

    fn encode(
        &self,
        entries: Vec<Entry>,
        token: String,
        piece_bytes: usize,
    ) -> anyhow::Result<Piece<Encoded>> {
        block::encode(entries, token, piece_bytes, self.store.shares_text())
    }

    async fn insert(
        &self,
        clickhouse: &ClickHouse,
        mut rows: Encoded,
    ) -> Result<(), clickhouse::Error> {
        let seen = std::mem::take(&mut rows.seen);
        self.store.insert(clickhouse, rows).await?;
        self.settler.settle(clickhouse, seen).await
    }
}

impl SpanPipeline {
    /// Gives SQL users the prices, and then does every recount that is due. Runs until dropped.
    pub async fn maintain_usage(self: Arc<Self>, prices: Prices, recount: Arc<Recount>) {
        let (clickhouse, mut backoff) = (self.clickhouse(), Backoff::default());
        while let Err(error) = notes::publish_prices(clickhouse, &prices).await {
            recount.fail(&error.into());
            backoff.wait().await;
        }
        let SpanSignal { settler, store, .. } = self.signal();
        recount.run(clickhouse, settler, store, self.upkeep()).await;
    }

    /// Keeps the summaries, and removes deleted traces from the disk. Runs until dropped.
    pub async fn keep_up(self: Arc<Self>) {
        self.signal().store.upkeep.run(self.clickhouse()).await;
    }

    /// The traces that were deleted lately.
    pub fn forgotten(&self) -> &Arc<Forgotten> {
        &self.signal().store.upkeep.forgotten
    }

    /// Removes from the tables, at once, every trace whose tombstone ClickHouse has.
    pub async fn purge_deleted(&self) -> Result<(), clickhouse::Error> {
        self.signal()
            .store
            .upkeep
            .purge_now(self.clickhouse())
            .await
    }

    /// For tombstones that did not go through the journal.
    pub async fn note_deletions(&self) -> Result<(), Error> {
        summaries::note_traces(self.clickhouse(), &removal::is_deleted()).await?;
        self.signal().store.upkeep.traces_deleted();
        Ok(())
    }

    /// Ends once `nested_keys` covers every stored span.
    pub async fn note_older_keys(self: Arc<Self>) {
        let mut backoff = Backoff::default();
        while let Err(error) =
            older_keys::note(self.clickhouse(), &self.signal().store.nested_keys).await
        {
            tracing::debug!(%error, "the keys of older spans are not yet noted");
            backoff.wait().await;
        }
    }

    /// Writes a tombstone, which hides the trace for good, with its logs and whatever arrives later.
    pub async fn delete_trace(&self, trace_id: TraceId) -> Result<(), Error> {
        let entry = SpanEntry::Delete(trace_id).received_at(clock::now_micros());
        self.write(entry, &[trace_id.0, ANY_DELETED_TRACE]).await?;
        self.forgotten().add(trace_id.0);
        Ok(())
    }
}
