//! Durable, resumable erasure, for any domain.
//!
//! In one transaction, a domain rewrites or deletes every record of some id and calls
//! [`Transaction::begin_purge`]. A worker, [`Store::run_purges`], then removes all older rows of
//! that id from the journal, the tables and the disk. Its progress is a record too, so it resumes
//! after a restart, and each of its steps is idempotent.

use std::sync::Arc;
use std::time::Duration;

use super::erase::{Erasure, Target};
use super::error::Result;
use super::record::row::Record;
use super::record::table::Field;
use super::record::value::{Choice, Id, choice};
use super::request::Request;
use super::select::Select;
use super::store::Store;
use super::time::Time;
use super::transaction::Transaction;
use crate::clickhouse::sql;
use crate::support::backoff::Backoff;

/// How often the worker checks whether this server became the writer, or retries after an error.
const POLL: Duration = Duration::from_secs(1);

choice! {
    /// What is being erased, in order.
    pub enum Stage { Journal = "journal", Rows = "rows", Files = "files", Done = "done" }
}

/// A record that asks for an erasure and keeps its progress. Each kind of subject has its own
/// table of them, so that equal ids of different kinds stay apart.
pub trait Purge: Record {
    const FIELDS: PurgeFields<Self>;
}

/// The fields of a [`Purge`] that the worker uses. A domain sets only the subject.
pub struct PurgeFields<P> {
    /// The id of what is erased.
    pub subject: Field<P, Id>,
    pub stage: Field<P, Stage>,
    pub finished_at: Field<P, Option<Time>>,
    pub below_version: Field<P, u64>,
}

impl Transaction {
    /// Every record of the subject in the purge's targets must be put or deleted in this same
    /// transaction, and be locked against new ones: all rows from before it will be erased.
    pub fn begin_purge<P: Purge>(&mut self, mut purge: P) -> Result<Arc<P>> {
        *(P::FIELDS.stage.get_mut)(&mut purge) = Stage::Journal;
        *(P::FIELDS.below_version.get_mut)(&mut purge) = self.version();
        self.wake_purges();
        self.put(purge)
    }

    /// Has the workers of [`Store::run_when_asked`] look for work once this is committed.
    pub fn wake_purges(&mut self) {
        let store = self.store.clone();
        self.on_commit(move || store.purges.send_replace(()));
    }
}

impl Store {
    /// Finishes the purges of one kind while this server is the writer. Never returns.
    pub async fn run_purges<P: Purge>(&self, targets: &[Target]) {
        self.run_when_asked(|| self.finish_purges::<P>(targets))
            .await;
    }

    /// Calls `finish` until it succeeds whenever this server becomes the writer, and after each
    /// [`Transaction::wake_purges`]. In between it asks ClickHouse nothing. Never returns.
    pub async fn run_when_asked<Done: Future<Output = Result<()>>>(
        &self,
        finish: impl Fn() -> Done,
    ) {
        let mut requested = self.purges.subscribe();
        // The epoch in which nothing was left to do.
        let (mut finished_in, mut backoff) = (None, Backoff::default());
        loop {
            let epoch = self.session().map(|session| session.epoch);
            if epoch.is_some() && epoch != finished_in {
                match finish().await {
                    Ok(()) => (finished_in, backoff) = (epoch, Backoff::default()),
                    Err(error) => {
                        tracing::debug!(%error, "a purge is held up; trying again");
                        backoff.wait().await;
                    }
                }
            }
            if tokio::time::timeout(POLL, requested.changed())
                .await
                .is_ok()
            {
                finished_in = None;
            }
        }
    }

    async fn finish_purges<P: Purge>(&self, targets: &[Target]) -> Result<()> {
        let (stage, done) = (P::FIELDS.stage, Stage::Done.word());
        let unfinished = Select::<P>::all().filter(sql!("{stage} != {done}", stage, done));
        let purges = self.select(&unfinished).await?;
        if purges.is_empty() {
            return Ok(());
        }
        let erasures = Vec::from_iter(purges.iter().map(|purge| Erasure {
            id: (P::FIELDS.subject.get)(purge).clone(),
            below_version: *(P::FIELDS.below_version.get)(purge),
        }));
        self.erase_journal().await?;
        self.erase_superseded(erasures.iter().map(|it| &*it.id))
            .await?;
        self.set_stage(&purges, Stage::Rows).await?;
        self.erase_rows(targets, &erasures).await?;
        self.set_stage(&purges, Stage::Files).await?;
        self.erase_parts(targets).await?;
        self.set_stage(&purges, Stage::Done).await
    }

    /// Only the worker writes a purge again, so it needs no lock.
    async fn set_stage<P: Purge>(&self, purges: &[Arc<P>], stage: Stage) -> Result<()> {
        let mut transaction = self.begin(&Request::default()).await?;
        for purge in purges {
            let mut purge = P::clone(purge);
            *(P::FIELDS.stage.get_mut)(&mut purge) = stage;
            *(P::FIELDS.finished_at.get_mut)(&mut purge) = (stage == Stage::Done).then(Time::now);
            transaction.put(purge)?;
        }
        transaction.commit(()).await
    }
}
