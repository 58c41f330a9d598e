//! A type-erased table, for operations that need not know its record's type.

use futures_util::future::BoxFuture;

use super::error::Result;
use super::record::row::Record;
use super::record::table::Table;
use super::select::Select;
use super::transaction::Transaction;

type Clear = fn(&mut Transaction) -> BoxFuture<'_, Result<()>>;

/// One of the tables that a domain owns.
#[derive(Clone, Copy)]
pub struct OwnedTable {
    pub table: &'static Table,
    clear: Option<Clear>,
}

impl OwnedTable {
    pub const fn of<R: Record>() -> Self {
        Self {
            table: R::TABLE,
            clear: Some(|transaction| Box::pin(transaction.delete_all(Select::<R>::all()))),
        }
    }

    /// Its records stay when the domain is cleared.
    pub const fn permanent(mut self) -> Self {
        self.clear = None;
        self
    }

    /// Deletes every record, unless the table is permanent.
    pub async fn clear(&self, transaction: &mut Transaction) -> Result<()> {
        match self.clear {
            Some(clear) => clear(transaction).await,
            None => Ok(()),
        }
    }
}
