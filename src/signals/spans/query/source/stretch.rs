//! The table of spans in stretches of its own order, for work that must visit every span.

use clickhouse::Row;
use serde::{Deserialize, Serialize};

use super::clauses;
use crate::clickhouse::{ClickHouse, Error, Sql, sql};
use crate::signals::spans::ids::{SpanId, TraceId};
use crate::signals::spans::query::predicate::Value;

const BUCKET: &str = "toStartOfFiveMinutes(start_time)";

#[derive(Row, Serialize, Deserialize, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SpanKey {
    pub bucket: u32,
    pub trace_id: TraceId,
    pub span_id: SpanId,
}

/// The spans from `first` and before `end`. Either may be open.
pub struct Stretch {
    pub first: Option<SpanKey>,
    end: Option<SpanKey>,
}

impl Stretch {
    /// How many copies are stored.
    pub async fn count_all(clickhouse: &ClickHouse) -> Result<u64, Error> {
        let query = clickhouse.select_for_insert(sql!("SELECT count() FROM span_rows"));
        Ok(clickhouse.fetch::<u64>(query).await?.iter().sum())
    }

    /// About `copies` copies that come last before `end`.
    pub async fn below(
        clickhouse: &ClickHouse,
        end: Option<SpanKey>,
        copies: u64,
    ) -> Result<Self, Error> {
        let query = sql!(
            "SELECT {bucket} AS bucket, trace_id, span_id FROM span_rows WHERE {before}
             ORDER BY bucket DESC, trace_id DESC, span_id DESC LIMIT 1 OFFSET {copies}",
            bucket = Sql::trusted(BUCKET),
            before = end.map_or(sql!("1"), before),
            copies,
        );
        let query = clickhouse
            .select_for_insert(query)
            .with_setting("max_block_size", "8192");
        let first = clickhouse.fetch(query).await?.pop();
        Ok(Self { first, end })
    }

    /// The copies that meet `condition`.
    pub fn copies(&self, condition: &Sql) -> Sql {
        let from_first = self
            .first
            .map(|first| sql!("NOT ({before})", before = before(first)));
        let bounds = from_first.into_iter().chain(self.end.map(before));
        sql!(
            "span_rows WHERE {bounds} AND ({condition}) AND {visible}",
            bounds = Sql::all(bounds),
            condition,
            visible = clauses::not_deleted(),
        )
    }

    pub fn copies_of(&self, keys: &[SpanKey]) -> Sql {
        let places = Vec::from_iter(keys.iter().map(|key| (key.bucket, key.trace_id)));
        let spans = Vec::from_iter(
            keys.iter()
                .map(|key| (key.trace_id, Value::from(key.span_id))),
        );
        let bucket = Sql::trusted(BUCKET);
        self.copies(&sql!(
            "({bucket}, trace_id) IN {places} AND (trace_id, span_id) IN {spans}",
            bucket,
            places,
            spans
        ))
    }
}

/// Spelt out, because ClickHouse uses no index for a comparison of tuples.
fn before(key: SpanKey) -> Sql {
    sql!(
        "{column} < {bucket} OR ({column} = {bucket}
            AND (trace_id < {trace_id} OR (trace_id = {trace_id} AND span_id < {span_id})))",
        column = Sql::trusted(BUCKET),
        bucket = key.bucket,
        trace_id = key.trace_id,
        span_id = Value::from(key.span_id),
    )
}
