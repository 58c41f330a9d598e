//! Inserts the journal's transactions into ClickHouse. A batch is retried until it succeeds.

use bytes::Bytes;
use futures_util::future::join_all;
use indexmap::IndexMap;

use super::entry::{self, Entry};
use super::error::{Error, Result};
use super::store::Store;
use crate::clickhouse::Insert;
use crate::journal::{Batch, BatchPolicy, Drain};
use crate::support::backoff::Backoff;
use crate::support::files;

/// The extension of a file of writes that a takeover kept from being stored.
pub const SUPERSEDED: &str = "superseded";
/// Bounds the memory that ClickHouse needs for one insert.
const INSERT_BYTES: usize = 32 << 20;

impl Store {
    /// The store's background work. Returns only if that panics.
    pub async fn run(self, drain: Drain) -> tokio::task::JoinError {
        let policy = BatchPolicy {
            max_bytes: self.options.batch_bytes,
            interval: self.options.batch_interval,
            in_flight: 1,
        };
        let store = self.clone();
        tokio::select! {
            panic = drain.run(policy, move |batch| store.clone().flush(batch)) => panic,
            never = self.keep_role() => never,
        }
    }

    /// Refuses more writes while ClickHouse refuses earlier ones.
    pub fn check_flushing(&self) -> Result<()> {
        match &*self.stuck.lock() {
            Some(why) => Err(Error::Unavailable(format!(
                "state writes are stopped until earlier ones can be stored: {why}"
            ))),
            None => Ok(()),
        }
    }

    fn set_stuck(&self, why: Option<String>) {
        let mut stuck = self.stuck.lock();
        if let (None, Some(why)) = (&*stuck, &why) {
            tracing::error!(
                backend = self.options.backend,
                "state writes are stopped: {why}"
            );
        }
        *stuck = why;
    }

    async fn flush(self, batch: Batch) {
        let mut backoff = Backoff::default();
        while let Err(error) = self.try_flush(&batch).await {
            match error {
                Error::ClickHouse(error) if !error.is_bad_data() => {}
                error => self.set_stuck(Some(error.to_string())),
            }
            backoff.wait().await;
        }
        self.set_stuck(None);
    }

    async fn try_flush(&self, batch: &Batch) -> Result<()> {
        let records = batch
            .records
            .iter()
            .map(|record| entry::decode(&record.payload, &self.tables));
        let newer = "the journal has a record of a newer format: upgrade spanhouse";
        let records = records.collect::<Option<Vec<_>>>();
        let records = records.ok_or_else(|| Error::Unavailable(newer.to_owned()))?;
        // The epoch is confirmed before each attempt, since a takeover may happen during an outage.
        let epoch = records.iter().map(|record| record.epoch).max().unwrap_or(0);
        if !self.confirm(epoch).await? {
            return self.set_aside(batch);
        }
        let tables = inserts(records, &batch.origin.name());
        // Wait for all inserts even if one fails, so that none is still running at the next epoch
        // check.
        let inserted = join_all(tables.iter().map(|inserts| self.insert_in_turn(inserts)));
        inserted.await.into_iter().collect()
    }

    async fn insert_in_turn(&self, inserts: &[Insert]) -> Result<()> {
        for insert in inserts {
            self.clickhouse.insert_once(insert).await?;
        }
        Ok(())
    }

    fn set_aside(&self, batch: &Batch) -> Result<()> {
        let path = self
            .dir
            .join(format!("{}.{SUPERSEDED}", batch.origin.name()));
        let copy = || files::fill_atomically(&path, |file| batch.origin.copy_to(file));
        let cannot = |why| Error::Unavailable(format!("cannot write {}: {why}", path.display()));
        tokio::task::block_in_place(copy).map_err(cannot)?;
        tracing::error!(
            copy = %path.display(),
            writes = batch.records.len(),
            "another server took over the state, so these writes will never be stored"
        );
        Ok(())
    }
}

/// For each table and set of columns, the inserts that carry its rows.
fn inserts(records: Vec<Entry>, batch_name: &str) -> Vec<Vec<Insert>> {
    let mut tables: IndexMap<(&str, Bytes), (Vec<Insert>, usize)> = IndexMap::new();
    let mut count = 0;
    for section in records.into_iter().flat_map(|record| record.sections) {
        let entry = tables.entry((section.table, section.header.clone()));
        let (inserts, bytes) = entry.or_default();
        if inserts.is_empty() || *bytes >= INSERT_BYTES {
            (count, *bytes) = (count + 1, 0);
            inserts.push(Insert {
                table: section.table,
                clause: "FORMAT RowBinaryWithNamesAndTypes".to_owned(),
                token: format!("{batch_name}-{count}"),
                data: vec![section.header],
            });
        }
        *bytes += section.rows.len();
        if let Some(insert) = inserts.last_mut() {
            insert.data.push(section.rows);
        }
    }
    tables.into_values().map(|(inserts, _)| inserts).collect()
}
