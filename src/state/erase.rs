//! Getting superseded rows off the disk, which otherwise waits for some merge.

use std::time::Duration;

use super::outcome::OUTCOMES;
use super::{Result, Store, Table, literal};
use crate::clickhouse::Query;

const IDS_PER_MUTATION: usize = 100;
const PARTS_POLL: Duration = Duration::from_millis(250);

/// The rows that have `id` and are older than `below_version`.
/// Every live row among them must have been written again in that version.
pub struct Erasure {
    pub id: String,
    pub below_version: u64,
}

/// Tables, each with the field that holds the id.
type Places<'a> = &'a [(&'static Table, &'static str)];

impl Store {
    /// Returns once no journal file holds a record that was acknowledged before the call.
    pub async fn erase_journal(&self) -> Result<()> {
        self.journal.trim().await?;
        self.wait_stored(self.journal.acknowledged()).await?;
        self.journal.trim().await?;
        Ok(())
    }

    /// Rewrites the parts that hold such rows, or the remembered outcomes that show them.
    pub async fn erase_rows(&self, tables: Places<'_>, erasures: &[Erasure]) -> Result<()> {
        for erasures in erasures.chunks(IDS_PER_MUTATION) {
            let any = |has_id: &dyn Fn(String) -> String| {
                let tests = erasures.iter().map(|Erasure { id, below_version }| {
                    format!(
                        "({} AND row_version < {below_version})",
                        has_id(literal(id))
                    )
                });
                format!(
                    "NOT row_deleted AND ({})",
                    Vec::from_iter(tests).join(" OR ")
                )
            };
            let shown = any(&|id| format!("position(body, {id}) > 0"));
            self.mutate(&OUTCOMES, &format!("UPDATE body = '' WHERE {shown}"))
                .await?;
            for (table, name) in tables {
                let rows = any(&|id| format!("{} = {id}", table.field(name).column));
                self.mutate(table, &format!("DELETE WHERE {rows}")).await?;
            }
        }
        Ok(())
    }

    /// Polls, since a mutation of a large table outlasts any request's timeout.
    async fn mutate(&self, table: &Table, command: &str) -> Result<()> {
        let alter = |storage: &str| format!("ALTER TABLE {storage} {command}");
        self.clickhouse.on_storage(table.name, alter).await?;
        let running = self.clickhouse.select_of_storage(&[table.name], |ours| {
            format!("SELECT mutation_id FROM system.mutations WHERE {ours} AND NOT is_done")
        });
        self.outlast(running).await
    }

    /// Returns once the parts that [`Self::erase_rows`] replaced are deleted.
    pub async fn erase_parts(&self, tables: Places<'_>) -> Result<()> {
        let tables = tables.iter().map(|(table, _)| table.name);
        let tables = Vec::from_iter(tables.chain([OUTCOMES.name]));
        // Naming `_state` also shows the parts that are being deleted.
        let replaced = self.clickhouse.select_of_storage(&tables, |ours| {
            format!(
                "SELECT concat(table, '/', name) AS part FROM system.parts
                 WHERE {ours} AND _state != 'Active' AND _state != 'PreActive'"
            )
        });
        self.outlast(replaced).await
    }

    /// Waits until `query` gives none of the names that it gives now.
    async fn outlast(&self, query: Query) -> Result<()> {
        let mut left: Vec<String> = self.clickhouse.fetch(query.clone()).await?;
        while !left.is_empty() {
            tokio::time::sleep(PARTS_POLL).await;
            let now: Vec<String> = self.clickhouse.fetch(query.clone()).await?;
            left.retain(|name| now.contains(name));
        }
        Ok(())
    }
}
