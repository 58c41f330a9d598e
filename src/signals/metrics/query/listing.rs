//! Which metrics there are.

use clickhouse::Row;
use serde::Deserialize;

use super::reader::{Filter, MetricReader, Result};
use crate::clickhouse::sql;
use crate::signals::spans::query::{Page, Paging};

#[derive(Row, Deserialize)]
pub struct Listed {
    pub name: String,
    pub kind_name: String,
    pub is_monotonic: bool,
    pub unit: String,
    pub last_description: String,
    pub series_count: u64,
    pub last_nanos: u64,
}

impl MetricReader {
    /// A name is listed once for each kind and unit that it was sent with.
    pub async fn list(&self, filter: &Filter, paging: Paging) -> Result<Page<Listed>> {
        self.catch_up().await?;
        let keys = sql!("name, kind_name, is_monotonic, unit");
        let query = sql!(
            "SELECT name, toString(kind) AS kind_name, is_monotonic, unit,
                 argMax(description, time) AS last_description, uniq(series) AS series_count,
                 toUInt64(toUnixTimestamp64Nano(max(time))) AS last_nanos
             FROM metric_rows WHERE {filter} GROUP BY {keys} {page}",
            filter = filter.sql(),
            keys,
            page = paging.sql(&keys),
        );
        Ok(paging.cut(self.fetch(query).await?))
    }
}
