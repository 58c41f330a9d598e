//! Asking for an erasure, and the worker that finishes it.

use std::sync::Arc;

use parking_lot::Mutex;

use super::disk::Disk;
use super::record::{Erasure, Round, Stage, read, written};
use super::rounds::Rounds;
use super::signals::Signals;
use crate::clickhouse::{Sql, sql};
use crate::domains::erasable::{Holder, Subject};
use crate::domains::memory::Memory;
use crate::domains::{Domain, Opening};
use crate::state::{
    Choice, Direction, Error, Id, Object, OwnedTable, Raw, Request, Result, Select, Store, Time,
};

pub const MAX_NAMED_TRACES: usize = 10_000;
const MAX_UNFINISHED: u64 = 10_000;
/// They share the rewriting of parts, which is most of the work.
const FINISHED_TOGETHER: u64 = 100;

pub struct Erasures {
    store: Store,
    signals: Signals,
    memory: Option<Arc<Memory>>,
    holders: Vec<Holder>,
    domains_off: Vec<&'static str>,
    /// Why the worker's last try failed. It is not stored, since it may quote an id.
    held_up: Mutex<Option<String>>,
}

impl Domain for Erasures {
    const NAME: &str = "erasures";
    const TABLES: &[OwnedTable] = &[OwnedTable::of::<Erasure>().permanent()];

    fn open(store: Store, opening: &mut Opening) -> Self {
        let (holders, domains_off) = opening.holders();
        Self {
            signals: Signals::new(opening, store.options.wait_timeout),
            store,
            memory: opening.domain(),
            holders,
            domains_off,
            held_up: Mutex::default(),
        }
    }

    async fn work(&self) {
        self.store.run_when_asked(|| self.finish_and_report()).await;
    }
}

fn unfinished() -> Select<Erasure> {
    Select::all().filter(sql!("stage != {done}", done = Stage::Done.word()))
}

impl Erasures {
    /// Returns once the request is durable. Nothing is deleted yet.
    pub async fn begin(&self, subject: Subject) -> Result<Arc<Erasure>> {
        let select = unfinished();
        let waiting = self
            .store
            .aggregate(&select, sql!("count()"), Sql::default());
        if waiting.await?.pop().unwrap_or(0u64) >= MAX_UNFINISHED {
            let why = format!("{MAX_UNFINISHED} erasures are unfinished: wait for some of them");
            return Err(Error::Unavailable(why));
        }
        // Refuses now if another server writes one of the backends.
        for holder in &self.holders {
            holder.store.begin(&Request::default()).await?;
        }
        let mut transaction = self.store.begin(&Request::default()).await?;
        transaction.wake_purges();
        let erasure = Erasure {
            id: Id::random(),
            subject: written(subject),
            round: Raw::NULL,
            removed: Raw(Object::default().to_json()),
            not_reached: written([(); 0]),
            created_at: Time::now(),
            ..Erasure::default()
        };
        transaction.commit_record(erasure).await
    }

    pub async fn find(&self, id: &str) -> Result<Arc<Erasure>> {
        self.store.find(id).await
    }

    pub fn held_up(&self) -> Option<String> {
        self.held_up.lock().clone()
    }

    async fn finish_and_report(&self) -> Result<()> {
        let Err(error) = self.finish_all().await else {
            return Ok(());
        };
        if self.held_up.lock().replace(error.to_string()).is_none() {
            tracing::warn!("erasures are held up: GET /api/v1/erasures/{{id}} says why");
        }
        Err(Error::Unavailable("an erasure failed".to_owned()))
    }

    async fn finish_all(&self) -> Result<()> {
        let oldest = unfinished().order(Erasure::CREATED_AT, Direction::Ascending);
        let oldest = oldest.limit(0, FINISHED_TOGETHER);
        loop {
            let found = self.store.select(&oldest).await?.into_iter();
            let mut erasures = Vec::from_iter(found.map(Arc::unwrap_or_clone));
            if erasures.is_empty() {
                self.held_up.lock().take();
                return Ok(());
            }
            for erasure in &mut erasures {
                self.delete_records(erasure).await?;
            }
            self.clear_disk(&mut erasures).await?;
            self.held_up.lock().take();
        }
    }

    async fn delete_records(&self, erasure: &mut Erasure) -> Result<()> {
        let rounds = Rounds {
            signals: &self.signals,
            memory: self.memory.as_deref(),
            holders: &self.holders,
        };
        while erasure.stage == Stage::Records {
            let Some(Round { subject, is_last }) = read(&erasure.round)? else {
                let round = rounds.find(read(&erasure.subject)?).await?;
                erasure.count(&rounds.count(&round.subject).await?)?;
                erasure.round = written(round);
                self.save(std::slice::from_ref(erasure)).await?;
                continue;
            };
            rounds.delete(&subject).await?;
            erasure.round = Raw::NULL;
            if is_last {
                (erasure.subject, erasure.stage) = (Raw::NULL, Stage::Journal);
            }
            self.save(std::slice::from_ref(erasure)).await?;
        }
        Ok(())
    }

    /// After a crash it starts over, whichever of these stages was reached.
    async fn clear_disk(&self, erasures: &mut [Erasure]) -> Result<()> {
        let disk = Disk::new(&self.signals, &self.store, &self.holders);
        let emptied = disk.empty_journals().await?;
        for erasure in &mut *erasures {
            erasure.count(&[("damagedFiles", emptied.damaged_files)])?;
        }
        self.advance(erasures, Stage::Rows).await?;
        disk.remove_rows(&emptied).await?;
        self.advance(erasures, Stage::Files).await?;
        disk.remove_files().await?;
        let not_reached = written(disk.not_reached(&self.domains_off).await?);
        for erasure in &mut *erasures {
            (erasure.not_reached, erasure.finished_at) = (not_reached.clone(), Some(Time::now()));
        }
        self.advance(erasures, Stage::Done).await
    }

    async fn advance(&self, erasures: &mut [Erasure], stage: Stage) -> Result<()> {
        for erasure in &mut *erasures {
            erasure.stage = erasure.stage.max(stage);
        }
        self.save(erasures).await
    }

    /// Only the worker writes an erasure again, so it needs no lock.
    async fn save(&self, erasures: &[Erasure]) -> Result<()> {
        let mut transaction = self.store.begin(&Request::default()).await?;
        for erasure in erasures {
            transaction.put(erasure.clone())?;
        }
        transaction.commit(()).await
    }
}
