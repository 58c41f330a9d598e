//! The observability domain: spans, from the acknowledged request to the answered query.

mod block;
mod entry;
mod ids;
mod lookup;
mod mastra;
pub mod query;
mod reader;
mod resource_keys;
pub mod retention;
mod set_aside;
mod stored;
mod writer;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::task::JoinError;

pub use block::encode;
pub use entry::Entry;

pub use ids::TraceId;
pub use mastra::MASTRA_SPAN_LIST;
pub use reader::SpanReader;
pub use set_aside::SET_ASIDE_DIR;
pub use stored::{StoredSpan, to_traces_data};

use crate::clickhouse::{self, ClickHouse};
use crate::config::settings::{Ack, Settings};
use crate::genai::Prices;
use crate::ingest::Backlog;
use crate::journal::{self, BatchPolicy, Journal};
use crate::signals::attributes::redact::Redactor;
use crate::support::clock;
use crate::wire::Request;
use resource_keys::ResourceKeys;
use set_aside::SetAside;

/// One batch is encoded while ClickHouse takes the one before.
const BATCHES_IN_FLIGHT: usize = 2;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Journal(#[from] journal::AppendError),
    #[error(transparent)]
    NotStored(#[from] journal::NotStored),
    #[error("ClickHouse refused the batch that held this write")]
    SetAside,
    #[error(transparent)]
    ClickHouse(#[from] clickhouse::Error),
    #[error("{0:#}")]
    Internal(#[from] anyhow::Error),
}

pub struct Spans {
    journal: Journal,
    clickhouse: ClickHouse,
    backlog: Backlog,
    set_aside: SetAside,
    redactor: Redactor,
    resource_keys: ResourceKeys,
    prices: Prices,
    ack: Ack,
    last_receipt: AtomicU64,
    /// An update reads a span and writes it whole, so updates take turns.
    mastra_updates: tokio::sync::Mutex<()>,
}

/// The spans' journal, opened before there is a ClickHouse to drain it to.
pub struct SpanJournal {
    journal: Journal,
    drain: journal::Drain,
    set_aside: SetAside,
}

impl SpanJournal {
    pub fn open(data_dir: &Path, settings: &Settings) -> anyhow::Result<Self> {
        let budget = settings.journal_budget.as_u64();
        let (journal, drain) = Journal::open(&data_dir.join("journal/spans"), budget)?;
        Ok(Self {
            journal,
            drain,
            set_aside: SetAside::new(data_dir.join(SET_ASIDE_DIR), budget),
        })
    }

    /// Returns the store, and the writer that must run for as long as it is used.
    pub fn connect(
        self,
        clickhouse: ClickHouse,
        settings: &Settings,
    ) -> (Arc<Spans>, impl Future<Output = JoinError> + use<>) {
        let spans = Arc::new(Spans {
            backlog: Backlog::new(self.journal.clone(), settings.store_wait_timeout),
            journal: self.journal,
            clickhouse,
            set_aside: self.set_aside,
            redactor: Redactor::new(settings),
            resource_keys: ResourceKeys::default(),
            prices: Prices::new(&settings.prices),
            ack: settings.ack,
            last_receipt: AtomicU64::new(0),
            mastra_updates: Default::default(),
        });
        let policy = BatchPolicy {
            max_bytes: settings.batch_size.as_u64(),
            interval: settings.batch_interval,
            in_flight: BATCHES_IN_FLIGHT,
        };
        let store = spans.clone();
        let writer = self
            .drain
            .run(policy, move |batch| writer::store(store.clone(), batch));
        (spans, writer)
    }
}

impl Spans {
    /// Resolves when the request may be acknowledged.
    pub async fn accept(&self, request: &Request) -> Result<(), Error> {
        if request.spans == 0 {
            return Ok(());
        }
        let entry = Entry::Spans {
            received_micros: self.receipt_time(),
            otlp: self.redactor.apply(&request.bytes),
        };
        self.write(entry, &request.trace_ids).await
    }

    /// Hides a trace for good, spans that arrive later included.
    pub async fn delete_trace(&self, trace_id: TraceId) -> Result<(), Error> {
        let entry = Entry::Delete {
            received_micros: self.receipt_time(),
            trace_id,
        };
        self.write(entry, &[trace_id.0]).await
    }

    async fn write(&self, entry: Entry, trace_ids: &[[u8; 16]]) -> Result<(), Error> {
        let seq = match entry {
            // Exporters send in the background, and there can be thousands of them.
            Entry::Spans { .. } => self.journal.append_patiently(entry.into_parts()).await?,
            _ => self.journal.append(entry.into_parts()).await?,
        };
        self.backlog.note(trace_ids, seq);
        if self.ack == Ack::Stored {
            self.backlog.wait_for(seq).await?;
            if self.set_aside.holds(seq) {
                return Err(Error::SetAside);
            }
        }
        Ok(())
    }

    /// Rises even when the clock does not, because the later copy of a span wins.
    fn receipt_time(&self) -> u64 {
        self.last_receipt
            .fetch_max(clock::now_micros(), Ordering::Relaxed);
        self.last_receipt.fetch_add(1, Ordering::Relaxed)
    }

    pub fn backlog(&self) -> &Backlog {
        &self.backlog
    }

    pub fn reader(&self) -> SpanReader {
        SpanReader::new(
            self.clickhouse.clone(),
            self.backlog().clone(),
            self.prices.clone(),
        )
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn clickhouse(&self) -> &ClickHouse {
        &self.clickhouse
    }

    pub fn ack(&self) -> Ack {
        self.ack
    }
}

/// Runs CPU-heavy or blocking work off the async threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, Error> {
    Ok(crate::support::work::blocking(work).await?)
}
