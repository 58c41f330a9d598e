//! Reading whole traces by id, up to a limit.
//!
//! Nearly every trace is small, so a read is first tried with a low limit. Only if it overflows are
//! the rows counted, to decide what to do before reading many.

use std::collections::BTreeMap;

use clickhouse::Row;
use serde::Deserialize;

use super::error::Result;
use super::filter::TimeRange;
use super::predicate::{Column, Predicate};
use super::source::Places;
use crate::clickhouse::{Lane, Query, Sql, sql};
use crate::signals::spans::ids::{SpanId, TraceId};
use crate::signals::spans::position::Position;
use crate::signals::spans::reader::SpanReader;
use crate::signals::spans::restore;
use crate::signals::spans::stored::{self, SpanRow, StoredSpan};
use crate::support::work::blocking;

/// The most stored copies that one answer holds.
pub const MAX_WHOLE_SPANS: usize = 2_000_000;
pub(super) const MAX_ROWS_PER_FETCH: u64 = 200_000;
const FIRST_TRY_ROWS: usize = 10_000;
const FIRST_TRY_PER_TRACE: usize = 200;

/// How many stored copies a trace has.
#[derive(Row, Deserialize)]
pub(super) struct Size {
    pub trace_id: TraceId,
    pub copies: u64,
}

pub fn columns_of<Columns: Row>() -> Sql {
    Sql::trusted(Columns::COLUMN_NAMES.join(", "))
}

/// As many rows as traces of an ordinary size have.
pub(super) fn first_try(places: &Places) -> usize {
    MAX_WHOLE_SPANS.min(FIRST_TRY_ROWS + FIRST_TRY_PER_TRACE * places.trace_count())
}

/// Traces that together have no more copies than one fetch takes.
pub(super) fn batches(sizes: &[Size]) -> Vec<Vec<TraceId>> {
    let (mut batches, mut rows) = (Vec::<Vec<TraceId>>::new(), 0);
    for size in sizes {
        rows += size.copies;
        match batches.last_mut() {
            Some(batch) if rows <= MAX_ROWS_PER_FETCH => batch.push(size.trace_id),
            _ => {
                batches.push(vec![size.trace_id]);
                rows = size.copies;
            }
        }
    }
    batches
}

/// The current copies, by trace and then in the order of their start.
pub(super) async fn decode(rows: Vec<SpanRow>) -> Result<Vec<StoredSpan>> {
    Ok(blocking(|| stored::into_spans(rows)).await?)
}

impl SpanReader {
    /// Every span of the trace, in the order of their start. `None` if it has over `most` stored
    /// copies, or more bytes than a result may have.
    pub async fn trace(&self, trace_id: TraceId, most: usize) -> Result<Option<Vec<StoredSpan>>> {
        self.spans_of(trace_id, &Predicate::TRUE, most).await
    }

    /// Like [`Self::trace`], of the copies that meet the predicate.
    pub async fn spans_of(
        &self,
        trace_id: TraceId,
        predicate: &Predicate,
        most: usize,
    ) -> Result<Option<Vec<StoredSpan>>> {
        match self.copies(&[trace_id], predicate, most).await? {
            Some(rows) => Ok(Some(decode(rows).await?)),
            None => Ok(None),
        }
    }

    /// One span. This scans the trace's span ids within `range`, so a narrow one is quicker.
    pub async fn span(
        &self,
        trace_id: TraceId,
        span_id: SpanId,
        range: TimeRange,
    ) -> Result<Option<StoredSpan>> {
        let wanted = Column::SpanId.equals(span_id).and(range.predicate());
        let rows = self.copies(&[trace_id], &wanted, MAX_WHOLE_SPANS).await?;
        Ok(decode(rows.unwrap_or_default()).await?.pop())
    }

    pub async fn has_copy(&self, trace_id: TraceId, predicate: &Predicate) -> Result<bool> {
        let none = self.copies::<Position>(&[trace_id], predicate, 0).await?;
        Ok(none.is_none())
    }

    /// The columns that `Columns` names, of the traces' stored copies that meet the predicate.
    /// `None` if they are over `most`, or more bytes than a result may have.
    pub async fn copies<Columns: restore::Columns>(
        &self,
        trace_ids: &[TraceId],
        predicate: &Predicate,
        most: usize,
    ) -> Result<Option<Vec<Columns>>> {
        let places = self.locate_acknowledged(trace_ids).await?;
        let few = first_try(&places).min(most);
        let rows = self
            .read_up_to(few, &places, predicate, Lane::Lookup)
            .await?;
        if rows.is_some() || few == most {
            return Ok(rows);
        }
        let sizes = self.sizes(&places, predicate).await?;
        if sizes.iter().map(|size| size.copies).sum::<u64>() > most as u64 {
            return Ok(None);
        }
        self.read_up_to(most, &places, predicate, Lane::Search)
            .await
    }

    pub(super) async fn locate_acknowledged(&self, trace_ids: &[TraceId]) -> Result<Places> {
        let ids = Vec::from_iter(trace_ids.iter().map(|id| id.0));
        self.backlog.wait_for_traces(ids).await?;
        self.locate(trace_ids, Lane::Lookup).await
    }

    pub(super) async fn locate(&self, trace_ids: &[TraceId], lane: Lane) -> Result<Places> {
        let select = |sql| self.keyed_read(sql, trace_ids.len()).in_lane(lane);
        Ok(Places::find(&self.clickhouse, trace_ids, select).await?)
    }

    pub(super) async fn read_up_to<Columns: restore::Columns>(
        &self,
        most: usize,
        places: &Places,
        predicate: &Predicate,
        lane: Lane,
    ) -> Result<Option<Vec<Columns>>> {
        let columns = columns_of::<Columns>();
        self.select_up_to(&columns, most, places, predicate, lane)
            .await
    }

    /// `None` if they are over `most`, or more bytes than a result may have.
    pub(super) async fn select_up_to<Columns: restore::Columns>(
        &self,
        columns: &Sql,
        most: usize,
        places: &Places,
        predicate: &Predicate,
        lane: Lane,
    ) -> Result<Option<Vec<Columns>>> {
        let mut rows = Vec::new();
        for source in places.copies(predicate) {
            let limit = most + 1 - rows.len();
            let sql = sql!(
                "SELECT {columns} FROM {source} LIMIT {limit}",
                columns,
                source,
                limit
            );
            let query = self.keyed_read(sql, places.trace_count()).in_lane(lane);
            match self.clickhouse.fetch(query).await {
                Ok(found) if found.len() >= limit => return Ok(None),
                Ok(found) => rows.extend(found),
                Err(error) if error.is_too_large() => return Ok(None),
                Err(error) => return Err(error.into()),
            }
        }
        let select = |sql| self.keyed_read(sql, places.trace_count()).in_lane(lane);
        match self.restore(&mut rows, select).await {
            Err(error) if error.met_bound() => Ok(None),
            restored => restored.map(|()| Some(rows)),
        }
    }

    /// Runs a query for rows of `span_rows` that may have shared values.
    pub(super) async fn fetch_whole<Columns: restore::Columns>(
        &self,
        sql: Sql,
    ) -> Result<Vec<Columns>> {
        let mut rows = self.clickhouse.fetch(self.spread_read(sql)).await?;
        self.restore(&mut rows, |sql| self.spread_read(sql)).await?;
        Ok(rows)
    }

    async fn restore(
        &self,
        rows: &mut [impl restore::Columns],
        select: impl Fn(Sql) -> Query,
    ) -> Result<()> {
        let most_bytes = self.clickhouse.limits().result_bytes;
        Ok(restore::shared_values(&self.clickhouse, rows, most_bytes, select).await?)
    }

    /// Smallest first.
    pub(super) async fn sizes(&self, places: &Places, predicate: &Predicate) -> Result<Vec<Size>> {
        let mut totals = BTreeMap::<TraceId, u64>::new();
        for source in places.copies(predicate) {
            let sql = sql!(
                "SELECT trace_id, count() AS copies FROM {source} GROUP BY trace_id",
                source
            );
            for size in self.clickhouse.fetch::<Size>(self.spread_read(sql)).await? {
                *totals.entry(size.trace_id).or_default() += size.copies;
            }
        }
        let sizes = totals.into_iter();
        let mut sizes = Vec::from_iter(sizes.map(|(trace_id, copies)| Size { trace_id, copies }));
        sizes.sort_by_key(|size| size.copies);
        Ok(sizes)
    }

    fn keyed_read(&self, sql: Sql, trace_count: usize) -> Query {
        if trace_count != 1 {
            return self.spread_read(sql);
        }
        self.clickhouse.select(sql).for_few_granules()
    }

    /// Uses several threads even below the 160,000 rows that ClickHouse would leave to one.
    pub(super) fn spread_read(&self, sql: Sql) -> Query {
        self.clickhouse
            .select(sql)
            .with_setting("merge_tree_min_rows_for_concurrent_read", "8192")
            .with_setting("merge_tree_min_bytes_for_concurrent_read", "1000000")
    }
}
