//! The spans that meet a predicate, in whichever traces they are.

use super::compile::{self, filtered_final};
use crate::clickhouse::{Sql, sql};
use crate::genai::Prices;
use crate::signals::spans::block::BUCKET_SECONDS;
use crate::signals::spans::ids::TraceId;
use crate::signals::spans::query::filter::TimeRange;
use crate::signals::spans::query::predicate::Predicate;

pub fn deleted() -> Sql {
    sql!("SELECT trace_id FROM deleted_traces")
}

pub(super) fn not_deleted() -> Sql {
    sql!("trace_id NOT IN ({deleted})", deleted = deleted())
}

/// The current copies that meet the predicate. It ends in `WHERE …`, as do the others.
pub fn current(predicate: &Predicate) -> Sql {
    let (spans, visible) = (filtered_final(predicate), not_deleted());
    sql!("{spans} AND {visible}", spans, visible)
}

/// Like [`current`], and quicker where few rows meet `narrowing`. That is tested first, so a
/// replaced copy appears if it alone meets it.
pub fn current_among(narrowing: &Sql, predicate: &Predicate) -> Sql {
    sql!(
        "span_rows FINAL PREWHERE {narrowing} WHERE {matching} AND {visible}",
        narrowing,
        matching = compile::condition(predicate),
        visible = not_deleted(),
    )
}

/// Every copy that meets the predicate, replaced or not. This is far quicker than [`current`].
pub fn copies(predicate: &Predicate) -> Sql {
    let (matching, visible) = (compile::condition(predicate), not_deleted());
    sql!(
        "span_rows WHERE {matching} AND {visible}",
        matching,
        visible
    )
}

/// A query for the keys of [`copies`], and nothing else of them. It may show deleted traces, because
/// a key leads to a trace only through `Places`, which has none of those.
pub fn matches(predicate: &Predicate, hides_deleted: bool) -> Sql {
    sql!(
        "SELECT trace_id, span_id, version, start_time FROM span_rows WHERE {matching} AND {visible}",
        matching = compile::condition(predicate),
        visible = Sql::all(hides_deleted.then(not_deleted)),
    )
}

/// Like [`copies`], within the given pairs of a bucket and a trace.
pub fn copies_among(keys: &[(u32, TraceId)], predicate: &Predicate) -> Sql {
    sql!(
        "span_rows PREWHERE (toStartOfFiveMinutes(start_time), trace_id) IN {keys} AND {matching}
         WHERE {visible}",
        keys,
        matching = compile::condition(predicate),
        visible = not_deleted(),
    )
}

/// The model calls of the range, with their cost. The view hides deleted traces itself.
pub fn model_calls(range: TimeRange, prices: &Prices) -> Sql {
    let ((since, until), (from, to)) = (range.seconds(), range.bounds());
    // As numbers, because ClickHouse garbles a time near zero when it passes a condition on to a shard.
    sql!(
        "priced_model_calls(since = {since}, until = {until}, prices = {prices})
         WHERE toUnixTimestamp64Nano(start_time) BETWEEN {from} AND {to} - 1",
        since,
        until,
        prices = hex::encode(prices.to_json()),
        from,
        to,
    )
}

/// The calls of traces that are known not to be deleted, from the table itself. It has no `cost`.
pub fn unpriced_calls(trace_ids: &[TraceId], range: TimeRange) -> Sql {
    let (since, until) = range.seconds();
    sql!(
        "model_call_rows FINAL
         PREWHERE toStartOfFiveMinutes(start_time) BETWEEN {since} AND {until} AND trace_id IN {trace_ids}
         WHERE counts",
        since = since - since % u64::from(BUCKET_SECONDS),
        until,
        trace_ids,
    )
}

/// A whole query for the first and last bucket that hold rows, which the parts' indexes answer.
pub fn buckets() -> Sql {
    sql!(
        "SELECT min(toStartOfFiveMinutes(start_time)), max(toStartOfFiveMinutes(start_time))
         FROM span_rows"
    )
}

/// A statement that deletes every trace in which some copy meets the predicate.
pub fn tombstones(predicate: &Predicate) -> Sql {
    sql!(
        "INSERT INTO deleted_traces (trace_id, deleted_at)
         SELECT DISTINCT trace_id, now() FROM span_rows WHERE {matching}",
        matching = compile::condition(predicate),
    )
}
