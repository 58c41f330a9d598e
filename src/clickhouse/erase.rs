//! Removing rows from the disk, and knowing when they are gone.

use std::time::Duration;

use super::client::ClickHouse;
use super::error::Error;
use super::query::Lane;
use super::sql::{Sql, sql};

const POLL: Duration = Duration::from_millis(500);
const KEYS_PER_DELETION: usize = 100_000;

impl ClickHouse {
    /// Whether a query has a row. It may take as long as it needs.
    pub async fn has_rows(&self, query: Sql) -> Result<bool, Error> {
        let first = sql!("SELECT toUInt64(1) FROM ({query}) LIMIT 1", query);
        Ok(!self.scan::<u64>(first).await?.is_empty())
    }

    /// A read with no limit on its time, for background work. The statement must bound its result.
    pub async fn scan<Row>(&self, query: Sql) -> Result<Vec<Row>, Error>
    where
        Row: clickhouse::RowOwned + clickhouse::RowRead,
    {
        let rows = parking_lot::Mutex::new(Vec::new());
        let query = self.select_for_insert(query);
        self.stream(query, |row| rows.lock().push(row)).await?;
        Ok(rows.into_inner())
    }

    /// Looks first, since even a mutation that changes nothing replaces every part.
    pub async fn delete_rows(&self, table: &str, rows: &Sql) -> Result<(), Error> {
        let name = Sql::identifier(table);
        if !self
            .has_rows(sql!("SELECT 1 FROM {name} WHERE {rows}", name, rows))
            .await?
        {
            return Ok(());
        }
        self.mutate(table, sql!("DELETE WHERE {rows}", rows), Lane::Ingest)
            .await
    }

    /// For a condition that must itself be forgotten. ClickHouse keeps a mutation's text, so that
    /// names the rows by `key`, a `UInt64` that tells nothing of them.
    pub async fn delete_unquoted(&self, table: &str, key: &Sql, rows: &Sql) -> Result<(), Error> {
        let query = sql!(
            "SELECT DISTINCT {key} FROM {name} WHERE {rows} LIMIT {most}",
            key,
            name = Sql::identifier(table),
            rows,
            most = KEYS_PER_DELETION,
        );
        loop {
            let keys: Vec<u64> = self.scan(query.clone()).await?;
            let is_last = keys.len() < KEYS_PER_DELETION;
            if !keys.is_empty() {
                let command = sql!("DELETE WHERE {key} IN {keys}", key, keys);
                self.mutate(table, command, Lane::Ingest).await?;
            }
            if is_last {
                return Ok(());
            }
        }
    }

    /// Returns once the parts that merges and mutations have replaced so far are deleted.
    pub async fn outlast_replaced_parts(&self, tables: &[&str]) -> Result<(), Error> {
        // After a start, ClickHouse takes a while to list the replaced parts that it has on disk.
        for table in tables {
            self.prompt("WAIT LOADING PARTS", table).await?;
        }
        // Naming `_state` also shows the parts that are being deleted.
        let replaced = self.select_of_storage(tables, |ours| {
            sql!(
                "SELECT toString(table), name FROM system.parts
                 WHERE {ours} AND _state != 'Active' AND _state != 'PreActive'",
                ours
            )
        });
        let replaced = replaced.in_lane(Lane::Ingest);
        let mut left: Vec<(String, String)> = self.fetch(replaced.clone()).await?;
        while !left.is_empty() {
            for table in tables {
                // An idle table looks for such parts only every five minutes.
                if left.iter().any(|(of, _)| *of == self.storage_name(table)) {
                    self.prompt("START CLEANUP", table).await?;
                }
            }
            tokio::time::sleep(POLL).await;
            let now: Vec<(String, String)> = self.fetch(replaced.clone()).await?;
            let now = foldhash::HashSet::from_iter(now);
            left.retain(|part| now.contains(part));
        }
        Ok(())
    }

    /// A `SYSTEM` statement that a user may lack the right to, and that we can do without.
    async fn prompt(&self, action: &'static str, table: &str) -> Result<(), Error> {
        let statement = |it| sql!("SYSTEM {action} {it}", action = Sql::trusted(action), it);
        match self.on_storage(table, statement).await {
            Err(error) if error.is_denied() => Ok(()),
            other => other,
        }
    }

    /// As `table/part`, the first hundred of each server. `None` if our user may not see them.
    pub async fn detached_parts(&self, tables: &[&str]) -> Result<Option<Vec<String>>, Error> {
        let query = self.select_of_storage(tables, |ours| {
            sql!(
                "SELECT concat(table, '/', name) FROM system.detached_parts WHERE {ours} LIMIT 100",
                ours
            )
        });
        match self.fetch(query.in_lane(Lane::Ingest)).await {
            Err(error) if error.is_denied() => Ok(None),
            parts => parts.map(Some),
        }
    }
}
