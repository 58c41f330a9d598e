//! The journal as its callers see it: appending, waiting for storage, trimming and closing.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::oneshot;

use super::appender::{self, AppendError, Command};
use super::segment::{self, Seq};
use super::shared::Shared;
use crate::support::clock;

/// Bounds the memory of queued writes when the disk has stalled.
const MAX_QUEUED_BYTES: u64 = 128 << 20;
/// How long a failed write marks the journal unwritable. The mark must expire, because a server
/// that is not ready gets no writes that could show the disk has recovered.
const FAILURE_MEMORY: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
#[error("ClickHouse has not yet stored the acknowledged writes that this needs")]
pub struct NotStored;

#[derive(Clone)]
pub struct Journal {
    pub(super) shared: Arc<Shared>,
    pub(super) commands: mpsc::Sender<Command>,
}

pub struct Usage {
    pub disk_bytes: u64,
    pub pending_records: u64,
    pub oldest_pending: Duration,
    pub full: bool,
    /// The last write failed, a moment ago.
    pub unwritable: bool,
}

type Receipt = oneshot::Receiver<Result<Seq, AppendError>>;

async fn written(queued: Result<Receipt, AppendError>) -> Result<Seq, AppendError> {
    queued?.await.unwrap_or(Err(AppendError::Closed))
}

impl Journal {
    /// Queues one record, made of `parts` in order, and resolves once it is on disk.
    ///
    /// The record's order is fixed at the call, and it is written even if the future is dropped.
    pub fn append(
        &self,
        parts: Vec<Bytes>,
    ) -> impl Future<Output = Result<Seq, AppendError>> + use<> {
        written(self.enqueue(parts, false))
    }

    /// Like [`Self::append`], but a small record may wait a few milliseconds for a larger group commit.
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
        // An idle journal accepts a record of any size. An oversized one would otherwise be retried
        // for ever.
        let idle = state.queued_bytes == 0 && state.acknowledged == self.shared.stored();
        state.full = !idle && state.disk_bytes() + state.queued_bytes + len > self.shared.budget();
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

    pub fn set_budget(&self, bytes: u64) {
        self.shared.set_budget(bytes);
    }

    /// The newest record that is on disk.
    pub fn acknowledged(&self) -> Seq {
        self.shared.state().acknowledged
    }

    /// ClickHouse has every record up to this one.
    pub fn stored(&self) -> Seq {
        self.shared.stored()
    }

    /// Waits until ClickHouse has every record up to `seq`, and starts the next batch early for it.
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

    /// Waits until every acknowledged record is stored and no batch is in progress, and starts no
    /// batch until the result is dropped. Appends continue.
    pub async fn pause(&self, timeout: Duration) -> Result<impl Send, NotStored> {
        self.wait_stored(self.acknowledged(), timeout).await?;
        let alone = tokio::time::timeout(timeout, self.shared.storing.write());
        alone.await.map_err(|_| NotStored)
    }

    /// Starts a new segment in a new file, and deletes those whose records are all stored.
    pub async fn trim(&self) -> Result<(), AppendError> {
        let (done, receiver) = oneshot::channel();
        self.commands.send(Command::Trim(done)).ok();
        receiver.await.unwrap_or(Err(AppendError::Closed))
    }

    /// Refuses further records, and gives ClickHouse `timeout` to store the rest.
    pub async fn close(&self, timeout: Duration) -> Result<(), NotStored> {
        self.shared.state().closed = true;
        // The appender takes commands in order, so this also waits for the queued records.
        // A trim that fails is logged, and only makes the next start replay more.
        self.trim().await.ok();
        self.wait_stored(self.acknowledged(), timeout).await?;
        self.trim().await.ok();
        Ok(())
    }

    /// Sets the gauges of the journal called `name`.
    pub fn report_usage(&self, name: impl Into<String>, project: &str) {
        let label = [("journal", name.into()), ("project", project.to_owned())];
        let usage = self.usage();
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
