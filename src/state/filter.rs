//! Answers "is this id new?" from memory: a Bloom filter of every key and group that exists.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use fastbloom::AtomicBloomFilter;
use tokio::sync::oneshot;

use super::writer::Session;
use super::{Result, Store, Table};
use crate::clickhouse::Error as ClickHouseError;
use crate::support::backoff::Backoff;

/// When it is full, one new id in 150 still costs a read.
const BITS_PER_KEY: u64 = 12;
const HASHES: u32 = 4;
/// 192 MiB. Beyond that many keys, more and more new ids cost a read.
const MAX_KEYS: u64 = 1 << 27;
/// With the default cache, the least room is for four million keys.
const CACHE_BYTES_PER_KEY: u64 = 32;
const FULLNESS_POLL: Duration = Duration::from_secs(1);

pub struct Filter {
    bits: AtomicBloomFilter,
    hasher: foldhash::quality::RandomState,
    added: AtomicU64,
}

impl Filter {
    fn new(keys: u64) -> Self {
        Self {
            bits: AtomicBloomFilter::with_num_bits((keys * BITS_PER_KEY) as usize).hashes(HASHES),
            hasher: Default::default(),
            added: AtomicU64::new(0),
        }
    }

    fn hash(&self, table: &str, parts: &[impl AsRef<str>]) -> u64 {
        let chain = |hash, part: &str| self.hasher.hash_one((hash, part));
        parts
            .iter()
            .map(AsRef::as_ref)
            .fold(self.hasher.hash_one(table), chain)
    }

    /// Adds a key, and its group.
    pub fn add(&self, table: &str, key: &[String]) {
        for parts in [key, &key[..1]] {
            let was_there = self.bits.insert_hash(self.hash(table, parts));
            self.added.fetch_add(u64::from(!was_there), Relaxed);
        }
    }

    /// `parts` is a key or a group.
    pub fn may_have(&self, table: &str, parts: &[impl AsRef<str>]) -> bool {
        self.bits.contains_hash(self.hash(table, parts))
    }
}

impl Store {
    /// Builds the session's filter, and again whenever it has filled up, since it cannot forget
    /// deleted runs and expired idempotency keys.
    pub(super) async fn keep_filter(self, session: Arc<Session>, first: oneshot::Sender<()>) {
        let backend = self.options.backend.clone();
        let loaded = metrics::gauge!("spanhouse_state_keys_loaded", "backend" => backend);
        loaded.set(0);
        let (mut first, mut backoff) = (Some(first), Backoff::default());
        while session.is_live() {
            let (filter, room) = match self.build_filter(&session).await {
                Ok(built) => built,
                Err(error) => {
                    tracing::debug!(%error, "cannot read the keys of the state; trying again");
                    backoff.wait().await;
                    continue;
                }
            };
            loaded.set(1);
            drop(first.take());
            let full = filter.added.load(Relaxed) + room / 2;
            while session.is_live() && filter.added.load(Relaxed) < full {
                tokio::time::sleep(FULLNESS_POLL).await;
            }
        }
    }

    /// Returns it with the number of keys that it has room for, twice those that exist.
    async fn build_filter(&self, session: &Session) -> Result<(Arc<Filter>, u64)> {
        let count = |table: &&Table| {
            format!(
                "(SELECT count() FROM {}) * {}",
                table.name,
                table.key_len.min(2)
            )
        };
        let counts = Vec::from_iter(self.tables.iter().map(count)).join(" + ");
        let sql = format!("SELECT toUInt64(ifNull({counts}, 0))");
        let keys: Vec<u64> = self.clickhouse.fetch(self.query(&sql)).await?;
        let least = self.options.cache_bytes / CACHE_BYTES_PER_KEY;
        let room = (2 * keys.iter().sum::<u64>()).max(least).min(MAX_KEYS);
        let filter = Arc::new(Filter::new(room));
        // Writes from here on reach it through the cache, and earlier ones through ClickHouse.
        session.cache.begin_filter(filter.clone());
        self.wait_stored(self.journal.acknowledged()).await?;
        for table in &self.tables {
            self.read_keys(table, &filter).await?;
        }
        session.cache.finish_filter();
        Ok((filter, room))
    }

    async fn read_keys(&self, table: &Table, filter: &Filter) -> Result<(), ClickHouseError> {
        let parts = table
            .key_fields()
            .iter()
            .map(|field| format!("toString({})", field.column));
        let (name, parts) = (table.name, Vec::from_iter(parts).join(", "));
        // It needs no bound on its size, since only a row at a time is in memory.
        let sql = format!("SELECT [{parts}] FROM {name} WHERE NOT row_deleted");
        let query = self
            .clickhouse
            .statement(&sql)
            .with_setting("max_threads", "1");
        let add = |key: Vec<String>| filter.add(name, &key);
        self.clickhouse.stream(query, add).await
    }
}
