//! Lock, read, write, commit. Dropping a transaction before its commit changes nothing.

use std::sync::Arc;

use indexmap::IndexMap;
use tokio::sync::{OwnedMutexGuard, OwnedRwLockReadGuard};

use super::outcome::OUTCOMES;
use super::writer::Session;
use super::{Error, Key, Level, Outcome, Request, Result, Row, Select, Store, Table};
use super::{record, sized_work};

pub struct Transaction {
    store: Store,
    session: Arc<Session>,
    request: Request,
    /// Whatever is held, it is held until the rows are visible.
    gate: Box<dyn Send + Sync>,
    locks: Vec<OwnedMutexGuard<()>>,
    level: Option<Level>,
    /// Drawn at the first write, when every lock is held, so that it grows for each key.
    version: Option<u64>,
    rows: IndexMap<Key, Arc<Row>>,
    on_commit: Option<Box<dyn FnOnce() + Send + Sync>>,
}

/// Keeps writers off some records, so that what a domain derives from them stays current.
pub struct Hold {
    /// What was derived under another epoch is stale.
    pub epoch: u32,
    _gate: OwnedRwLockReadGuard<()>,
    _locks: Vec<OwnedMutexGuard<()>>,
}

impl Store {
    /// Fails with [`Error::Repeated`] if the request's idempotency key has an outcome.
    pub async fn begin(&self, request: &Request) -> Result<Transaction> {
        loop {
            let session = self.claim().await?;
            let gate = self.gate.clone().read_owned().await;
            if session.is_live() {
                return self.start(session, Box::new(gate), request).await;
            }
        }
    }

    async fn start(
        &self,
        session: Arc<Session>,
        gate: Box<dyn Send + Sync>,
        request: &Request,
    ) -> Result<Transaction> {
        self.check_flushing()?;
        let mut transaction = Transaction {
            store: self.clone(),
            session,
            request: request.clone(),
            gate,
            locks: Vec::new(),
            level: None,
            version: None,
            rows: IndexMap::new(),
            on_commit: None,
        };
        if let Some(idempotency) = &request.idempotency {
            transaction.lock(Level::Request, &[&idempotency.key]).await;
            if let Some(row) = self.get(&OUTCOMES, &[&idempotency.key]).await? {
                let outcome = idempotency.recall(&row)?;
                transaction.acknowledge(self.journal.acknowledged()).await?;
                return Err(Error::Repeated(outcome));
            }
        }
        Ok(transaction)
    }

    /// `None` unless this server is the writer, since only then may it cache.
    pub async fn hold(&self, level: Level, keys: &[&str]) -> Option<Hold> {
        self.session()?;
        let gate = self.gate.clone().read_owned().await;
        Some(Hold {
            epoch: self.session()?.epoch,
            _gate: gate,
            _locks: self.locks.take(level, keys).await,
        })
    }

    /// Deletes every record of `tables`, with no other transaction under way.
    pub async fn clear(
        &self,
        request: &Request,
        tables: &[&'static Table],
        on_commit: impl FnOnce() + Send + Sync + 'static,
    ) -> Result<Outcome> {
        let session = self.claim().await?;
        let gate = self.gate.clone().write_owned().await;
        let mut transaction = self.start(session, Box::new(gate), request).await?;
        for table in tables {
            transaction.delete_all(Select::all(table)).await?;
        }
        transaction.on_commit(on_commit);
        transaction.commit(Outcome::default()).await
    }

    /// Deletes a record that nothing else depends on, if it exists.
    pub async fn delete(
        &self,
        request: &Request,
        table: &'static Table,
        id: &str,
    ) -> Result<Outcome> {
        let mut transaction = self.begin(request).await?;
        if let Some(row) = transaction.lock_record(table, id).await? {
            transaction.delete(&row);
        }
        transaction.commit(Outcome::default()).await
    }
}

impl Transaction {
    pub async fn lock(&mut self, level: Level, keys: &[&str]) {
        debug_assert!(self.level < Some(level) && self.version.is_none());
        self.level = Some(level);
        let guards = self.store.locks.take(level, keys).await;
        self.locks.extend(guards);
    }

    /// Locks and reads the record that the request is about, and checks its preconditions.
    pub async fn lock_record(
        &mut self,
        table: &'static Table,
        id: &str,
    ) -> Result<Option<Arc<Row>>> {
        self.lock(Level::Record, &[id]).await;
        let row = self.store.get(table, &[id]).await?;
        self.require(row.as_deref())?;
        Ok(row)
    }

    /// Checks the request's preconditions against the record that it is about.
    pub fn require(&mut self, current: Option<&Row>) -> Result<()> {
        if !self.request.allows(current) {
            return Err(Error::Precondition);
        }
        (self.request.if_match, self.request.if_absent) = (None, false);
        Ok(())
    }

    pub fn is_on(&self, store: &Store) -> bool {
        self.store.is(store)
    }

    pub fn epoch(&self) -> u32 {
        self.session.epoch
    }

    /// False if it is certain, without a read, that `table` has no rows in `group`.
    pub fn may_have_group(&self, table: &Table, group: &str) -> bool {
        self.session.cache.may_have_group(table, group)
    }

    /// Above that of every earlier write to a locked key.
    pub fn version(&mut self) -> u64 {
        *self
            .version
            .get_or_insert_with(|| self.session.next_number())
    }

    pub fn put(&mut self, mut row: Row) -> Result<Arc<Row>> {
        debug_assert!(row.whole);
        row.check()?;
        row.version = self.version();
        if row.sequence == 0 {
            row.sequence = self.session.next_number();
        }
        let row = Arc::new(row);
        self.rows.insert(row.key(), row.clone());
        Ok(row)
    }

    /// Only the key of `row` counts.
    pub fn delete(&mut self, row: &Row) {
        let key = ..row.table.key_len;
        let mut tombstone = Row::new(row.table);
        tombstone.values[key].clone_from_slice(&row.values[key]);
        (tombstone.version, tombstone.deleted) = (self.version(), true);
        self.rows.insert(row.key(), Arc::new(tombstone));
    }

    pub async fn delete_all(&mut self, select: Select) -> Result<()> {
        let rows = self.store.select(&select.light()).await?;
        rows.iter().for_each(|row| self.delete(row));
        Ok(())
    }

    /// Runs once the rows are durable, while the locks are still held.
    pub fn on_commit(&mut self, action: impl FnOnce() + Send + Sync + 'static) {
        self.on_commit = Some(Box::new(action));
    }

    /// Writes one record, and commits with it as the outcome.
    pub async fn commit_record(mut self, row: Row) -> Result<Outcome> {
        let row = self.put(row)?;
        self.commit(Outcome::from(&*row)).await
    }

    /// Journals the rows, with `outcome` for any repeat of the request.
    pub async fn commit(mut self, mut outcome: Outcome) -> Result<Outcome> {
        if self.request.if_match.is_some() || self.request.if_absent {
            let reason = "and If-None-Match apply only to a request about one record";
            return Err(Error::invalid("If-Match", reason));
        }
        if self.request.minimal {
            outcome.body = Default::default();
        }
        if let Some(idempotency) = self.request.idempotency.take() {
            self.put(idempotency.remember(&outcome))?;
        }
        if self.rows.is_empty() {
            self.acknowledge(self.store.journal.acknowledged()).await?;
            return Ok(outcome);
        }
        // A task of its own, so that a caller who leaves cannot part the cache from the journal.
        let stopped = |_| Error::Unavailable("the server is shutting down".to_owned());
        tokio::spawn(self.write()).await.map_err(stopped)??;
        Ok(outcome)
    }

    async fn write(mut self) -> Result<()> {
        self.session.check_live()?;
        let rows = Vec::from_iter(self.rows.values().cloned());
        let bytes = rows.iter().map(|row| row.weight()).sum();
        let record = sized_work(bytes, || record::encode(self.session.epoch, &rows));
        let seq = self.store.journal.append(record).await?;
        self.session.cache.apply(seq, self.rows.drain(..).collect());
        if let Some(action) = self.on_commit.take() {
            action();
        }
        self.locks.clear();
        self.gate = Box::new(());
        self.acknowledge(seq).await
    }

    async fn acknowledge(&self, seq: u64) -> Result<()> {
        if !self.store.options.ack_stored {
            return Ok(());
        }
        self.store.wait_stored(seq).await.map_err(|error| {
            Error::Unavailable(format!(
                "the write is journaled and will apply, but {error}"
            ))
        })?;
        self.session.check_live()
    }
}
