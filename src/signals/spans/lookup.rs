//! Reading whole traces by id: first where they lie, then only those granules.

use std::collections::BTreeSet;

use clickhouse::{Row, RowOwned, RowRead};
use serde::Deserialize;

use super::stored::{self, SpanRow};
use super::{Error, SpanReader, StoredSpan, TraceId};
use crate::clickhouse::Query;
use crate::support::work::blocking;

// PREWHERE spares ClickHouse planning one, which is a quarter of the time of queries this small.
const PLACES: &str = "
    SELECT trace_id, toStartOfFiveMinutes(first_start) AS bucket, received_day
    FROM trace_index PREWHERE trace_id IN {ids:Array(String)}";

const DELETED: &str = "SELECT trace_id FROM deleted_traces WHERE trace_id IN {ids:Array(String)}";

const IN_PLACES: &str = "
    received_day IN {days:Array(UInt16)}
    AND (toStartOfFiveMinutes(start_time), trace_id) IN {keys:Array(Tuple(UInt32, String))}
    AND trace_id IN {ids:Array(String)}";

/// Most traces lie in one place, and ClickHouse plans equalities faster than sets.
const IN_ONE_PLACE: &str = "
    received_day = toDate({day:UInt16}) AND toStartOfFiveMinutes(start_time) = {bucket:UInt32}
    AND trace_id = {id:String}";

/// Keeps a parameter below the 128 KiB that ClickHouse allows by default.
const KEYS_PER_QUERY: usize = 2000;

#[derive(Row, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    trace_id: TraceId,
    bucket: u32,
    received_day: u16,
}

impl Place {
    fn bind(&self, query: Query) -> Query {
        query
            .param("day", self.received_day)
            .param("bucket", self.bucket)
            .param("id", self.trace_id)
    }

    fn bind_all(places: &[Self], query: Query) -> Query {
        let days = BTreeSet::from_iter(places.iter().map(|place| place.received_day));
        let keys = BTreeSet::from_iter(places.iter().map(|place| (place.bucket, place.trace_id)));
        let ids = BTreeSet::from_iter(places.iter().map(|place| place.trace_id));
        query
            .param("days", days)
            .param("keys", keys)
            .param("ids", ids)
    }
}

#[derive(Row, Deserialize)]
struct Deleted {
    trace_id: TraceId,
}

impl SpanReader {
    /// Every span of the trace that was acknowledged, in the order of their start.
    pub async fn trace(&self, trace_id: TraceId) -> Result<Vec<StoredSpan>, Error> {
        Ok(self.traces(&[trace_id]).await?.pop().unwrap_or_default())
    }

    /// Those of the traces that exist, in the order given.
    pub async fn traces(&self, trace_ids: &[TraceId]) -> Result<Vec<Vec<StoredSpan>>, Error> {
        self.backlog
            .wait_for_traces(trace_ids.iter().map(|id| id.0))
            .await?;
        let rows: Vec<SpanRow> = self.rows_of(trace_ids).await?;
        let mut traces = blocking(|| stored::into_traces(rows)).await?;
        Ok(trace_ids
            .iter()
            .filter_map(|id| traces.remove(id))
            .collect())
    }

    /// The columns that `Columns` names, of every stored copy of the traces' spans.
    pub async fn rows_of<Columns: RowOwned + RowRead>(
        &self,
        trace_ids: &[TraceId],
    ) -> Result<Vec<Columns>, Error> {
        let columns = Columns::COLUMN_NAMES.join(", ");
        let read = |condition: &str| {
            let sql = format!("SELECT {columns} FROM span_rows PREWHERE {condition}");
            self.point_read(&sql, trace_ids)
        };
        let mut rows = Vec::new();
        for places in self.places(trace_ids).await?.chunks(KEYS_PER_QUERY) {
            let query = match places {
                [place] => place.bind(read(IN_ONE_PLACE)),
                _ => Place::bind_all(places, read(IN_PLACES)),
            };
            rows.extend(self.clickhouse.fetch(query).await?);
        }
        Ok(rows)
    }

    async fn places(&self, trace_ids: &[TraceId]) -> Result<Vec<Place>, Error> {
        let mut places: Vec<Place> = Vec::new();
        for ids in trace_ids.chunks(KEYS_PER_QUERY) {
            let query = |sql| self.point_read(sql, ids).param("ids", ids);
            let (found, deleted) = tokio::try_join!(
                self.clickhouse.fetch::<Place>(query(PLACES)),
                self.clickhouse.fetch::<Deleted>(query(DELETED)),
            )?;
            let deleted = BTreeSet::from_iter(deleted.into_iter().map(|row| row.trace_id));
            let is_visible = |place: &Place| !deleted.contains(&place.trace_id);
            places.extend(found.into_iter().filter(is_visible));
        }
        places.sort_unstable();
        places.dedup();
        Ok(places)
    }

    /// For one trace's granules, threads and the cache of conditions cost more than they save.
    fn point_read(&self, sql: &str, trace_ids: &[TraceId]) -> Query {
        match trace_ids {
            [_] => self
                .clickhouse
                .select(sql)
                .with_setting("max_threads", "1")
                .with_setting("use_query_condition_cache", "0")
                // Otherwise each part that the indexes rule out has its columns opened first.
                .with_setting("use_skip_indexes_on_data_read", "0"),
            _ => self.spread_read(sql),
        }
    }

    /// ClickHouse would leave anything under 160,000 rows to one thread.
    pub(super) fn spread_read(&self, sql: &str) -> Query {
        self.clickhouse
            .select(sql)
            .with_setting("merge_tree_min_rows_for_concurrent_read", "8192")
            .with_setting("merge_tree_min_bytes_for_concurrent_read", "1000000")
    }
}
