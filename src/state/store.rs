//! The state of one ClickHouse database, with its journal. Reads by key are here.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use foldhash::HashMap;
use tokio::sync::RwLock;

use super::cache::Lookup;
use super::locks::Locks;
use super::outcome::OUTCOMES;
use super::writer::Writer;
use super::{Criteria, Error, Key, Result, Row, Select, TENANCY, Table};
use crate::clickhouse::ClickHouse;
use crate::journal::{Drain, Journal, Seq};

const KEYS_PER_QUERY: usize = 1000;

#[derive(Clone)]
pub struct Options {
    /// The backend's name in the configuration.
    pub backend: String,
    /// No other server can reach this ClickHouse, so a claim that is not ours is a leftover.
    pub exclusive: bool,
    pub ack_stored: bool,
    pub journal_budget: u64,
    pub cache_bytes: u64,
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
    pub(super) writer: Writer,
    /// Shared by transactions; taken alone to change the epoch or to clear a domain.
    pub(super) gate: Arc<RwLock<()>>,
    pub(super) locks: Locks,
    /// Why the journal's oldest batch cannot be stored, if retrying alone will not mend it.
    pub(super) stuck: Mutex<Option<String>>,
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
        tables.push(&OUTCOMES);
        let shared = Shared {
            writer: Writer::open(dir)?,
            dir: dir.to_owned(),
            options,
            clickhouse,
            journal,
            tables,
            gate: Arc::default(),
            locks: Locks::new(),
            stuck: Mutex::default(),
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

    pub async fn get(&self, table: &'static Table, key: &[&str]) -> Result<Option<Arc<Row>>> {
        let rows = self.read(table, vec![Key::new(table, key)], true).await?;
        Ok(rows.into_iter().next().flatten())
    }

    /// The record `id`, which must exist and be within the tenancy that `criteria` names.
    pub async fn find(
        &self,
        table: &'static Table,
        id: &str,
        criteria: &Criteria,
    ) -> Result<Arc<Row>> {
        let row = self.get(table, &[id]).await?;
        let row = row.filter(|row| criteria.admit(row, TENANCY));
        row.ok_or(Error::NotFound(table.noun))
    }

    /// Like [`Self::get`], but the row may lack its heavy fields.
    pub async fn get_light(&self, table: &'static Table, key: &[&str]) -> Result<Option<Arc<Row>>> {
        let rows = self.read(table, vec![Key::new(table, key)], false).await?;
        Ok(rows.into_iter().next().flatten())
    }

    /// The row of each key, in order.
    pub async fn get_many(
        &self,
        table: &'static Table,
        keys: Vec<Key>,
    ) -> Result<Vec<Option<Arc<Row>>>> {
        self.read(table, keys, true).await
    }

    async fn read(
        &self,
        table: &'static Table,
        keys: Vec<Key>,
        whole: bool,
    ) -> Result<Vec<Option<Arc<Row>>>> {
        let session = self.session();
        let cache = session.as_ref().map(|session| &session.cache);
        if cache.is_none() {
            self.wait_stored(self.journal.acknowledged()).await?;
        }
        let (mut rows, mut missing) = (vec![None; keys.len()], Vec::new());
        for (index, key) in keys.iter().enumerate() {
            match cache.map(|cache| cache.look_up(key, whole)) {
                Some(Lookup::Known(row)) => rows[index] = row,
                Some(Lookup::Unknown(ticket)) => missing.push((index, Some(ticket))),
                None => missing.push((index, None)),
            }
        }
        while !missing.is_empty() {
            let some = missing.split_off(missing.len().saturating_sub(KEYS_PER_QUERY));
            let wanted = Vec::from_iter(some.iter().map(|(index, _)| &keys[*index]));
            let select = Select::all(table).keys(&wanted);
            let select = if whole { select } else { select.light() };
            let found = self.select_stored(&select).await?;
            let found: HashMap<_, _> = found.into_iter().map(|row| (row.key(), row)).collect();
            for (index, ticket) in some {
                rows[index] = found.get(&keys[index]).cloned();
                if let (Some(cache), Some(ticket), true) = (cache, ticket, table.cached) {
                    cache.fill(keys[index].clone(), rows[index].clone(), ticket);
                }
            }
        }
        Ok(rows)
    }
}
