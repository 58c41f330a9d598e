//! Reads. One by key is answered from the cache where possible, and never waits for ClickHouse to
//! catch up. A [`Select`] first waits until ClickHouse has the writes that it could see.

use std::any::Any;
use std::sync::Arc;

use clickhouse::{RowOwned, RowRead};
use foldhash::HashMap;

use super::cache::Lookup;
use super::error::Result;
use super::list::{Listing, Page, Paging};
use super::record::codec;
use super::record::row::{Key, Record, Row};
use super::select::Select;
use super::store::Store;
use crate::clickhouse::{Error as ClickHouseError, Lane, Query, Sql, sql};
use crate::support::work::sized_work;

const KEYS_PER_QUERY: usize = 1000;

impl Store {
    pub async fn get<R: Record>(&self, key: &[&str]) -> Result<Option<Arc<R>>> {
        self.get_key(R::key_of(key)).await
    }

    pub async fn get_key<R: Record>(&self, key: Key) -> Result<Option<Arc<R>>> {
        Ok(self.get_many(vec![key]).await?.pop().flatten())
    }

    /// The record `id`, which must exist.
    pub async fn find<R: Record>(&self, id: &str) -> Result<Arc<R>> {
        self.get(&[id]).await?.ok_or(R::NOT_FOUND)
    }

    /// Like [`Self::get`], but the record may lack its heavy fields.
    pub async fn get_light<R: Record>(&self, key: &[&str]) -> Result<Option<Arc<R>>> {
        Ok(self.read(vec![R::key_of(key)], true).await?.pop().flatten())
    }

    /// The record of each key, in order.
    pub async fn get_many<R: Record>(&self, keys: Vec<Key>) -> Result<Vec<Option<Arc<R>>>> {
        self.read(keys, false).await
    }

    pub async fn get_many_light<R: Record>(&self, keys: Vec<Key>) -> Result<Vec<Option<Arc<R>>>> {
        self.read(keys, true).await
    }

    async fn read<R: Record>(&self, keys: Vec<Key>, light: bool) -> Result<Vec<Option<Arc<R>>>> {
        let session = self.session();
        let cache = session.as_ref().map(|session| &session.cache);
        if cache.is_none() {
            self.wait_stored(self.journal.acknowledged()).await?;
        }
        let (mut records, mut missing) = (vec![None; keys.len()], Vec::new());
        for (index, key) in keys.iter().enumerate() {
            match cache.map(|cache| cache.look_up(key, light)) {
                Some(Lookup::Known(row)) => records[index] = row.and_then(downcast),
                Some(Lookup::Unknown(ticket)) => missing.push((index, Some(ticket))),
                None => missing.push((index, None)),
            }
        }
        while !missing.is_empty() {
            let some = missing.split_off(missing.len().saturating_sub(KEYS_PER_QUERY));
            let wanted = Vec::from_iter(some.iter().map(|(index, _)| &keys[*index]));
            let select = Select::<R>::all().keys(&wanted);
            let select = if light { select.light() } else { select };
            let found = self.select_stored(&select).await?.into_iter();
            let found: HashMap<_, _> = found.map(|record| (record.key(), record)).collect();
            for (index, ticket) in some {
                records[index] = found.get(&keys[index]).cloned();
                if let (Some(cache), Some(ticket), true) = (cache, ticket, R::TABLE.cached) {
                    let row = records[index].clone().map(|record| record as Arc<dyn Row>);
                    cache.fill(keys[index].clone(), row, ticket);
                }
            }
        }
        Ok(records)
    }

    pub async fn select<R: Record>(&self, select: &Select<R>) -> Result<Vec<Arc<R>>> {
        match self.catch_up(R::TABLE.name, &select.groups).await? {
            true => self.select_stored(select).await,
            false => Ok(Vec::new()),
        }
    }

    pub async fn select_one<R: Record>(&self, select: Select<R>) -> Result<Option<Arc<R>>> {
        Ok(self.select(&select.limit(0, 1)).await?.pop())
    }

    /// One page of `select` in the order that `paging` asks for, with the total.
    pub async fn list<R: Record + Listing>(
        &self,
        select: Select<R>,
        paging: &Paging<R>,
    ) -> Result<Page<Arc<R>>> {
        let select = select.order(paging.order, paging.direction);
        self.page(select, paging, true).await
    }

    /// One page of a `select` that is already ordered.
    pub async fn page<R: Record + Listing>(
        &self,
        select: Select<R>,
        paging: &Paging<R>,
        with_total: bool,
    ) -> Result<Page<Arc<R>>> {
        let (offset, size) = (paging.offset(), paging.size());
        let mut items = match paging.per_page {
            Some(_) => self.select(&select.clone().limit(offset, size + 1)).await?,
            None => self.select(&select).await?,
        };
        let has_more = items.len() as u64 > size;
        let total = match with_total {
            false => None,
            true if !has_more && (offset == 0 || !items.is_empty()) => {
                Some(offset + items.len() as u64)
            }
            true => {
                let counts = self.aggregate(&select, sql!("count()"), Sql::default());
                Some(counts.await?.pop().unwrap_or(0))
            }
        };
        items.truncate(size as usize);
        let position = paging.position(total, has_more && size > 0);
        Ok(Page { items, position })
    }

    /// Runs `SELECT columns` over the rows of `select`, followed by `rest`, such as `GROUP BY`.
    pub async fn aggregate<T: RowOwned + RowRead, R: Record>(
        &self,
        select: &Select<R>,
        columns: Sql,
        rest: Sql,
    ) -> Result<Vec<T>> {
        match self.query_over(select, columns, rest).await? {
            Some(query) => Ok(self.clickhouse.fetch(query).await?),
            None => Ok(Vec::new()),
        }
    }

    /// The query of [`Self::aggregate`], once ClickHouse has the writes that it could see. `None` if
    /// it is known that there are no rows.
    pub async fn query_over<R: Record>(
        &self,
        select: &Select<R>,
        columns: Sql,
        rest: Sql,
    ) -> Result<Option<Query>> {
        debug_assert!(!select.one_pass, "it would count tombstones");
        if !self.catch_up(R::TABLE.name, &select.groups).await? {
            return Ok(None);
        }
        let source = select.source();
        let sql = sql!("SELECT {columns} {source} {rest}", columns, source, rest);
        Ok(Some(self.query(select, sql)))
    }

    /// Waits until ClickHouse has the writes to these groups, or to the whole table.
    /// False if the groups are known to be empty.
    pub async fn catch_up(&self, table: &str, groups: &Option<Vec<String>>) -> Result<bool> {
        let Some(session) = self.session() else {
            self.wait_stored(self.journal.acknowledged()).await?;
            return Ok(true);
        };
        let (cache, groups) = (&session.cache, groups.as_deref());
        let may_exist = |group: &String| cache.may_have_group(table, group);
        if groups.is_some_and(|groups| !groups.iter().any(may_exist)) {
            return Ok(false);
        }
        self.wait_stored(cache.last_write(table, groups)).await?;
        Ok(true)
    }

    fn query<R>(&self, select: &Select<R>, sql: Sql) -> Query {
        self.clickhouse.select(sql).in_lane(match select.groups {
            Some(_) => Lane::StateKey,
            None => Lane::StateList,
        })
    }

    /// What ClickHouse has now, whatever the journal holds.
    async fn select_stored<R: Record>(&self, select: &Select<R>) -> Result<Vec<Arc<R>>> {
        let mut query = self.query(select, select.sql());
        if select.groups.is_some() {
            // For a few granules, more threads cost more to start than they save.
            query = query.with_setting("max_threads", "1");
        }
        if select.one_pass {
            query = query.with_setting("query_plan_optimize_lazy_materialization", "0");
        }
        let data = self.clickhouse.fetch_row_binary(query).await?;
        sized_work(data.len(), || {
            let (mut input, mut records) = (&data[..], Vec::new());
            while !input.is_empty() {
                let Some(record) = codec::decode::<R>(select.light, &mut input) else {
                    let why = format!("a row of {} is cut short or malformed", R::TABLE.name);
                    return Err(ClickHouseError::Unreadable(why).into());
                };
                if !record.meta().deleted {
                    records.push(Arc::new(record));
                }
            }
            Ok(records)
        })
    }
}

/// A key names its table, so the row under it has that table's type.
fn downcast<R: Record>(row: Arc<dyn Row>) -> Option<Arc<R>> {
    (row as Arc<dyn Any + Send + Sync>).downcast().ok()
}
