//! The steps that remove superseded rows from the disk, where they would otherwise stay until a
//! merge.

use memchr::memmem;

use super::error::{Error, Result};
use super::flush::SUPERSEDED;
use super::json;
use super::record::row::Record;
use super::record::table::{Column, Field, Table};
use super::record::value::{Id, Raw};
use super::request::{Remembered, Request};
use super::select::Select;
use super::store::Store;
use crate::clickhouse::{Bind, Lane, Sql, native, sql};
use crate::journal;
use crate::support::work::blocking;

const IDS_PER_MUTATION: usize = 100;
const RECEIPTS_PER_TRANSACTION: u64 = 1000;

/// The table of the answers to idempotent requests, which show records.
pub const RECEIPTS: &Table = Remembered::TABLE;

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
    /// Returns once no journal file holds an entry that was acknowledged before the call, with the
    /// number of `.damaged` files that it deleted.
    pub async fn erase_journal(&self) -> Result<u64> {
        Ok(self.journal.erase(self.options.wait_timeout).await?)
    }

    /// Takes the transactions that have one of these ids out of the `.superseded` files.
    pub async fn erase_superseded(&self, ids: impl Iterator<Item = &str>) -> Result<()> {
        // As a column and as JSON, so that a short id matches no part of a longer text.
        let mut spellings = Vec::new();
        for id in ids {
            let mut column = Vec::new();
            native::put_string(&mut column, id.as_bytes());
            spellings.extend([column, json::to_json(id).to_vec()]);
        }
        let dir = self.dir.clone();
        let erase = move || {
            let has_id =
                |bytes: &[u8]| spellings.iter().any(|it| memmem::find(bytes, it).is_some());
            for entry in std::fs::read_dir(dir)? {
                let path = entry?.path();
                if path.extension().is_some_and(|it| it == SUPERSEDED) {
                    journal::rewrite_file(&path, |records| {
                        Ok(records.extract_if(.., |it| has_id(&it.payload)).count() > 0)
                    })?;
                }
            }
            Ok(())
        };
        blocking(erase)
            .await
            .map_err(|error| Error::Unavailable(format!("{error:#}")))
    }

    /// Gives an empty body to the receipts whose `body` meets a condition. The old ones are then
    /// superseded rows.
    pub async fn blank_receipts(&self, condition: Sql) -> Result<()> {
        let select = Select::<Remembered>::all().filter(condition).light();
        let select = select.limit(0, RECEIPTS_PER_TRANSACTION);
        loop {
            let receipts = self.select(&select).await?;
            let mut transaction = self.begin(&Request::default()).await?;
            for receipt in &receipts {
                let mut blank = Remembered::clone(receipt);
                (blank.body, blank.meta.light) = (Raw::default(), false);
                transaction.put(blank)?;
            }
            transaction.commit(()).await?;
            if (receipts.len() as u64) < RECEIPTS_PER_TRANSACTION {
                return Ok(());
            }
        }
    }

    /// A version above that of every write so far, all of which are in the journal.
    pub async fn next_version(&self) -> Result<u64> {
        Ok(self.begin_alone(&Request::default()).await?.version())
    }

    /// Leaves only current records: removes every superseded row, and then the tombstones, whose
    /// keys can name a person. It need not know whose they are, so no mutation quotes an id.
    ///
    /// Only for a version that [`Self::erase_journal`] has followed, since a replay could otherwise
    /// bring back a row whose tombstone is gone.
    pub async fn erase_history(&self, table: &Table, below_version: u64) -> Result<()> {
        let superseded = sql!(
            "({key}, row_version) GLOBAL IN (
                 SELECT {key}, arrayJoin(arrayPopBack(arraySort(groupUniqArray(row_version))))
                 FROM {name} GROUP BY {key} SETTINGS optimize_aggregation_in_order = 1)",
            key = Sql::join(", ", table.key().iter().map(Bind::to_sql)),
            name = Sql::identifier(table.name),
        );
        let tombstones = sql!(
            "row_deleted AND row_version < {below_version}",
            below_version
        );
        // In two steps, because a mutation replaces one part at a time.
        for rows in [superseded, tombstones] {
            self.clickhouse.delete_rows(table.name, &rows).await?;
        }
        Ok(())
    }

    /// Rewrites the parts that hold such rows, or receipts that show them.
    pub(super) async fn erase_rows(&self, targets: &[Target], erasures: &[Erasure]) -> Result<()> {
        for erasures in erasures.chunks(IDS_PER_MUTATION) {
            let shown = any_of(erasures, |id| sql!("position(body, {id}) > 0", id));
            let blank = sql!("UPDATE body = '' WHERE {shown}", shown);
            self.mutate(RECEIPTS.name, blank).await?;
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
        let tables = Vec::from_iter(tables.chain([RECEIPTS.name]));
        Ok(self.clickhouse.outlast_replaced_parts(&tables).await?)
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
