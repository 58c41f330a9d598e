//! A table's real storage: the table itself or, on a cluster, its local table on every server.
//!
//! Reads and inserts name a table as `schema/` does, and need none of this.

use std::time::Duration;

use super::client::ClickHouse;
use super::cluster;
use super::error::Error;
use super::query::{Lane, Query};
use super::sql::{Sql, sql};

const POLL: Duration = Duration::from_millis(250);

impl ClickHouse {
    /// Runs an `ALTER` or `SYSTEM` statement on the storage of `table`, everywhere. `sql` is given
    /// the SQL that goes where the table's name would:
    ///
    /// ```text
    /// clickhouse.on_storage("span_rows", |it| sql!("ALTER TABLE {it} DROP PARTITION {day}", it, day))
    /// ```
    ///
    /// After an error, some servers may have run it, so it must be safe to repeat.
    pub async fn on_storage(&self, table: &str, sql: impl FnOnce(Sql) -> Sql) -> Result<(), Error> {
        let Some(cluster) = &self.location().cluster else {
            return self.execute(self.statement(sql(Sql::trusted(table)))).await;
        };
        let storage = cluster::on_cluster(cluster, Sql::trusted(self.storage_name(table)));
        let statement = [sql(storage)];
        let done = cluster::execute(&self.0.servers, cluster, &statement);
        self.within(self.limits().insert_timeout, done).await
    }

    /// Like [`Self::select`], for `system.parts`, `system.mutations` and others that have the
    /// columns `database` and `table`. Every server runs it, and their rows are put together:
    /// so a `GROUP BY` or a `LIMIT` holds for each server. `sql` is given the condition that picks
    /// the storage of `tables`:
    ///
    /// ```text
    /// clickhouse.select_of_storage(&["span_rows"], |it| {
    ///     sql!("SELECT DISTINCT partition FROM system.parts WHERE {it} AND active", it)
    /// })
    /// ```
    pub fn select_of_storage(&self, tables: &[&str], sql: impl FnOnce(Sql) -> Sql) -> Query {
        let ours = sql!(
            "database = {database} AND table IN {tables}",
            database = self.location().database(),
            tables = Vec::from_iter(tables.iter().map(|table| self.storage_name(table))),
        );
        let sql = sql(ours);
        match &self.location().cluster {
            Some(cluster) => self.select(cluster::on_every_server(cluster, sql)),
            None => self.select(sql),
        }
    }

    /// Runs an `UPDATE` or a `DELETE` of `ALTER TABLE` to its end. It polls, in `lane`, since a
    /// mutation of a large table outlasts any request's timeout.
    pub async fn mutate(&self, table: &str, command: Sql, lane: Lane) -> Result<(), Error> {
        // A profile may make it wait. Replicas may run a subquery a moment apart, which callers allow for.
        let settings = sql!("mutations_sync = 0, allow_nondeterministic_mutations = 1");
        let alter = |it| {
            sql!(
                "ALTER TABLE {it} {command} SETTINGS {settings}",
                it,
                command,
                settings
            )
        };
        self.on_storage(table, alter).await?;
        let running = self.select_of_storage(&[table], |ours| {
            sql!(
                "SELECT mutation_id FROM system.mutations WHERE {ours} AND NOT is_done",
                ours
            )
        });
        self.outlast(running.in_lane(lane)).await
    }

    /// Waits until all the names that `query` returns now have gone from its result.
    pub async fn outlast(&self, query: Query) -> Result<(), Error> {
        let mut left: Vec<String> = self.fetch(query.clone()).await?;
        while !left.is_empty() {
            tokio::time::sleep(POLL).await;
            let now: Vec<String> = self.fetch(query.clone()).await?;
            left.retain(|name| now.contains(name));
        }
        Ok(())
    }

    pub(super) fn storage_name(&self, table: &str) -> String {
        match self.location().cluster {
            Some(_) => cluster::local_name(table),
            None => table.to_owned(),
        }
    }
}
