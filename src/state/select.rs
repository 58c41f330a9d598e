//! A query over the current records of one table, and its SQL.

use std::marker::PhantomData;

use super::list::{Direction, Equals, Wanted};
use super::record::codec;
use super::record::row::{Key, Record};
use super::record::table::{Column, Field};
use super::record::value::{Choice, Id};
use super::time::Time;
use crate::clickhouse::{Bind, Sql, sql};

impl Bind for Column {
    fn to_sql(&self) -> Sql {
        Sql::trusted(self.name)
    }
}

impl<R, T> Bind for Field<R, T> {
    fn to_sql(&self) -> Sql {
        self.column.to_sql()
    }
}

impl Bind for Id {
    fn to_sql(&self) -> Sql {
        (**self).to_sql()
    }
}

impl Bind for Time {
    fn to_sql(&self) -> Sql {
        sql!(
            "fromUnixTimestamp64Milli(toInt64({millis}))",
            millis = self.0
        )
    }
}

impl Bind for Direction {
    fn to_sql(&self) -> Sql {
        Sql::trusted(self.word())
    }
}

#[derive(Clone)]
pub struct Select<R> {
    /// The only groups that can match. Writes to others need not be waited for.
    pub(super) groups: Option<Vec<String>>,
    /// Picks the groups before `FINAL`, which is safe because a row never leaves its group.
    prewhere: Sql,
    conditions: Vec<Sql>,
    order: Option<Sql>,
    limit: Option<Sql>,
    pub(super) light: bool,
    pub(super) one_pass: bool,
    record: PhantomData<fn() -> R>,
}

impl<R: Record> Select<R> {
    pub fn all() -> Self {
        Self {
            groups: None,
            prewhere: Sql::default(),
            conditions: Vec::new(),
            order: None,
            limit: None,
            light: false,
            one_pass: false,
            record: PhantomData,
        }
    }

    /// Those whose `field` is `text`.
    pub fn by<T>(field: Field<R, T>, text: &str) -> Self {
        Self::all().equal(field, Some(text))
    }

    pub fn filter(mut self, condition: Sql) -> Self {
        self.conditions.push(condition);
        self
    }

    /// `None` is no condition.
    pub fn equal<T>(self, field: Field<R, T>, text: Option<&str>) -> Self {
        match text {
            Some(text) => self.one_of(field, &[text]),
            None => self,
        }
    }

    /// An empty list matches nothing.
    pub fn one_of<T>(self, field: Field<R, T>, texts: &[impl AsRef<str>]) -> Self {
        self.column_in(field.column, texts)
    }

    /// Like [`Self::one_of`], but an empty list is no condition.
    pub fn any_of<T>(self, field: Field<R, T>, texts: &[impl AsRef<str>]) -> Self {
        match texts {
            [] => self,
            _ => self.one_of(field, texts),
        }
    }

    fn column_in(mut self, column: Column, texts: &[impl AsRef<str>]) -> Self {
        let texts = Vec::from_iter(texts.iter().map(AsRef::as_ref));
        let condition = match texts[..] {
            [] => return self.filter(sql!("0")),
            [text] => sql!("{column} = {text}", column, text),
            // Unlike an array, a tuple lets ClickHouse convert text to the column's type.
            _ => {
                let texts = Sql::join(", ", texts.iter().map(Bind::to_sql));
                sql!("{column} IN ({texts})", column, texts)
            }
        };
        if column.name != R::TABLE.columns[0].name || self.groups.is_some() {
            return self.filter(condition);
        }
        self.groups = Some(texts.into_iter().map(str::to_owned).collect());
        self.prewhere = sql!("PREWHERE {condition}", condition);
        self
    }

    /// Narrows the groups by a later column of the key, before any other column is read.
    pub fn within<T>(mut self, field: Field<R, T>, text: &str) -> Self {
        debug_assert!(field.column.key && self.groups.is_some());
        let groups = &self.prewhere;
        self.prewhere = sql!("{groups} AND {field} = {text}", groups, field, text);
        self
    }

    pub fn matching(mut self, equals: &Equals<R>) -> Self {
        for (column, wanted) in equals.tests() {
            self = match wanted {
                Wanted::OneOf(texts) => self.column_in(*column, texts),
                Wanted::Count(count) => self.filter(sql!("{column} = {count}", column, count)),
            };
        }
        self
    }

    /// Both ends are inclusive.
    pub fn between(mut self, field: Field<R, Time>, from: Option<Time>, to: Option<Time>) -> Self {
        let from = from.map(|from| sql!("{field} >= {from}", field, from));
        let to = to.map(|to| sql!("{field} <= {to}", field, to));
        self.conditions.extend(from.into_iter().chain(to));
        self
    }

    /// Those whose `field` holds every one of these [terms](super::json::term).
    pub fn all_terms(mut self, field: Field<R, String>, terms: &[String]) -> Self {
        self.conditions.extend(has_terms(field.column, terms));
        self
    }

    /// Those whose `field` holds one of the terms, if any are given.
    pub fn any_term(self, field: Field<R, String>, terms: &[String]) -> Self {
        match terms {
            [] => self,
            _ => self.filter(Sql::any(has_terms(field.column, terms))),
        }
    }

    /// At least the records of these keys.
    pub(super) fn keys(mut self, keys: &[&Key]) -> Self {
        for (index, column) in R::TABLE.key().iter().enumerate() {
            let parts = Vec::from_iter(keys.iter().map(|key| key.parts[index].as_str()));
            self = self.column_in(*column, &parts);
        }
        self
    }

    /// Orders by a column, and equal values by their first write.
    pub fn order(self, column: impl Bind, direction: Direction) -> Self {
        self.order_by(sql!(
            "{column} {direction}, row_sequence {direction}",
            column,
            direction
        ))
    }

    pub fn order_by(mut self, order: Sql) -> Self {
        self.order = Some(order);
        self
    }

    pub fn limit(mut self, offset: u64, count: u64) -> Self {
        self.limit = Some(sql!("LIMIT {count} OFFSET {offset}", count, offset));
        self
    }

    /// Leaves the heavy fields unread.
    pub fn light(mut self) -> Self {
        self.light = true;
        self
    }

    /// The quickest plan for the first rows of a group of modest size: all columns are read in one
    /// pass, and tombstones are sorted last, which saves ClickHouse a filter step.
    pub fn in_one_pass(mut self) -> Self {
        self.one_pass = true;
        self
    }

    /// From `FROM` to the end of `WHERE`.
    pub(super) fn source(&self) -> Sql {
        let live = (!self.one_pass).then(|| sql!("NOT row_deleted"));
        let conditions = Vec::from_iter(live.into_iter().chain(self.conditions.clone()));
        let filter = match conditions.is_empty() {
            true => Sql::default(),
            false => sql!("WHERE {all}", all = Sql::all(conditions)),
        };
        let (table, prewhere) = (Sql::trusted(R::TABLE.name), &self.prewhere);
        sql!(
            "FROM {table} FINAL {prewhere} {filter}",
            table,
            prewhere,
            filter
        )
    }

    pub(super) fn sql(&self) -> Sql {
        let columns = Sql::join(", ", codec::columns(R::TABLE, self.light).map(Sql::trusted));
        let tombstones = self.one_pass.then(|| sql!("row_deleted"));
        let order = match Sql::join(", ", tombstones.into_iter().chain(self.order.clone())) {
            none if none.as_str().is_empty() => none,
            order => sql!("ORDER BY {order}", order),
        };
        let limit = self.limit.clone().unwrap_or_default();
        let rows = sql!(
            "{source} {order} {limit}",
            source = self.source(),
            order,
            limit
        );
        if self.limit.is_none() || self.groups.is_some() || self.one_pass {
            return sql!("SELECT {columns} {rows}", columns, rows);
        }
        // Finds the page by its narrow columns, so that only its own payloads are read.
        let key = Sql::join(", ", R::TABLE.key().iter().map(Bind::to_sql));
        sql!(
            "SELECT {columns} {source} AND ({key}) IN (SELECT {key} {rows}) {order}",
            columns,
            source = self.source(),
            key,
            rows,
            order
        )
    }
}

fn has_terms(column: Column, terms: &[String]) -> impl Iterator<Item = Sql> {
    let has = move |term| sql!("position({column}, {term}) > 0", column, term);
    terms.iter().map(has)
}
