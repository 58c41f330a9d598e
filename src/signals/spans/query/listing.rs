//! Numbered pages of single spans: found by narrow columns, so that only a page's payloads are read.

use clickhouse::Row;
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
}

pub struct SpanPage<Columns> {
    /// In the order asked for.
    pub keys: Vec<(TraceId, SpanId)>,
    /// Every stored copy of those spans and perhaps of a few others, in no order.
    pub copies: Vec<Columns>,
    /// Of all pages.
    pub total: u64,
}

#[derive(Row, Deserialize)]
struct Listed {
    bucket: u32,
    trace_id: TraceId,
    span_id: SpanId,
}

impl SpanOrder {
    fn sql(self) -> Sql {
        let (Self::Start { descending } | Self::End { descending }) = self;
        let direction = if descending {
            sql!("DESC")
        } else {
            sql!("ASC")
        };
        match self {
            Self::Start { .. } => sql!("start_time {direction}", direction),
            Self::End { .. } => sql!(
                "NOT ({ended}) {direction}, {end} {direction}",
                ended = Flag::HasEnded,
                end = Column::EndMillis,
                direction,
            ),
        }
    }
}

impl SpanReader {
    pub async fn list<Columns: restore::Columns>(
        &self,
        predicate: &Predicate,
        order: SpanOrder,
        offset: u64,
        size: u64,
    ) -> Result<SpanPage<Columns>> {
        self.backlog.wait_for_all().await?;
        let spans = source::current(predicate);
        let page = sql!(
            "SELECT toStartOfFiveMinutes(start_time) AS bucket, trace_id, span_id FROM {spans}
             ORDER BY {order}, trace_id, span_id LIMIT {size} OFFSET {offset}",
            spans,
            order = order.sql(),
            size,
            offset,
        );
        let listed: Vec<Listed> = self.fetch(page).await?;
        let mut total = offset + listed.len() as u64;
        if listed.len() as u64 == size || (listed.is_empty() && offset > 0) {
            let count = sql!("SELECT count() FROM {spans}", spans);
            total = self.fetch::<u64>(count).await?.iter().sum();
        }
        Ok(SpanPage {
            keys: Vec::from_iter(listed.iter().map(|span| (span.trace_id, span.span_id))),
            copies: self.copies_of_listed(&listed).await?,
            total,
        })
    }

    async fn copies_of_listed<Columns: restore::Columns>(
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
