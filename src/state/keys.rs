//! Loads the keys that exist into the writer's Bloom filter.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::bloom::BloomFilter;
use super::error::Result;
use super::record::table::Table;
use super::session::Session;
use super::store::Store;
use crate::clickhouse::{Lane, Sql, sql};
use crate::support::backoff::Backoff;

/// A filter of 192 MiB. Beyond that many keys, false positives rise, and each costs a query.
const MAX_KEYS: u64 = 1 << 27;
/// Sets the filter's minimum capacity from the cache's size: four million keys by default.
const CACHE_BYTES_PER_KEY: u64 = 32;
const FULLNESS_POLL: Duration = Duration::from_secs(1);

impl Store {
    /// Builds the session's Bloom filter, and rebuilds it whenever it fills up, since deleted runs
    /// and expired idempotency keys cannot be removed from it.
    pub(super) async fn keep_bloom_filter(self, session: Arc<Session>, first: oneshot::Sender<()>) {
        let backend = self.options.backend.clone();
        let loaded = metrics::gauge!("spanhouse_state_keys_loaded", "backend" => backend, "project" => self.clickhouse.project());
        loaded.set(0);
        let (mut first, mut backoff) = (Some(first), Backoff::default());
        while session.is_live() {
            let (filter, room) = match self.build_bloom_filter(&session).await {
                Ok(built) => built,
                Err(error) => {
                    tracing::debug!(%error, "cannot read the keys of the state; trying again");
                    backoff.wait().await;
                    continue;
                }
            };
            loaded.set(1);
            drop(first.take());
            let full = filter.added() + room / 2;
            while session.is_live() && filter.added() < full {
                tokio::time::sleep(FULLNESS_POLL).await;
            }
        }
    }

    /// Returns the filter and its capacity, which is twice the number of existing keys.
    async fn build_bloom_filter(&self, session: &Session) -> Result<(Arc<BloomFilter>, u64)> {
        let count = |table: &&Table| {
            // A key of several columns adds its group too.
            let (name, each) = (Sql::trusted(table.name), table.key().len().min(2));
            sql!("(SELECT count() FROM {name}) * {each}", name, each)
        };
        let counts = Sql::join(" + ", self.tables.iter().map(count));
        let sql = sql!("SELECT toUInt64(ifNull({counts}, 0))", counts);
        let query = self.clickhouse.select(sql).in_lane(Lane::StateList);
        let keys: Vec<u64> = self.clickhouse.fetch(query).await?;
        let least = self.options.cache_bytes / CACHE_BYTES_PER_KEY;
        let room = (2 * keys.iter().sum::<u64>()).max(least).min(MAX_KEYS);
        let filter = Arc::new(BloomFilter::new(room));
        // Writes from here on reach the filter through the cache, and earlier ones through
        // ClickHouse.
        session.cache.begin_bloom_filter(filter.clone());
        self.wait_stored(self.journal.acknowledged()).await?;
        for table in &self.tables {
            self.read_keys(table, &filter).await?;
        }
        session.cache.finish_bloom_filter();
        Ok((filter, room))
    }

    async fn read_keys(&self, table: &Table, filter: &BloomFilter) -> Result<()> {
        let part = |column| sql!("toString({column})", column);
        // It needs no bound on its size, since only a row at a time is in memory.
        let query = self.clickhouse.statement(sql!(
            "SELECT [{parts}] FROM {name} WHERE NOT row_deleted",
            parts = Sql::join(", ", table.key().iter().map(part)),
            name = Sql::trusted(table.name)
        ));
        let query = query.with_setting("max_threads", "1");
        let add = |key: Vec<String>| filter.add(table.name, &key);
        Ok(self.clickhouse.stream(query, add).await?)
    }
}
