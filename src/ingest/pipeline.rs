//! One signal's ingest pipeline: its journal, the rule for acknowledging, and its dead letters.

use std::io;
use std::ops::Deref;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::task::JoinError;

use super::arrivals::Arrivals;
use super::backlog::Backlog;
use super::dead_letters::{DeadLetter, DeadLetters};
use super::entry::Entry;
use super::error::Error;
use super::forgotten::Forgotten;
use super::identified::Identities;
use super::rate::Rate;
use super::sift::{Sieve, Sifted, sift};
use super::signal::Signal;
use super::writer::Writer;
use crate::clickhouse::ClickHouse;
use crate::config::projects::DEFAULT_PROJECT;
use crate::config::settings::{Ack, Settings};
use crate::journal::{self, AppendError, BatchPolicy, Drain, Journal, NotStored};
use crate::support::work::{Worker, blocking, sized_work};
use crate::wire::{Item, Request};

/// One batch is encoded while ClickHouse takes the one before.
const BATCHES_IN_FLIGHT: usize = 2;
/// Each piece is an insert, so a tiny `batch_size` must not cut one request into thousands.
const MIN_PIECE_BYTES: usize = 4 << 20;

pub struct Pipeline<S> {
    signal: Arc<S>,
    any: Arc<AnyPipeline>,
}

/// All of a pipeline that is the same for every signal.
pub struct AnyPipeline {
    name: &'static str,
    dead_letter_dir: &'static str,
    journal: Journal,
    clickhouse: ClickHouse,
    backlog: Backlog,
    dead_letters: Arc<DeadLetters>,
    ack: Ack,
    rate: Rate,
    arrivals: Arrivals,
    upkeep: Mutex<()>,
    sieve: Sieve,
    forgotten: OnceLock<Arc<Forgotten>>,
}

/// A pipeline whose journal is open, before there is a ClickHouse to drain it to.
pub struct Unconnected<S> {
    signal: Arc<S>,
    journal: Journal,
    drain: Drain,
    dead_letters: Arc<DeadLetters>,
    worker: Worker,
}

impl<S: Signal> Unconnected<S> {
    pub fn open(signal: S, data_dir: &Path, settings: &Settings) -> anyhow::Result<Self> {
        let budget = settings.journal_budget.as_u64();
        let (journal, drain) = Journal::open(&data_dir.join("journal").join(S::NAME), budget)?;
        Ok(Self {
            signal: Arc::new(signal),
            journal,
            drain,
            dead_letters: Arc::new(DeadLetters::new(data_dir.join(S::DEAD_LETTER_DIR), budget)),
            worker: Worker::spawn("encoder")?,
        })
    }

    /// Returns the pipeline, and its writer, which must run for as long as it is used.
    pub fn connect(
        self,
        clickhouse: ClickHouse,
        settings: &Settings,
    ) -> (Arc<Pipeline<S>>, impl Future<Output = JoinError> + use<S>) {
        let policy = BatchPolicy {
            max_bytes: settings.batch_size.as_u64(),
            interval: settings.batch_interval,
            in_flight: BATCHES_IN_FLIGHT,
        };
        let writer = Arc::new(Writer {
            signal: self.signal.clone(),
            clickhouse: clickhouse.clone(),
            dead_letters: self.dead_letters.clone(),
            piece_bytes: MIN_PIECE_BYTES.max(2 * policy.max_bytes as usize),
            encoding: Arc::default(),
            worker: self.worker,
        });
        let any = Arc::new(AnyPipeline {
            name: S::NAME,
            dead_letter_dir: S::DEAD_LETTER_DIR,
            backlog: Backlog::new(self.journal.clone(), settings.store_wait_timeout),
            journal: self.journal,
            clickhouse,
            dead_letters: self.dead_letters,
            ack: settings.ack,
            rate: Rate::new(settings.max_ingest_rate.as_u64()),
            arrivals: Arrivals::default(),
            upkeep: Mutex::default(),
            sieve: sift::<S>,
            forgotten: OnceLock::new(),
        });
        let signal = self.signal;
        let store = move |batch| writer.clone().store(batch);
        (
            Arc::new(Pipeline { signal, any }),
            self.drain.run(policy, store),
        )
    }
}

impl<S: Signal> Pipeline<S> {
    pub fn signal(&self) -> &S {
        &self.signal
    }

    /// Takes over the masking and the limits of reloaded settings.
    pub fn reconfigure(&self, settings: &Settings) {
        self.signal.reconfigure(settings);
        self.rate.set(settings.max_ingest_rate.as_u64());
        self.journal.set_budget(settings.journal_budget.as_u64());
    }

    pub fn any(&self) -> Arc<AnyPipeline> {
        self.any.clone()
    }
}

impl<S> Deref for Pipeline<S> {
    type Target = AnyPipeline;

    fn deref(&self) -> &AnyPipeline {
        &self.any
    }
}

impl AnyPipeline {
    /// Asked before a sender's request is read, so that a flood costs little.
    pub fn check_rate(&self) -> Result<(), Error> {
        match self.rate.is_exceeded() {
            true => Err(Error::OverLimit("max_ingest_rate")),
            false => Ok(()),
        }
    }

    /// Takes a request that [`Signal::screen`] gave, and resolves when it may be acknowledged.
    pub async fn accept(&self, request: &Request) -> Result<(), Error> {
        if request.items == 0 {
            return Ok(());
        }
        let arrival = self.arrivals.begin(1);
        let entry = Entry::otlp(arrival.micros, request.bytes.clone());
        self.write(entry, &request.trace_ids).await
    }

    /// Like [`Self::accept`], with an id for each item. Logs and metrics take such requests.
    pub async fn accept_identified(&self, request: &Request, ids: &[String]) -> Result<(), Error> {
        if request.items == 0 {
            return Ok(());
        }
        self.check_rate()?;
        let arrival = self.arrivals.begin(ids.len());
        let entry = Entry::identified(arrival.micros, &Identities::hashes_of(ids), &request.bytes);
        self.write(entry, &request.trace_ids).await
    }

    /// A time of receipt. What was accepted up to it is in the backlog or stored, and all that this
    /// server accepts from now on is later.
    pub async fn settled_micros(&self) -> u64 {
        self.arrivals.settled().await
    }

    /// Resolves when the entry may be acknowledged. Readers of `trace_ids` will wait for it.
    pub async fn write(&self, entry: Entry, trace_ids: &[[u8; 16]]) -> Result<(), Error> {
        let Some(entry) = self.without_forgotten(entry, trace_ids) else {
            return Ok(());
        };
        let bytes = entry.body.len();
        let appended = match entry.kind {
            // Exporters send in the background, so they can wait for a larger group commit.
            Entry::OTLP => self.journal.append_patiently(entry.into_parts()).await,
            _ => self.journal.append(entry.into_parts()).await,
        };
        let seq = match appended {
            // Only this project's share is used up, and not the server.
            Err(AppendError::Full) if self.clickhouse.project() != DEFAULT_PROJECT => {
                return Err(Error::OverLimit("journal_budget"));
            }
            other => other?,
        };
        self.rate.spend(bytes);
        self.backlog.note(trace_ids, seq);
        if self.ack == Ack::Stored {
            self.backlog.wait_for(seq).await?;
            if self.dead_letters.holds(seq) {
                return Err(Error::DeadLetter);
            }
        }
        Ok(())
    }

    /// From now on, the items of these traces are acknowledged and dropped.
    pub fn drop_items_of(&self, forgotten: Arc<Forgotten>) {
        self.forgotten.get_or_init(|| forgotten);
    }

    fn without_forgotten(&self, entry: Entry, trace_ids: &[[u8; 16]]) -> Option<Entry> {
        // The check of a request does not list the traces of identified metrics.
        let is_listed = !entry.is_identified();
        let forgotten = self.forgotten.get().filter(|it| match is_listed {
            true => it.has_any(trace_ids),
            false => !it.is_empty(),
        });
        let Some(forgotten) = forgotten else {
            return Some(entry);
        };
        let mut keeps = |item: &Item| !forgotten.has_any(item.trace_id.as_slice());
        match sized_work(entry.body.len(), || (self.sieve)(&entry, &mut keeps)) {
            Sifted::Whole => Some(entry),
            Sifted::Part(part) => Some(part),
            Sifted::Nothing => None,
        }
    }

    /// Shows `keeps` every item of the dead letters, and removes those that it refuses.
    pub async fn sift_dead_letters(
        &self,
        keeps: &mut (dyn FnMut(&Item) -> bool + Send),
    ) -> Result<(), Error> {
        let _turn = self.upkeep.lock().await;
        // A replay may have put some back in the journal.
        self.backlog.wait_for_all().await?;
        for letter in self.dead_letters().await? {
            tokio::task::block_in_place(|| letter.sift(self.sieve, keeps))?;
        }
        Ok(())
    }

    /// Until the result is dropped, every write that was acknowledged before the call is in
    /// ClickHouse or in a dead letter, and neither place changes.
    pub async fn pause(&self, patience: Duration) -> Result<impl Send, NotStored> {
        let no_upkeep = tokio::time::timeout(patience, self.upkeep.lock()).await;
        let no_upkeep = no_upkeep.map_err(|_| NotStored)?;
        Ok((no_upkeep, self.journal.pause(patience).await?))
    }

    /// Hard-links the dead letters into another data folder.
    pub fn link_dead_letters(&self, data_dir: &Path) -> io::Result<()> {
        self.dead_letters
            .link_into(&data_dir.join(self.dead_letter_dir))
    }

    pub async fn dead_letters(&self) -> Result<Vec<DeadLetter>, Error> {
        let dead_letters = self.dead_letters.clone();
        Ok(blocking(move || Ok(dead_letters.list()?)).await?)
    }

    /// Puts every dead letter back in the journal, with its old receipt times, and returns how
    /// many there were. Records that still fail become a dead letter again.
    pub async fn replay_dead_letters(&self) -> Result<usize, Error> {
        let _turn = self.upkeep.lock().await;
        let letters = self.dead_letters().await?;
        for letter in &letters {
            let path = letter.path.clone();
            let (records, _) = blocking(move || Ok(journal::read_file(&path, 0)?)).await?;
            let payloads = records.into_iter().map(|record| vec![record.payload]);
            let mut last = 0;
            for appended in Vec::from_iter(payloads.map(|parts| self.journal.append(parts))) {
                last = appended.await?;
                self.backlog.note_any(last);
            }
            letter.remove().map_err(anyhow::Error::from)?;
            self.backlog.wait_for(last).await?;
        }
        Ok(letters.len())
    }

    /// Held by work that changes the stored data outside the journal, which [`Self::pause`] excludes.
    pub fn upkeep(&self) -> &Mutex<()> {
        &self.upkeep
    }

    /// [`Signal::NAME`].
    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn backlog(&self) -> &Backlog {
        &self.backlog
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
