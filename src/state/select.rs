//! Queries over the current rows of one table.

use std::sync::Arc;

use clickhouse::{RowOwned, RowRead};

use super::{Key, Result, Row, Store, Table, codec, sized_work};
use crate::clickhouse::{Error as ClickHouseError, Query, literal};

/// Values go in the query's text, since a URL has too little room for long lists of ids.
const MAX_QUERY_BYTES: &str = "16777216";

#[derive(Clone)]
pub struct Select {
    pub(super) table: &'static Table,
    /// The only groups that can match. Writes to others need not be waited for.
    groups: Option<Vec<String>>,
    /// Picks the groups before `FINAL`, which is safe because a row never leaves its group.
    prewhere: String,
    condition: String,
    order: String,
    limit: String,
    whole: bool,
}

fn literals(texts: &[impl AsRef<str>]) -> String {
    Vec::from_iter(texts.iter().map(|text| literal(text.as_ref()))).join(", ")
}

impl Select {
    pub fn all(table: &'static Table) -> Self {
        Self {
            table,
            groups: None,
            prewhere: String::new(),
            condition: "NOT row_deleted".to_owned(),
            order: String::new(),
            limit: String::new(),
            whole: true,
        }
    }

    /// `condition` is the domain's own SQL, with a caller's text only through [`literal`].
    pub fn filter(mut self, condition: &str) -> Self {
        self.condition = format!("{} AND ({condition})", self.condition);
        self
    }

    pub fn equal(self, name: &str, text: &str) -> Self {
        self.one_of(name, &[text])
    }

    pub fn one_of(mut self, name: &str, texts: &[impl AsRef<str>]) -> Self {
        let column = &self.table.field(name).column;
        let condition = match texts {
            [] => return self.filter("0"),
            [text] => format!("{column} = {}", literal(text.as_ref())),
            _ => format!("{column} IN ({})", literals(texts)),
        };
        if self.table.index(name) > 0 || self.groups.is_some() {
            return self.filter(&condition);
        }
        self.groups = Some(texts.iter().map(|text| text.as_ref().to_owned()).collect());
        self.prewhere = format!(" PREWHERE {condition}");
        self
    }

    /// Compares a time with `operator`, if there is one to compare with.
    pub fn time(self, name: &str, operator: &str, millis: Option<i64>) -> Self {
        let Some(millis) = millis else { return self };
        let column = &self.table.field(name).column;
        self.filter(&format!(
            "{column} {operator} fromUnixTimestamp64Milli(toInt64({millis}))"
        ))
    }

    /// Joins the tests for `terms` with `operator`. No terms is no condition.
    pub fn terms(self, name: &str, operator: &str, terms: &[String]) -> Self {
        if terms.is_empty() {
            return self;
        }
        let column = &self.table.field(name).column;
        let has = |term: &String| format!("position({column}, {}) > 0", literal(term));
        self.filter(&Vec::from_iter(terms.iter().map(has)).join(&format!(" {operator} ")))
    }

    pub(super) fn keys(mut self, keys: &[&Key]) -> Self {
        let groups = Vec::from_iter(keys.iter().map(|key| key.parts[0].as_str()));
        let first = self.table.fields[0].name;
        self = self.one_of(first, &groups);
        for (index, field) in self.table.key_fields().iter().enumerate().skip(1) {
            let parts = Vec::from_iter(keys.iter().map(|key| key.parts[index].as_str()));
            self = self.one_of(field.name, &parts);
        }
        self
    }

    /// Orders by a field, and equal values by their first write.
    pub fn order(self, name: &str, descending: bool) -> Self {
        let column = &self.table.field(name).column;
        let direction = if descending { "DESC" } else { "ASC" };
        self.order_sql(&format!("{column} {direction}, row_sequence {direction}"))
    }

    pub fn order_sql(mut self, order: &str) -> Self {
        self.order = format!(" ORDER BY {order}");
        self
    }

    pub fn limit(mut self, offset: u64, count: u64) -> Self {
        self.limit = format!(" LIMIT {count} OFFSET {offset}");
        self
    }

    /// Leaves the heavy fields unread.
    pub fn light(mut self) -> Self {
        self.whole = false;
        self
    }

    fn source(&self) -> String {
        let (table, prewhere) = (self.table.name, &self.prewhere);
        format!("FROM {table} FINAL{prewhere} WHERE {}", self.condition)
    }

    fn sql(&self) -> String {
        let Self { order, limit, .. } = self;
        let (columns, source) = (codec::columns(self.table, self.whole), self.source());
        if limit.is_empty() || self.groups.is_some() {
            return format!("SELECT {columns} {source}{order}{limit}");
        }
        // Finds the page by its narrow columns, so that only its own payloads are read.
        let key = self.table.key_columns();
        let page = format!("SELECT {key} {source}{order}{limit}");
        format!("SELECT {columns} {source} AND ({key}) IN ({page}){order}")
    }
}

impl Store {
    pub(super) fn query(&self, sql: &str) -> Query {
        let query = self.clickhouse.select(sql);
        query.with_setting("max_query_size", MAX_QUERY_BYTES)
    }

    /// Waits until ClickHouse has what `select` could see. False if it can find nothing.
    async fn prepare(&self, select: &Select) -> Result<bool> {
        let Some(session) = self.session() else {
            self.wait_stored(self.journal.acknowledged()).await?;
            return Ok(true);
        };
        let (cache, groups) = (&session.cache, select.groups.as_deref());
        let may_exist = |group: &String| cache.may_have_group(select.table, group);
        if groups.is_some_and(|groups| !groups.iter().any(may_exist)) {
            return Ok(false);
        }
        self.wait_stored(cache.last_write(select.table, groups))
            .await?;
        Ok(true)
    }

    pub async fn select(&self, select: &Select) -> Result<Vec<Arc<Row>>> {
        match self.prepare(select).await? {
            true => self.select_stored(select).await,
            false => Ok(Vec::new()),
        }
    }

    /// The `count` rows of one group that are highest by a field, highest first. It is the quickest
    /// plan for a group of modest size: tombstones are sorted last, which saves a filter step, and
    /// all columns are read in one pass.
    pub async fn select_top(
        &self,
        table: &'static Table,
        group: &str,
        name: &str,
        count: u64,
    ) -> Result<Vec<Arc<Row>>> {
        let select = Select::all(table).equal(table.fields[0].name, group);
        if !self.prepare(&select).await? {
            return Ok(Vec::new());
        }
        let (columns, order) = (codec::columns(table, true), &table.field(name).column);
        let query = self.query(&format!(
            "SELECT {columns} FROM {} FINAL{}
             ORDER BY row_deleted, {order} DESC, row_sequence DESC LIMIT {count}",
            table.name, select.prewhere
        ));
        let query = query.with_setting("query_plan_optimize_lazy_materialization", "0");
        let mut rows = self.fetch_rows(&select, query).await?;
        rows.retain(|row| !row.deleted);
        Ok(rows)
    }

    pub async fn select_one(&self, select: Select) -> Result<Option<Arc<Row>>> {
        Ok(self.select(&select.limit(0, 1)).await?.pop())
    }

    /// What ClickHouse has now, whatever the journal holds.
    pub(super) async fn select_stored(&self, select: &Select) -> Result<Vec<Arc<Row>>> {
        self.fetch_rows(select, self.query(&select.sql())).await
    }

    async fn fetch_rows(&self, select: &Select, mut query: Query) -> Result<Vec<Arc<Row>>> {
        if select.groups.is_some() {
            // For a few granules, more threads cost more to start than they save.
            query = query.with_setting("max_threads", "1");
        }
        let data = self.clickhouse.fetch_row_binary(query).await?;
        sized_work(data.len(), || {
            let (mut input, mut rows) = (&data[..], Vec::new());
            while !input.is_empty() {
                let cut = || ClickHouseError::Unreadable("a row is cut short".to_owned());
                let row = codec::decode(select.table, select.whole, &mut input);
                rows.push(Arc::new(row.ok_or_else(cut)?));
            }
            Ok(rows)
        })
    }

    pub async fn count(&self, select: &Select) -> Result<u64> {
        let counts = self.aggregate(select, "count()", "").await?;
        Ok(counts.first().copied().unwrap_or(0))
    }

    /// Runs `SELECT columns` over the rows of `select`, followed by `rest`, such as `GROUP BY`.
    pub async fn aggregate<T: RowOwned + RowRead>(
        &self,
        select: &Select,
        columns: &str,
        rest: &str,
    ) -> Result<Vec<T>> {
        if !self.prepare(select).await? {
            return Ok(Vec::new());
        }
        let sql = format!("SELECT {columns} {} {rest}", select.source());
        Ok(self.clickhouse.fetch(self.query(&sql)).await?)
    }
}
