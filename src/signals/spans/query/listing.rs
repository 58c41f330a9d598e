//! Numbered pages of single spans: found by narrow columns, so that only a page's payloads are read.

use clickhouse::{Row, RowOwned, RowRead};
use serde::Deserialize;

use super::error::Result;
use super::lookup::columns_of;
use super::predicate::{Column, Flag, Predicate};
use super::source;
use crate::clickhouse::{Sql, sql};
use crate::signals::spans::ids::{SpanId, TraceId};
use crate::signals::spans::reader::SpanReader;
use crate::signals::spans::restore;

#[derive(Clone, Copy)]
pub enum SpanOrder {
    Start {
        descending: bool,
    },
    /// A span that still runs ends after all others.
    End {
        descending: bool,
    },
    Received,
}

/// Where a span lies.
#[derive(Row, Deserialize)]
pub struct Listed {
    bucket: u32,
    pub trace_id: TraceId,
    pub span_id: SpanId,
    pub received_micros: u64,
}

impl Listed {
    pub fn columns() -> Sql {
        sql!(
            "toStartOfFiveMinutes(start_time) AS bucket, trace_id, span_id, {it} AS received_micros",
            it = Column::ReceivedMicros
        )
    }
}

impl From<(u32, TraceId, SpanId)> for Listed {
    fn from((bucket, trace_id, span_id): (u32, TraceId, SpanId)) -> Self {
        Self {
            bucket,
            trace_id,
            span_id,
            received_micros: 0,
        }
    }
}

impl SpanOrder {
    fn sql(self) -> Sql {
        let direction = |descending| Sql::trusted(if descending { "DESC" } else { "ASC" });
        match self {
            Self::Start { descending } => sql!("start_time {it}", it = direction(descending)),
            Self::End { descending } => sql!(
                "NOT ({ended}) {direction}, {end} {direction}",
                ended = Flag::HasEnded,
                end = Column::EndMillis,
                direction = direction(descending),
            ),
            Self::Received => sql!("received_micros"),
        }
    }
}

impl SpanReader {
    /// For a query that was built on `current_spans` or `span_copies`.
    pub async fn ask<Found: RowOwned + RowRead>(&self, query: Sql) -> Result<Vec<Found>> {
        self.backlog.wait_for_all().await?;
        Ok(self.fetch(query).await?)
    }

    /// A page, and the total of all pages.
    pub async fn list(
        &self,
        predicate: &Predicate,
        order: SpanOrder,
        offset: u64,
        size: u64,
    ) -> Result<(Vec<Listed>, u64)> {
        let spans = source::current(predicate);
        let page = sql!(
            "SELECT {columns} FROM {spans} ORDER BY {order}, trace_id, span_id LIMIT {size} OFFSET {offset}",
            columns = Listed::columns(),
            spans,
            order = order.sql(),
            size,
            offset,
        );
        let listed: Vec<Listed> = self.ask(page).await?;
        let mut total = offset + listed.len() as u64;
        if listed.len() as u64 == size || (listed.is_empty() && offset > 0) {
            let count = sql!("SELECT count() FROM {spans}", spans);
            total = self.fetch::<u64>(count).await?.iter().sum();
        }
        Ok((listed, total))
    }

    /// Every stored copy of those spans and perhaps of a few others, in no order.
    pub async fn copies_of_listed<Columns: restore::Columns>(
        &self,
        listed: &[Listed],
    ) -> Result<Vec<Columns>> {
        if listed.is_empty() {
            return Ok(Vec::new());
        }
        let keys = Vec::from_iter(listed.iter().map(|span| (span.bucket, span.trace_id)));
        let ids = Column::SpanId.one_of(listed.iter().map(|span| span.span_id));
        let (columns, copies) = (columns_of::<Columns>(), source::copies_among(&keys, &ids));
        self.fetch_whole(sql!("SELECT {columns} FROM {copies}", columns, copies))
            .await
    }

    /// Hides for good every trace that has a stored copy that meets the predicate. It is one statement
    /// and bypasses the write-ahead log, because the traces may be millions.
    pub async fn delete_matching(&self, predicate: &Predicate) -> Result<()> {
        self.backlog.wait_for_all().await?;
        self.clickhouse.ensure_schema().await?;
        let statement = self.clickhouse.statement(source::tombstones(predicate));
        Ok(self.clickhouse.execute(statement).await?)
    }
}
