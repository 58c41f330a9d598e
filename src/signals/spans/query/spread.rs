//! How the spans of a search are spread: over time, over durations and over the values of a column.

use clickhouse::Row;
use serde::Deserialize;

use super::error::Result;
use super::filter::Filter;
use super::paging::{Page, Paging};
use super::predicate::Column;
use super::source;
use super::statistics::time_key;
use crate::clickhouse::sql;
use crate::signals::spans::reader::SpanReader;

/// The spans of one step of time and one band of durations.
#[derive(Row, Deserialize)]
pub struct DurationCell {
    pub time_seconds: u64,
    /// Where the band begins.
    pub least_nanos: u64,
    pub spans: u64,
    pub errors: u64,
}

impl SpanReader {
    /// The starts of the first and the last span that match, in Unix nanoseconds.
    pub async fn extent(&self, filter: &Filter) -> Result<Option<(u64, u64)>> {
        let query = sql!(
            "SELECT toUInt64(toUnixTimestamp64Nano(min(start_time))), toUInt64(toUnixTimestamp64Nano(max(start_time)))
             FROM {copies} HAVING count() > 0",
            copies = source::copies(&self.span_predicate(filter).await?),
        );
        Ok(self.fetch(query).await?.pop())
    }

    /// `bands` has the duration at which each begins, in nanoseconds and rising from 0. The caller
    /// chooses a step that leaves the range few cells.
    pub async fn durations(
        &self,
        filter: &Filter,
        step_seconds: u64,
        bands: &[u64],
    ) -> Result<Vec<DurationCell>> {
        let query = sql!(
            "SELECT {time} AS time_seconds, toUInt64(roundDown(duration_ns, {bands})) AS least_nanos,
                count() AS spans, countIf(status = 'error') AS errors
             FROM {spans} GROUP BY time_seconds, least_nanos",
            time = time_key(Some(step_seconds)),
            bands,
            spans = source::current(&self.span_predicate(filter).await?),
        );
        Ok(self.fetch(query).await?)
    }

    /// The most frequent texts of a column, each with its number of spans.
    pub async fn column_values(
        &self,
        filter: &Filter,
        column: Column,
        most: u32,
    ) -> Result<Page<(String, u64)>> {
        let paging = Paging::busiest(most);
        let query = sql!(
            "SELECT CAST({column}, 'String') AS found, count() FROM {spans} AND notEmpty(found)
             GROUP BY found {page}",
            column,
            spans = source::current(&self.span_predicate(filter).await?),
            page = paging.sql(&sql!("found")),
        );
        Ok(paging.cut(self.fetch(query).await?))
    }
}
