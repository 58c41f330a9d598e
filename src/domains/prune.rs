//! Deleting a bounded batch of the records that match a query, such as those past their retention.

use std::sync::Arc;

use super::fence::required;
use crate::clickhouse::sql;
use crate::state::{
    Direction, Field, Id, Level, Record, Request, Result, Select, Store, Time, Transaction, params,
};

/// They are one transaction.
const MAX_DELETED: u64 = 1000;

/// The locks under which a record changes, in their order, each with the field that is its key.
pub type Locks<'a, R> = &'a [(Level, Field<R, Id>)];

pub struct Deleted {
    pub count: u64,
    pub has_more: bool,
}

/// Records that a transaction has locked, in order to delete them.
pub struct Batch<R> {
    pub transaction: Transaction,
    /// Without their heavy fields.
    pub records: Vec<Arc<R>>,
    has_more: bool,
}

impl<R: Record> Batch<R> {
    /// A record that changes meanwhile is left out, since it may no longer match.
    pub async fn lock(
        store: &Store,
        request: &Request,
        select: Select<R>,
        limit: Option<u64>,
        locks: Locks<'_, R>,
    ) -> Result<Self> {
        let limit = limit.unwrap_or(MAX_DELETED).min(MAX_DELETED);
        let mut transaction = store.begin(request).await?;
        let mut records = store.select(&select.light().limit(0, limit + 1)).await?;
        let found = records.len();
        records.truncate(limit as usize);
        for (level, field) in locks {
            let keys = Vec::from_iter(records.iter().map(|record| &**(field.get)(record)));
            transaction.lock(*level, &keys).await;
        }
        let keys = records.iter().map(|record| record.key()).collect();
        let mut current = store.get_many_light::<R>(keys).await?.into_iter();
        records.retain(|seen| {
            let now = current.next().flatten();
            now.is_some_and(|now| now.meta().version == seen.meta().version)
        });
        Ok(Self {
            has_more: records.len() < found,
            transaction,
            records,
        })
    }

    pub async fn delete(mut self) -> Result<Deleted> {
        for record in &self.records {
            self.transaction.delete(&**record);
        }
        let (count, has_more) = (self.records.len() as u64, self.has_more);
        self.transaction.commit(Deleted { count, has_more }).await
    }
}

params! {
    pub struct Pruning {
        before: Option<Time>,
        limit: Option<u64>,
    }
}

impl Pruning {
    /// The oldest of the records whose time `age` is before the given one.
    pub async fn lock<R: Record, T>(
        &self,
        store: &Store,
        request: &Request,
        age: Field<R, T>,
        locks: Locks<'_, R>,
    ) -> Result<Batch<R>> {
        let (age, before) = (age.column, required("before", self.before)?);
        let select = Select::all().filter(sql!("{age} < {before}", age, before));
        let select = select.order(age, Direction::Ascending);
        Batch::lock(store, request, select, self.limit, locks).await
    }
}
