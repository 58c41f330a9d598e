//! The state of one ClickHouse database, with its journal.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{RwLock, watch};

use super::error::Result;
use super::locks::Locks;
use super::record::row::Record;
use super::record::table::Table;
use super::request::Remembered;
use super::role::Role;
use super::session::Session;
use crate::clickhouse::ClickHouse;
use crate::journal::{Drain, Journal, Seq};

#[derive(Clone)]
pub struct Options {
    /// The backend's name in the configuration.
    pub backend: String,
    /// No other server can reach this ClickHouse, so a claim that is not ours is stale.
    pub exclusive: bool,
    pub ack_stored: bool,
    pub journal_budget: u64,
    pub cache_bytes: u64,
    pub vector_cache_bytes: u64,
    pub batch_bytes: u64,
    pub batch_interval: Duration,
    pub wait_timeout: Duration,
}

#[derive(Clone)]
pub struct Store(Arc<Shared>);

pub struct Shared {
    pub options: Options,
    pub clickhouse: ClickHouse,
    pub journal: Journal,
    pub(super) dir: PathBuf,
    pub(super) tables: Vec<&'static Table>,
    pub(super) role: Role,
    /// Transactions hold it shared. Changing the epoch or clearing a domain holds it exclusively.
    pub(super) gate: Arc<RwLock<()>>,
    pub(super) locks: Locks,
    /// Why the journal's oldest batch cannot be stored, if retrying alone will not mend it.
    pub(super) stuck: Mutex<Option<String>>,
    /// Changes whenever a purge is committed.
    pub(super) purges: watch::Sender<()>,
}

impl Deref for Store {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Store {
    /// Touches only `dir`. Nothing reaches ClickHouse until [`Self::run`] has the drain.
    pub fn open(
        dir: &Path,
        clickhouse: ClickHouse,
        mut tables: Vec<&'static Table>,
        options: Options,
    ) -> anyhow::Result<(Self, Drain)> {
        let (journal, drain) = Journal::open(dir, options.journal_budget)?;
        tables.push(Remembered::TABLE);
        let shared = Shared {
            role: Role::open(dir)?,
            dir: dir.to_owned(),
            options,
            clickhouse,
            journal,
            tables,
            gate: Arc::default(),
            locks: Locks::new(),
            stuck: Mutex::default(),
            purges: watch::Sender::new(()),
        };
        Ok((Self(Arc::new(shared)), drain))
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) async fn wait_stored(&self, seq: Seq) -> Result<()> {
        let waited = self.journal.wait_stored(seq, self.options.wait_timeout);
        Ok(waited.await?)
    }

    pub(super) fn session(&self) -> Option<Arc<Session>> {
        self.role.session()
    }
}
