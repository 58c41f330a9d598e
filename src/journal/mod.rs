//! A checksummed, append-only log that makes a write durable before ClickHouse has it.
//!
//! Payloads are opaque here. [`Journal::append`] resolves after a shared fsync; [`Drain`] hands
//! the records on in batches and trims the files behind those that were stored.

mod appender;
mod drain;
mod reader;
mod recover;
mod segment;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::{Notify, RwLock, oneshot, watch};
use uuid::Uuid;

use appender::Command;
pub use drain::{BatchPolicy, Drain};
pub use reader::{Batch, Origin};
pub use segment::{FormatError, Record, read_file};

use crate::support::clock;

/// A record's place in its journal, from 1.
pub type Seq = u64;

/// Bounds the memory that waits for a disk that has stalled.
const MAX_QUEUED_BYTES: u64 = 128 << 20;
/// A server that is not ready gets no writes, so none would show that the disk has room again.
const FAILURE_MEMORY: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, thiserror::Error)]
pub enum AppendError {
    #[error("the journal is full, because ClickHouse is away or behind")]
    Full,
    #[error("the journal's disk is not keeping up")]
    Busy,
    #[error("the journal cannot be written: {0}")]
    Disk(String),
    #[error("the server is shutting down")]
    Closed,
}

#[derive(Debug, thiserror::Error)]
#[error("ClickHouse has not yet stored the acknowledged writes that this needs")]
pub struct NotStored;

#[derive(Clone)]
pub struct Journal {
    shared: Arc<Shared>,
    commands: mpsc::Sender<Command>,
}

pub struct Usage {
    pub disk_bytes: u64,
    pub pending_records: u64,
    pub oldest_pending: Duration,
    pub full: bool,
    /// The last write failed, a moment ago.
    pub unwritable: bool,
}

struct Shared {
    dir: PathBuf,
    id: Uuid,
    budget: u64,
    state: Mutex<State>,
    /// Every record up to this one is in ClickHouse.
    stored: watch::Sender<Seq>,
    wake_drain: Notify,
    /// Shared by the batches that are being stored.
    storing: RwLock<()>,
}

struct State {
    /// Oldest first; the last one takes the appends.
    segments: VecDeque<Segment>,
    /// Stored segments, oldest first. Writing over one costs the system half of what a new file does.
    spares: VecDeque<Segment>,
    acknowledged: Seq,
    queued_bytes: u64,
    /// Acknowledged, and not yet part of a batch.
    unread_bytes: u64,
    /// The drain has no need to hear of appends until that many are unread.
    wake_drain_at: u64,
    /// Someone waits for this record to be stored.
    wanted: Seq,
    pending_since_micros: u64,
    full: bool,
    write_failed_at: Option<Instant>,
    closed: bool,
}

#[derive(Clone, Copy)]
struct Segment {
    first_seq: Seq,
    /// The length that is known to be on disk.
    len: u64,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn stored(&self) -> Seq {
        *self.stored.borrow()
    }
}

impl State {
    /// Spares are left out, since no new file is made while there is one.
    fn disk_bytes(&self) -> u64 {
        total_len(&self.segments)
    }

    fn spare_bytes(&self) -> u64 {
        total_len(&self.spares)
    }
}

fn total_len(segments: &VecDeque<Segment>) -> u64 {
    segments.iter().map(|segment| segment.len).sum()
}

type Receipt = oneshot::Receiver<Result<Seq, AppendError>>;

async fn written(queued: Result<Receipt, AppendError>) -> Result<Seq, AppendError> {
    queued?.await.unwrap_or(Err(AppendError::Closed))
}

impl Journal {
    /// Opens or creates the journal in `dir`, which may take up `budget` bytes.
    pub fn open(dir: &Path, budget: u64) -> Result<(Self, Drain), FormatError> {
        let (shared, active) = recover::open(dir, budget)?;
        let shared = Arc::new(shared);
        let commands = appender::spawn(shared.clone(), active).map_err(FormatError::io(dir))?;
        let journal = Self { shared, commands };
        Ok((journal.clone(), Drain::new(journal)))
    }

    /// Queues one record, made of `parts` in order, and resolves once it is on disk.
    ///
    /// The record takes its place at the call, and is written even if the future is dropped.
    pub fn append(
        &self,
        parts: Vec<Bytes>,
    ) -> impl Future<Output = Result<Seq, AppendError>> + use<> {
        written(self.enqueue(parts, false))
    }

    /// Like [`Self::append`], but a small record may wait a few milliseconds to share a sync.
    pub async fn append_patiently(&self, parts: Vec<Bytes>) -> Result<Seq, AppendError> {
        written(self.enqueue(parts, true)).await
    }

    fn enqueue(&self, parts: Vec<Bytes>, is_patient: bool) -> Result<Receipt, AppendError> {
        let len = (segment::RECORD_HEADER_LEN + parts.iter().map(Bytes::len).sum::<usize>()) as u64;
        let mut state = self.shared.state();
        if state.closed {
            return Err(AppendError::Closed);
        }
        if state.queued_bytes > MAX_QUEUED_BYTES {
            return Err(AppendError::Busy);
        }
        // An idle journal takes a record of any size, which would otherwise be retried for ever.
        let idle = state.queued_bytes == 0 && state.acknowledged == self.shared.stored();
        state.full = !idle && state.disk_bytes() + state.queued_bytes + len > self.shared.budget;
        if state.full {
            self.shared.wake_drain.notify_one();
            return Err(AppendError::Full);
        }
        let (done, receiver) = oneshot::channel();
        let entry = appender::Entry {
            parts,
            len,
            is_patient,
            done,
        };
        let sent = self.commands.send(Command::Append(entry));
        sent.map_err(|_| AppendError::Closed)?;
        state.queued_bytes += len;
        Ok(receiver)
    }

    /// The newest record that is on disk.
    pub fn acknowledged(&self) -> Seq {
        self.shared.state().acknowledged
    }

    /// ClickHouse has every record up to this one.
    pub fn stored(&self) -> Seq {
        self.shared.stored()
    }

    /// Waits until ClickHouse has every record up to `seq`, and hurries the next batch for it.
    pub async fn wait_stored(&self, seq: Seq, timeout: Duration) -> Result<(), NotStored> {
        if self.shared.stored() >= seq {
            return Ok(());
        }
        {
            let mut state = self.shared.state();
            state.wanted = state.wanted.max(seq);
        }
        self.shared.wake_drain.notify_one();
        let mut stored = self.shared.stored.subscribe();
        match tokio::time::timeout(timeout, stored.wait_for(|stored| *stored >= seq)).await {
            Ok(Ok(_)) => Ok(()),
            _ => Err(NotStored),
        }
    }

    /// Waits until every acknowledged record is stored and no batch is half stored, and keeps it
    /// so until the result is dropped. Appends go on.
    pub async fn pause(&self, timeout: Duration) -> Result<impl Send, NotStored> {
        self.wait_stored(self.acknowledged(), timeout).await?;
        let alone = tokio::time::timeout(timeout, self.shared.storing.write());
        alone.await.map_err(|_| NotStored)
    }

    /// Starts a new segment in a new file, and deletes those whose records are all stored.
    pub async fn trim(&self) {
        let (done, receiver) = oneshot::channel();
        if self.commands.send(Command::Roll(done)).is_ok() {
            receiver.await.ok();
        }
    }

    /// Refuses further records, and gives ClickHouse `timeout` to store the rest.
    pub async fn close(&self, timeout: Duration) -> Result<(), NotStored> {
        self.shared.state().closed = true;
        // The appender takes commands in order, so this also waits for the queued records.
        self.trim().await;
        self.wait_stored(self.acknowledged(), timeout).await?;
        self.trim().await;
        Ok(())
    }

    /// Sets the gauges of the journal called `name`.
    pub fn report_usage(&self, name: impl Into<String>) {
        let (usage, label) = (self.usage(), [("journal", name.into())]);
        metrics::gauge!("spanhouse_journal_bytes", &label).set(usage.disk_bytes as f64);
        metrics::gauge!("spanhouse_journal_pending_records", &label)
            .set(usage.pending_records as f64);
        metrics::gauge!("spanhouse_journal_age_seconds", &label).set(usage.oldest_pending);
    }

    pub fn usage(&self) -> Usage {
        let state = self.shared.state();
        let pending_records = state.acknowledged.saturating_sub(self.shared.stored());
        let waited = clock::now_micros().saturating_sub(state.pending_since_micros);
        Usage {
            disk_bytes: state.disk_bytes() + state.spare_bytes(),
            pending_records,
            oldest_pending: Duration::from_micros(if pending_records == 0 { 0 } else { waited }),
            full: state.full,
            unwritable: state
                .write_failed_at
                .is_some_and(|at| at.elapsed() < FAILURE_MEMORY),
        }
    }
}
