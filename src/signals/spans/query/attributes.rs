//! Which attribute keys and values the spans have, and how often.

use clickhouse::Row;
use serde::Deserialize;

use super::error::Result;
use super::filter::Filter;
use super::paging::{Page, Paging};
use super::predicate::{Predicate, Test};
use super::source::{self, AttributeScope};
use crate::clickhouse::{Sql, sql};
use crate::signals::spans::reader::SpanReader;

/// Which keys or values are wanted. They come with the most frequent first.
pub struct Completion {
    pub scopes: Vec<AttributeScope>,
    /// Within the key or the value, in either case. It may be empty.
    pub contains: String,
    pub paging: Paging,
}

#[derive(Row, Deserialize)]
pub struct KeyCount {
    pub scope: String,
    pub key: String,
    pub spans: u64,
}

#[derive(Row, Deserialize)]
pub struct ValueCount {
    pub scope: String,
    pub text: String,
    pub spans: u64,
    types: String,
    place: u64,
}

impl ValueCount {
    /// Where spans have one text in several types, it is that of any of them.
    pub fn type_name(&self) -> &'static str {
        let mut depth = 0;
        let mut outermost = self.types.chars().filter(|code| {
            let is_outermost = depth == 0;
            depth += i32::from("[{".contains(*code)) - i32::from("]}".contains(*code));
            is_outermost
        });
        match outermost.nth(self.place.saturating_sub(1) as usize) {
            Some('i') => "int",
            Some('d') => "float",
            Some('b') => "bool",
            Some('x') => "bytes",
            Some('n') => "null",
            Some('[') => "array",
            Some('{') => "map",
            _ => "string",
        }
    }
}

impl Completion {
    /// One page of the union of a query for each scope. `found` is its column of keys or values.
    fn query(&self, columns: Sql, found: Sql, of_scope: impl Fn(AttributeScope) -> Sql) -> Sql {
        let parts = self.scopes.iter().map(|scope| {
            sql!(
                "SELECT {name} AS found_scope, * FROM ({rows})",
                name = scope.name(),
                rows = of_scope(*scope),
            )
        });
        let contains = (!self.contains.is_empty()).then(|| {
            sql!(
                "positionCaseInsensitiveUTF8({found}, {part}) > 0",
                found,
                part = self.contains
            )
        });
        sql!(
            "SELECT found_scope AS scope, {columns} FROM ({all}) WHERE {contains} {page}",
            columns,
            all = Sql::join(" UNION ALL ", parts),
            contains = Sql::all(contains),
            page = self.paging.sql(&sql!("spans DESC, {found}, scope", found)),
        )
    }
}

impl SpanReader {
    pub async fn attribute_keys(
        &self,
        filter: &Filter,
        wanted: &Completion,
    ) -> Result<Page<KeyCount>> {
        let predicate = self.span_predicate(filter).await?;
        let columns = sql!("CAST(found_key, 'String') AS key, spans");
        let query = wanted.query(columns, sql!("found_key"), |scope| {
            source::attribute_keys(scope, &predicate)
        });
        Ok(wanted.paging.cut(self.fetch(query).await?))
    }

    pub async fn attribute_values(
        &self,
        filter: &Filter,
        key: &str,
        wanted: &Completion,
    ) -> Result<Page<ValueCount>> {
        let (predicate, found) = (self.span_predicate(filter).await?, sql!("found_text"));
        let has_key =
            |scope: AttributeScope| Predicate::Attribute(scope.owner(), key.into(), Test::Exists);
        let tests = Vec::from_iter(wanted.scopes.iter().copied().map(has_key));
        let known = self.known_keys(&Vec::from_iter(&tests)).await?;
        let text = source::shortened(&found);
        let columns = sql!("{text} AS text, spans, types, place", text);
        let query = wanted.query(columns, found, |scope| {
            // Most keys are in one scope, and then the others need no scan.
            let may_have_it = Predicate::constant(!known.prune(has_key(scope)).is_false());
            source::attribute_values(scope, key, &may_have_it.and(predicate.clone()))
        });
        Ok(wanted.paging.cut(self.fetch(query).await?))
    }
}
