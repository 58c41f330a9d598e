//! Lock, read, write, commit. Dropping a transaction before its commit changes nothing.

use std::sync::Arc;

use indexmap::IndexMap;
use tokio::sync::{OwnedMutexGuard, OwnedRwLockReadGuard};

use super::entry;
use super::error::{Error, Result};
use super::locks::Level;
use super::receipt::Outcome;
use super::record::codec;
use super::record::row::{Key, Record, Row};
use super::request::{Remembered, Request};
use super::select::Select;
use super::session::Session;
use super::store::Store;
use crate::support::work::sized_work;

pub struct Transaction {
    pub(super) store: Store,
    session: Arc<Session>,
    request: Request,
    /// The guard of the store's gate, shared or exclusive. It is held until the rows are visible.
    gate: Box<dyn Send + Sync>,
    locks: Vec<OwnedMutexGuard<()>>,
    level: Option<Level>,
    /// Assigned at the first write, when every lock is held, so that it increases for each key.
    version: Option<u64>,
    rows: IndexMap<Key, Arc<dyn Row>>,
    on_commit: Vec<Box<dyn FnOnce() + Send + Sync>>,
}

/// A lock without a transaction. It blocks writes to some records, so that what a domain derives
/// from them stays current.
pub struct Hold {
    /// What was derived under another epoch is stale.
    pub epoch: u32,
    _gate: OwnedRwLockReadGuard<()>,
    _locks: Vec<OwnedMutexGuard<()>>,
}

impl Store {
    /// Fails with [`Error::Repeated`] if the request's idempotency key has a receipt.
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
            on_commit: Vec::new(),
        };
        if let Some(idempotency) = &request.idempotency {
            transaction.lock(Level::Request, &[&idempotency.key]).await;
            if let Some(remembered) = self.get::<Remembered>(&[&idempotency.key]).await? {
                let receipt = idempotency.recall(&remembered)?;
                transaction.acknowledge(self.journal.acknowledged()).await?;
                return Err(Error::Repeated(receipt));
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

    /// Begins a transaction that runs with no other under way, and so needs no locks.
    pub async fn begin_alone(&self, request: &Request) -> Result<Transaction> {
        let session = self.claim().await?;
        let gate = self.gate.clone().write_owned().await;
        self.start(session, Box::new(gate), request).await
    }

    /// Deletes a record that nothing else depends on, if it exists.
    pub async fn delete<R: Record>(&self, request: &Request, id: &str) -> Result<()> {
        self.delete_key::<R>(request, &[id]).await
    }

    /// Like [`Self::delete`], for a record whose lock is the last part of its key.
    pub async fn delete_key<R: Record>(&self, request: &Request, key: &[&str]) -> Result<()> {
        let mut transaction = self.begin(request).await?;
        transaction.lock(Level::Record, &key[key.len() - 1..]).await;
        let record = self.get_light::<R>(key).await?;
        transaction.require(record.as_deref())?;
        if let Some(record) = record {
            transaction.delete(&*record);
        }
        transaction.commit(()).await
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
    pub async fn lock_record<R: Record>(&mut self, id: &str) -> Result<Option<Arc<R>>> {
        self.lock(Level::Record, &[id]).await;
        let record = self.store.get(&[id]).await?;
        self.require(record.as_deref())?;
        Ok(record)
    }

    /// Checks the request's preconditions against the record that it is about.
    pub fn require<R: Record>(&mut self, current: Option<&R>) -> Result<()> {
        let version = current.map(|record| record.meta().version);
        if !self.request.allows(version) {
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

    /// False if it is certain, without a read, that `group` has no such records.
    pub fn may_have_group<R: Record>(&self, group: &str) -> bool {
        self.session.cache.may_have_group(R::TABLE.name, group)
    }

    /// Above that of every earlier write to a locked key.
    pub(super) fn version(&mut self) -> u64 {
        *self
            .version
            .get_or_insert_with(|| self.session.next_number())
    }

    pub fn put<R: Record>(&mut self, mut record: R) -> Result<Arc<R>> {
        record.check()?;
        let meta = record.meta_mut();
        debug_assert!(!meta.light, "its heavy fields would be lost");
        meta.version = self.version();
        if meta.sequence == 0 {
            meta.sequence = self.session.next_number();
        }
        let record = Arc::new(record);
        self.rows.insert(record.key(), record.clone());
        Ok(record)
    }

    /// Only the key of `record` counts.
    pub fn delete<R: Record>(&mut self, record: &R) {
        let mut tombstone = codec::tombstone(record);
        tombstone.meta_mut().version = self.version();
        self.rows.insert(record.key(), Arc::new(tombstone));
    }

    pub async fn delete_all<R: Record>(&mut self, select: Select<R>) -> Result<()> {
        for record in self.store.select(&select.light()).await? {
            self.delete(&*record);
        }
        Ok(())
    }

    /// Runs once the rows are durable, while the locks are still held.
    pub fn on_commit(&mut self, action: impl FnOnce() + Send + Sync + 'static) {
        self.on_commit.push(Box::new(action));
    }

    /// Writes one record, and commits with it as the outcome.
    pub async fn commit_record<R: Record>(mut self, record: R) -> Result<Arc<R>> {
        let record = self.put(record)?;
        self.commit(record).await
    }

    /// Journals the rows, together with the receipt of `outcome` if the request may be repeated.
    pub async fn commit<T: Outcome>(mut self, outcome: T) -> Result<T> {
        if self.request.if_match.is_some() || self.request.if_absent {
            let reason = "and If-None-Match apply only to a request about one record";
            return Err(Error::invalid("If-Match", reason));
        }
        if let Some(idempotency) = self.request.idempotency.take() {
            self.put(idempotency.remember(outcome.receipt(!self.request.minimal)))?;
        }
        if self.rows.is_empty() {
            self.acknowledge(self.store.journal.acknowledged()).await?;
            return Ok(outcome);
        }
        // A task of its own, so that a caller who disconnects cannot stop it between the journal
        // and the cache.
        tokio::spawn(self.write()).await??;
        Ok(outcome)
    }

    async fn write(mut self) -> Result<()> {
        self.session.check_live()?;
        let rows = Vec::from_iter(self.rows.values().cloned());
        let bytes = rows.iter().map(|row| row.weight()).sum();
        let entry = sized_work(bytes, || entry::encode(self.session.epoch, &rows));
        let seq = self.store.journal.append(entry).await?;
        self.session.cache.apply(seq, self.rows.drain(..).collect());
        self.on_commit.drain(..).for_each(|action| action());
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
