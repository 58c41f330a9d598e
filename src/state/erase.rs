//! The steps that remove superseded rows from the disk, where they would otherwise stay until a
//! merge.

use super::error::Result;
use super::record::row::Record;
use super::record::table::{Column, Field};
use super::record::value::Id;
use super::request::Remembered;
use super::store::Store;
use crate::clickhouse::{Lane, Sql, sql};

const IDS_PER_MUTATION: usize = 100;

/// A table to erase from, with the column that holds the id of what is erased.
#[derive(Clone, Copy)]
pub struct Target {
    table: &'static str,
    column: Column,
}

impl Target {
    pub const fn new<R: Record>(field: Field<R, Id>) -> Self {
        Self {
            table: R::TABLE.name,
            column: field.column,
        }
    }
}

/// The rows that have `id` and are older than `below_version`.
pub struct Erasure {
    pub id: Id,
    pub below_version: u64,
}

impl Store {
    /// Returns once no journal file holds an entry that was acknowledged before the call.
    pub(super) async fn erase_journal(&self) -> Result<()> {
        self.journal.trim().await?;
        self.wait_stored(self.journal.acknowledged()).await?;
        self.journal.trim().await?;
        Ok(())
    }

    /// Rewrites the parts that hold such rows, or receipts that show them.
    pub(super) async fn erase_rows(&self, targets: &[Target], erasures: &[Erasure]) -> Result<()> {
        for erasures in erasures.chunks(IDS_PER_MUTATION) {
            let shown = any_of(erasures, |id| sql!("position(body, {id}) > 0", id));
            let blank = sql!("UPDATE body = '' WHERE {shown}", shown);
            self.mutate(Remembered::TABLE.name, blank).await?;
            for Target { table, column } in targets {
                let rows = any_of(erasures, |id| sql!("{column} = {id}", column, id));
                self.mutate(table, sql!("DELETE WHERE {rows}", rows))
                    .await?;
            }
        }
        Ok(())
    }

    async fn mutate(&self, table: &str, command: Sql) -> Result<()> {
        Ok(self
            .clickhouse
            .mutate(table, command, Lane::StateList)
            .await?)
    }

    /// Returns once the parts that [`Self::erase_rows`] replaced are deleted.
    pub(super) async fn erase_parts(&self, targets: &[Target]) -> Result<()> {
        let tables = targets.iter().map(|target| target.table);
        let tables = Vec::from_iter(tables.chain([Remembered::TABLE.name]));
        // Naming `_state` also shows the parts that are being deleted.
        let replaced = self.clickhouse.select_of_storage(&tables, |ours| {
            sql!(
                "SELECT concat(table, '/', name) AS part FROM system.parts
                 WHERE {ours} AND _state != 'Active' AND _state != 'PreActive'",
                ours
            )
        });
        Ok(self
            .clickhouse
            .outlast(replaced.in_lane(Lane::StateList))
            .await?)
    }
}

/// Tombstones stay, so that no older row can come back.
fn any_of(erasures: &[Erasure], has_id: impl Fn(&Id) -> Sql) -> Sql {
    let tests = erasures.iter().map(|Erasure { id, below_version }| {
        let has_id = has_id(id);
        sql!(
            "{has_id} AND row_version < {below_version}",
            has_id,
            below_version
        )
    });
    sql!("NOT row_deleted AND {any}", any = Sql::any(tests))
}
