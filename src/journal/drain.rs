//! Draining the journal: deciding when a batch is due, passing it on, and trimming what is stored.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use tokio::runtime::Handle;
use tokio::task::JoinError;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::handle::Journal;
use super::reader::{Batch, Reader};
use super::segment::Seq;
use super::trim;
use crate::support::work::Worker;

/// A waiting reader starts a batch early. This gap keeps readers from causing a ClickHouse part for
/// every record.
const MIN_BATCH_GAP: Duration = Duration::from_millis(20);
/// After this long without new records, the stored ones are deleted from the disk.
const IDLE_TRIM: Duration = Duration::from_secs(2);
/// Stored segments are kept as spares up to this size, to be overwritten. It holds two default
/// batches.
const SPARE_BYTES: u64 = 64 << 20;
const READ_RETRY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct BatchPolicy {
    pub max_bytes: u64,
    /// How long a batch gathers records, unless a caller waits for one of them.
    pub interval: Duration,
    /// With more than one, batches may be stored out of order.
    pub in_flight: usize,
}

pub struct Drain {
    journal: Journal,
    reader: Reader,
    last_batch: Instant,
    unread_since: Option<Instant>,
    needs_trim: bool,
}

enum Step {
    Batch,
    Trim,
}

impl Drain {
    pub(super) fn new(journal: Journal) -> Self {
        Self {
            reader: Reader::new(journal.shared.clone()),
            journal,
            last_batch: Instant::now(),
            unread_since: None,
            needs_trim: true,
        }
    }

    /// Passes every record to `store`, until dropped. `store` is called for one batch at a time,
    /// and may do heavy work before it returns its future. The batch counts as stored when that
    /// future resolves, so it must retry until it succeeds. Returns only if `store` or its future
    /// panics.
    pub async fn run<Stored>(
        self,
        policy: BatchPolicy,
        store: impl Fn(Batch) -> Stored + Send + 'static,
    ) -> JoinError
    where
        Stored: Future<Output = ()> + Send + 'static,
    {
        let dropped = CancellationToken::new();
        let _guard = dropped.clone().drop_guard();
        // Always the same thread, because the allocator keeps a batch's worth of memory for every
        // thread that has handled one.
        let work = dropped.run_until_cancelled_owned(self.work(policy, store));
        // Not one of the runtime's pool, which the journals of many projects would use up.
        let on_its_thread = tokio::spawn(async move {
            let runtime = Handle::current();
            let thread = Worker::spawn("drain").expect("the system to allow another thread");
            thread.run(move || runtime.block_on(work)).await
        });
        match on_its_thread.await {
            Ok(Some(panic)) | Err(panic) => panic,
            Ok(None) => unreachable!("the guard is still held"),
        }
    }

    /// Blocks its thread.
    async fn work<Stored>(
        mut self,
        policy: BatchPolicy,
        store: impl Fn(Batch) -> Stored,
    ) -> JoinError
    where
        Stored: Future<Output = ()> + Send + 'static,
    {
        let mut in_flight = FuturesOrdered::new();
        loop {
            let has_room = in_flight.len() < policy.in_flight;
            let next = self.next_step(policy, in_flight.is_empty());
            let step = tokio::select! {
                biased;
                Some(done) = in_flight.next() => {
                    match done {
                        Ok((seq, written_micros)) => self.mark_stored(seq, written_micros),
                        Err(panic) => return panic,
                    }
                    continue;
                }
                step = next, if has_room => step,
            };
            if let Step::Trim = step {
                self.needs_trim = self.journal.trim().await.is_err();
                if self.needs_trim {
                    // Spaces out the attempts.
                    self.last_batch = Instant::now();
                }
                continue;
            }
            let batch = self.read(policy.max_bytes).await;
            let seq = *batch.origin.seqs.end();
            let written_micros = batch.records.last().map(|record| record.written_micros);
            let stored = written_micros.map(|_| store(batch));
            let shared = self.journal.shared.clone();
            in_flight.push_back(AbortOnDropHandle::new(tokio::spawn(async move {
                if let Some(stored) = stored {
                    let _unpaused = shared.storing.read().await;
                    stored.await;
                }
                (seq, written_micros)
            })));
        }
    }

    /// Cancel safe.
    async fn next_step(&mut self, policy: BatchPolicy, idle: bool) -> Step {
        let shared = self.journal.shared.clone();
        loop {
            let (unread, unread_bytes, hurried) = {
                let mut state = shared.state();
                let hurried = state.wanted > self.reader.position || state.full;
                let unread = state.acknowledged > self.reader.position;
                state.wake_drain_at = if unread { policy.max_bytes } else { 0 };
                (unread, state.unread_bytes, hurried)
            };
            let (due, step) = if !unread {
                if !(idle && self.needs_trim) {
                    shared.wake_drain.notified().await;
                    continue;
                }
                (self.last_batch + IDLE_TRIM, Step::Trim)
            } else if unread_bytes >= policy.max_bytes {
                return Step::Batch;
            } else if hurried && idle {
                (self.last_batch + MIN_BATCH_GAP, Step::Batch)
            } else {
                let since = *self.unread_since.get_or_insert_with(Instant::now);
                (since + policy.interval, Step::Batch)
            };
            if due <= Instant::now() {
                return step;
            }
            tokio::select! {
                () = sleep_until(due) => return step,
                () = shared.wake_drain.notified() => {}
            }
        }
    }

    async fn read(&mut self, max_bytes: u64) -> Batch {
        (self.last_batch, self.unread_since, self.needs_trim) = (Instant::now(), None, true);
        loop {
            let mut reader = self.reader.clone();
            match reader.read(max_bytes) {
                Ok(batch) => {
                    self.reader = reader;
                    self.note_oldest(&batch);
                    return batch;
                }
                Err(error) => tracing::error!(%error, "cannot read the journal; trying again"),
            }
            sleep(READ_RETRY).await;
        }
    }

    fn note_oldest(&self, batch: &Batch) {
        let shared = &self.journal.shared;
        if let Some(first) = batch.records.first()
            && first.seq == shared.stored() + 1
        {
            shared.state().pending_since_micros = first.written_micros;
        }
    }

    pub(super) fn mark_stored(&self, seq: Seq, written_micros: Option<u64>) {
        let shared = &self.journal.shared;
        {
            let mut state = shared.state();
            let since = written_micros.unwrap_or(0);
            state.pending_since_micros = state.pending_since_micros.max(since);
            state.full &= seq < state.acknowledged;
        }
        shared.stored.send_replace(seq);
        if let Err(error) = trim::trim(shared, SPARE_BYTES) {
            tracing::warn!(%error, "cannot trim the journal");
        }
    }
}
