//! The conversations that spans name.

use clickhouse::Row;
use serde::Deserialize;

use super::error::Result;
use super::filter::Filter;
use super::source;
use crate::clickhouse::sql;
use crate::signals::spans::reader::SpanReader;

/// Its times are in Unix milliseconds.
#[derive(Row, Deserialize)]
pub struct NamedThread {
    pub id: String,
    /// Empty unless a span names both.
    pub user: String,
    pub first_millis: i64,
    pub last_millis: i64,
}

impl SpanReader {
    /// Those that the matching spans name, the last active first.
    pub async fn threads(&self, filter: &Filter, most: u64) -> Result<Vec<NamedThread>> {
        let query = sql!(
            "SELECT CAST(thread_id, 'String') AS id, CAST(max(user_id), 'String') AS user,
                toUnixTimestamp64Milli(min(start_time)) AS first_millis,
                toUnixTimestamp64Milli(max(start_time)) AS last_millis
             FROM {copies} AND notEmpty(thread_id)
             GROUP BY id ORDER BY last_millis DESC, id LIMIT {most}",
            copies = source::copies(&self.span_predicate(filter).await?),
            most,
        );
        Ok(self.fetch(query).await?)
    }
}
