//! The spans of given traces: first where they lie, then only those granules.
//!
//! A deleted trace has no places, which is how it stays hidden from every lookup.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use clickhouse::Row;
use serde::Deserialize;

use super::{clauses, compile};
use crate::clickhouse::{ClickHouse, Error, Query, Sql, sql};
use crate::signals::spans::block::BUCKET_SECONDS;
use crate::signals::spans::ids::TraceId;
use crate::signals::spans::query::filter::TimeRange;
use crate::signals::spans::query::predicate::Predicate;
use crate::support::clock::NANOS_PER_SECOND;

/// Keeps each statement short.
const KEYS_PER_QUERY: usize = 2000;

#[derive(Row, Deserialize, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    trace_id: TraceId,
    bucket: u32,
    received_day: u16,
}

#[derive(Row, Deserialize)]
struct Deleted {
    trace_id: TraceId,
}

/// Where some traces lie, in the order of their ids.
pub struct Places(Vec<Place>);

/// Where one trace lies, in a form that stays short however many places it has.
pub struct Extent {
    pub trace_id: TraceId,
    first_bucket: u32,
    last_bucket: u32,
}

impl Places {
    /// `select` makes a query with the caller's settings.
    pub async fn find(
        clickhouse: &ClickHouse,
        trace_ids: &[TraceId],
        select: impl Fn(Sql) -> Query,
    ) -> Result<Self, Error> {
        let mut places = Vec::new();
        for ids in trace_ids.chunks(KEYS_PER_QUERY) {
            // PREWHERE spares ClickHouse planning one, which is a quarter of the time of queries
            // this small. DISTINCT, because a trace has a row for each batch that it came in.
            let found = sql!(
                "SELECT DISTINCT trace_id, toStartOfFiveMinutes(first_start) AS bucket, received_day
                 FROM trace_index PREWHERE trace_id IN {ids}",
                ids
            );
            let deleted = sql!(
                "{all} WHERE trace_id IN {ids}",
                all = clauses::deleted(),
                ids
            );
            let (found, deleted) = tokio::try_join!(
                clickhouse.fetch::<Place>(select(found)),
                clickhouse.fetch::<Deleted>(select(deleted)),
            )?;
            let deleted = BTreeSet::from_iter(deleted.into_iter().map(|row| row.trace_id));
            let is_visible = |place: &Place| !deleted.contains(&place.trace_id);
            places.extend(found.into_iter().filter(is_visible));
        }
        places.sort_unstable();
        places.dedup();
        Ok(Self(places))
    }

    fn of(&self, trace_id: TraceId) -> &[Place] {
        let first = self.0.partition_point(|place| place.trace_id < trace_id);
        let end = self.0.partition_point(|place| place.trace_id <= trace_id);
        &self.0[first..end]
    }

    pub fn only(&self, trace_ids: &[TraceId]) -> Self {
        let ids = BTreeSet::from_iter(trace_ids).into_iter();
        Self(ids.flat_map(|id| self.of(*id)).cloned().collect())
    }

    pub fn trace_ids(&self) -> Vec<TraceId> {
        let traces = self.0.chunk_by(|a, b| a.trace_id == b.trace_id);
        traces.map(|places| places[0].trace_id).collect()
    }

    pub fn trace_count(&self) -> usize {
        self.0.chunk_by(|a, b| a.trace_id == b.trace_id).count()
    }

    /// `None` for a trace that is unknown or deleted.
    pub fn extent(&self, trace_id: TraceId) -> Option<Extent> {
        let places = self.of(trace_id);
        Some(Extent {
            trace_id,
            first_bucket: places.first()?.bucket,
            last_bucket: places.last()?.bucket,
        })
    }

    /// A range in which all the spans start.
    pub fn range(&self) -> TimeRange {
        let starts = self.0.iter().map(|place| u64::from(place.bucket));
        let end = starts.clone().max().unwrap_or(0) + u64::from(BUCKET_SECONDS);
        TimeRange {
            from: starts.min().map(|seconds| seconds * NANOS_PER_SECOND),
            to: Some(end * NANOS_PER_SECOND),
        }
    }

    /// A range in which the traces' model calls start, also those that only a log event reports.
    pub fn range_of_calls(&self) -> TimeRange {
        self.range().with_logged_calls()
    }

    /// The copies that meet the predicate, as sources for as many queries as it takes.
    pub fn copies(&self, predicate: &Predicate) -> Vec<Sql> {
        let source = |places: Self| {
            let place = within(&places.0);
            let narrowing = predicate.conjuncts().into_iter().map(compile::condition);
            let conditions = Sql::all(std::iter::once(place).chain(narrowing));
            sql!("span_rows PREWHERE {conditions}", conditions)
        };
        self.chunks().into_iter().map(source).collect()
    }

    /// The traces' current rows in the table of model calls, in the same manner.
    pub fn call_rows(&self) -> Vec<Sql> {
        let rows = |places: Self| {
            // An event lies where its own time and day of receipt put it.
            let (since, until) = places.range_of_calls().seconds();
            call_rows(sql!(
                "(event_hash = 0 AND {of_spans}) OR (event_hash != 0 AND trace_id IN {ids}
                    AND toStartOfFiveMinutes(start_time) BETWEEN {since} AND {until})",
                of_spans = within(&places.0),
                ids = BTreeSet::from_iter(places.0.iter().map(|place| place.trace_id)),
                since,
                until,
            ))
        };
        self.chunks().into_iter().map(rows).collect()
    }

    /// As many as it takes queries.
    fn chunks(&self) -> Vec<Self> {
        // A bucket's days stay together, or two queries could both read its rows.
        let same_bucket = |a: &Place, b: &Place| (a.trace_id, a.bucket) == (b.trace_id, b.bucket);
        let buckets = Vec::from_iter(self.0.chunk_by(same_bucket));
        let queries = buckets.chunks(KEYS_PER_QUERY);
        queries.map(|buckets| Self(buckets.concat())).collect()
    }
}

/// The current rows of model calls, of any trace, in the buckets of these times. `of_key` must test
/// only the table's key.
pub fn call_rows_during(nanos: impl Iterator<Item = u64>, of_key: &Sql) -> Sql {
    let seconds = nanos.map(|nanos| u32::try_from(nanos / NANOS_PER_SECOND).unwrap_or(u32::MAX));
    let buckets = BTreeSet::from_iter(seconds.map(|second| second - second % BUCKET_SECONDS));
    call_rows(sql!(
        "toStartOfFiveMinutes(start_time) IN {buckets} AND {of_key} AND {visible}",
        buckets,
        of_key,
        visible = clauses::not_deleted(),
    ))
}

/// `places` holds for every version of a row or for none, so it may run before `FINAL`.
fn call_rows(places: Sql) -> Sql {
    sql!("model_call_rows FINAL PREWHERE {places}", places)
}

fn within(places: &[Place]) -> Sql {
    // Most traces lie in one place, and ClickHouse plans equalities faster than sets.
    if let [place] = places {
        return sql!(
            "received_day = toDate({day}) AND toStartOfFiveMinutes(start_time) = {bucket}
             AND trace_id = {id}",
            day = place.received_day,
            bucket = place.bucket,
            id = place.trace_id,
        );
    }
    let days = BTreeSet::from_iter(places.iter().map(|place| place.received_day));
    let ids = BTreeSet::from_iter(places.iter().map(|place| place.trace_id));
    // Testing pairs takes three times as long, which matters in a large trace.
    let keys = match ids.len() {
        1 => sql!(
            "toStartOfFiveMinutes(start_time) IN {buckets}",
            buckets = BTreeSet::from_iter(places.iter().map(|place| place.bucket)),
        ),
        _ => sql!(
            "(toStartOfFiveMinutes(start_time), trace_id) IN {pairs}",
            pairs = BTreeSet::from_iter(places.iter().map(|place| (place.bucket, place.trace_id))),
        ),
    };
    sql!(
        "received_day IN {days} AND {keys} AND trace_id IN {ids}",
        days,
        keys,
        ids
    )
}

impl Extent {
    /// Only the buckets that begin in `seconds`.
    pub fn within(self, seconds: RangeInclusive<u32>) -> Self {
        Self {
            first_bucket: self.first_bucket.max(*seconds.start()),
            last_bucket: self.last_bucket.min(*seconds.end()),
            ..self
        }
    }

    pub fn call_rows(&self) -> Sql {
        call_rows(self.condition())
    }

    fn condition(&self) -> Sql {
        sql!(
            "toStartOfFiveMinutes(start_time) BETWEEN {first} AND {last} AND trace_id = {id}",
            first = self.first_bucket,
            last = self.last_bucket,
            id = self.trace_id,
        )
    }

    /// The trace's copies that meet `condition`.
    pub fn copies(&self, condition: &Sql) -> Sql {
        sql!(
            "span_rows WHERE {own} AND ({condition})",
            own = self.condition(),
            condition
        )
    }

    /// Like [`Self::copies`], but only the latest of a span in each bucket. A span that was sent
    /// again with a start in another bucket still appears in both.
    pub fn latest_in_buckets(&self, condition: &Sql) -> Sql {
        sql!(
            "span_rows FINAL WHERE {own} AND ({condition})",
            own = self.condition(),
            condition
        )
    }
}
