//! Inserts each batch of the journal into ClickHouse, and turns its bad records into a dead letter.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anyhow::Context;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::dead_letters::DeadLetters;
use super::entry::Entry;
use super::piece::Piece;
use super::signal::Signal;
use crate::clickhouse::{self, ClickHouse};
use crate::journal::{Batch, JournalRecord, Origin};
use crate::support::backoff::Backoff;
use crate::support::work::Worker;

/// How often one batch is halved to find the records that ClickHouse refuses. Without a limit, a
/// rule that refuses everything would cost two inserts for every record.
const MAX_SPLITS: u32 = 64;
const MAX_REASONS: usize = 5;

pub struct Writer<S> {
    pub signal: Arc<S>,
    pub clickhouse: ClickHouse,
    pub dead_letters: Arc<DeadLetters>,
    pub piece_bytes: usize,
    /// Held while a batch is encoded, and by an oversized batch until all of it is inserted.
    pub encoding: Arc<Mutex<()>>,
    /// Does the heavy work that cannot be done on the journal's own thread.
    pub worker: Worker,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("the record cannot be encoded: {0}")]
    Encoder(String),
    #[error(transparent)]
    Refused(#[from] clickhouse::Error),
}

/// The first encoded piece of some records and, if they are oversized, the lock on `encoding`.
type Begun<Rows> = Result<(Piece<Rows>, Option<OwnedMutexGuard<()>>), Failure>;

impl<S: Signal> Writer<S> {
    /// Encodes before returning the future, if the encoder is free, so that only the columns stay
    /// in memory during the insert.
    pub fn store(self: Arc<Self>, Batch { records, origin }: Batch) -> impl Future<Output = ()> {
        let begun = match self.encoding.clone().try_lock_owned() {
            Ok(turn) => Ok(self.begin(&origin, records, turn)),
            Err(_) => Err(records),
        };
        async move {
            let stored = match begun {
                Ok(begun) => self.finish(begun).await,
                Err(waiting) => self.try_store(&origin, waiting).await,
            };
            if let Err(failure) = stored {
                self.isolate(origin, failure).await;
            }
        }
    }

    async fn try_store(
        self: &Arc<Self>,
        origin: &Origin,
        records: Vec<JournalRecord>,
    ) -> Result<(), Failure> {
        let turn = self.encoding.clone().lock_owned().await;
        let (writer, origin) = (self.clone(), origin.clone());
        let begin = move || writer.begin(&origin, records, turn);
        self.finish(self.worker.run(begin).await).await
    }

    fn begin(
        &self,
        origin: &Origin,
        records: Vec<JournalRecord>,
        turn: OwnedMutexGuard<()>,
    ) -> Begun<S::Rows> {
        let token = origin.name_of(&records);
        let piece = catching_panics(|| {
            let entries = records.into_iter().map(|it| Entry::read(it.payload));
            let entries = entries.collect::<Option<_>>().context("it is too short")?;
            self.signal.encode(entries, token, self.piece_bytes)
        })?;
        let is_oversized = piece.next.is_some() || piece.bytes > self.piece_bytes;
        Ok((piece, is_oversized.then_some(turn)))
    }

    async fn finish(&self, begun: Begun<S::Rows>) -> Result<(), Failure> {
        let (mut piece, _turn) = begun?;
        let mut items = 0;
        loop {
            self.signal.insert(&self.clickhouse, piece.rows).await?;
            items += piece.items;
            let Some(next) = piece.next else { break };
            piece = self.worker.run(|| catching_panics(|| Ok(next()))).await?;
        }
        self.clickhouse
            .counter(format!("spanhouse_{}_stored_total", S::NAME))
            .increment(items);
        Ok(())
    }

    /// Bisects a batch that failed, storing each half that can be stored. Rows that went in before
    /// the failure are sent again, and reads drop such copies.
    async fn isolate(self: &Arc<Self>, origin: Origin, failure: Failure) {
        let source = origin.clone();
        let read = move || Ok(source.read_again()?);
        let records = self.persist("read a batch again", read).await;
        let (mut dead, mut reasons, mut splits) = (Vec::new(), Vec::new(), 0);
        let mut suspects = vec![(&records[..], failure)];
        while let Some((suspect, failure)) = suspects.pop() {
            let is_refusal = matches!(failure, Failure::Refused(_));
            if suspect.len() <= 1 || (is_refusal && splits >= MAX_SPLITS) {
                dead.extend_from_slice(suspect);
                let reason = failure.to_string();
                if reasons.len() < MAX_REASONS && !reasons.contains(&reason) {
                    reasons.push(reason);
                }
                continue;
            }
            splits += u32::from(is_refusal);
            for half in suspect.chunks(suspect.len().div_ceil(2)) {
                if let Err(failure) = self.try_store(&origin, half.to_vec()).await {
                    suspects.push((half, failure));
                }
            }
        }
        if !dead.is_empty() {
            dead.sort_unstable_by_key(|record| record.seq);
            self.keep_dead_letter(origin, dead, reasons.join("\n"))
                .await;
        }
    }

    async fn keep_dead_letter(&self, origin: Origin, records: Vec<JournalRecord>, reason: String) {
        let (letters, count, why) = (self.dead_letters.clone(), records.len(), reason.clone());
        let keep = move || letters.keep(&origin, &records, &why);
        let path = self.persist("write a dead letter", keep).await;
        self.clickhouse
            .counter("spanhouse_batches_set_aside_total")
            .increment(1);
        tracing::error!(
            path = %path.display(),
            records = count,
            reason,
            "set records aside; `spanhouse replay` sends them again"
        );
    }

    /// Retries file work until it succeeds, since giving up would lose acknowledged records.
    async fn persist<T: Send + 'static>(
        &self,
        what: &str,
        work: impl Fn() -> anyhow::Result<T> + Send + Sync + 'static,
    ) -> T {
        let (work, mut backoff) = (Arc::new(work), Backoff::default());
        loop {
            let work = work.clone();
            match self.worker.run(move || work()).await {
                Ok(done) => return done,
                Err(error) => tracing::error!(%error, "cannot {what}; trying again"),
            }
            backoff.wait().await;
        }
    }
}

/// An encoder shares no state with anything, so a panic leaves nothing half changed.
fn catching_panics<T>(encode: impl FnOnce() -> anyhow::Result<T>) -> Result<T, Failure> {
    match catch_unwind(AssertUnwindSafe(encode)) {
        Ok(encoded) => encoded.map_err(|error| Failure::Encoder(format!("{error:#}"))),
        Err(panic) => {
            let message = panic.downcast_ref::<String>().map(String::as_str);
            let message = message.or(panic.downcast_ref::<&str>().copied());
            let message = message.unwrap_or_default();
            Err(Failure::Encoder(format!("the encoder panicked: {message}")))
        }
    }
}
