//! What a query editor needs beside attributes: the values of intrinsics, and a range to look in.

use super::error::Result;
use super::filter::{Filter, TimeRange};
use super::plan::{of_some_span, stored};
use super::predicate::{Flag, Predicate, Stored};
use super::source;
use crate::clickhouse::sql;
use crate::signals::spans::reader::SpanReader;
use crate::support::clock::{self, NANOS_PER_SECOND};
use crate::traceql::{Field, Intrinsic, Type, Value};

/// Up to this many spans are quick to read whole.
const FEW_SPANS: u64 = 1_000_000;
const RECENT_SECONDS: u64 = 3600;
const IDS: [Intrinsic; 5] = [
    Intrinsic::SpanId,
    Intrinsic::ParentId,
    Intrinsic::TraceId,
    Intrinsic::LinkTraceId,
    Intrinsic::LinkSpanId,
];

impl SpanReader {
    /// The most frequent first. Ids and numbers have none that are worth offering.
    pub async fn intrinsic_values(
        &self,
        filter: &Filter,
        field: &Field,
        most: u32,
    ) -> Result<Vec<Value>> {
        if field.r#type() == Type::Number || IDS.iter().any(|id| *field == Field::Intrinsic(*id)) {
            return Ok(Vec::new());
        }
        let (holders, stored) = match (stored(field), of_some_span(field)) {
            (Some(stored), _) => (Predicate::TRUE, stored),
            (None, Some((column, true))) => (
                Predicate::Is(Flag::HasParent).is(false),
                Stored::Column(column),
            ),
            (None, Some((column, false))) => (Predicate::TRUE, Stored::Column(column)),
            (None, None) => return Ok(Vec::new()),
        };
        let query = sql!(
            "SELECT {coded} AS found FROM {spans} AND notEmpty(found)
             GROUP BY found ORDER BY count() DESC, found LIMIT {most}",
            coded = source::shortened(&source::coded(&stored)),
            spans = source::current(&self.span_predicate(filter).await?.and(holders)),
            most,
        );
        let found: Vec<String> = self.fetch(query).await?;
        Ok(found.iter().map(|coded| source::decode(coded)).collect())
    }

    /// All time in a small store, and otherwise from an hour before its newest span that is not in the future.
    pub async fn recent_range(&self) -> Result<TimeRange> {
        self.backlog.wait_for_all().await?;
        let found: Vec<(u64, u32)> = self.fetch(source::size_and_last_bucket()).await?;
        let (copies, last) = found.first().copied().unwrap_or_default();
        let last = u64::from(last).min(clock::now_micros() / 1_000_000);
        let from = last.saturating_sub(RECENT_SECONDS) * NANOS_PER_SECOND;
        Ok(TimeRange {
            from: (copies > FEW_SPANS).then_some(from),
            to: None,
        })
    }
}
