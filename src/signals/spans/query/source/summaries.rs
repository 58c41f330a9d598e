//! The tables `bucket_changes` and `bucket_summaries`, which `spans::summaries` explains.

use std::ops::RangeInclusive;

use super::clauses::current;
use super::compile::condition;
use crate::clickhouse::{Sql, sql};
use crate::signals::spans::query::predicate::Predicate;

/// Each bin of durations is this much wider than the last, so its middle is within 2% of all in it.
/// This is stored: never change it.
const BIN_GROWTH: f64 = 1.04;
/// About two years. Older buckets are scanned.
const MAX_BUCKETS: u32 = 200_000;

/// A row's bucket, as a number.
pub const BUCKET: &str = "toUInt32(toStartOfFiveMinutes(start_time))";

/// A whole query for each changed `bucket`, a `stamp` of its changes, and when it last changed.
pub fn changes(buckets: &RangeInclusive<u32>) -> Sql {
    sql!(
        "SELECT bucket, sum(cityHash64(writer, last)) AS stamp, max(last) AS changed_micros
         FROM (SELECT bucket, writer, max(changed_micros) AS last FROM bucket_changes
            WHERE bucket BETWEEN {first} AND {last} GROUP BY bucket, writer)
         GROUP BY bucket ORDER BY bucket DESC LIMIT {MAX_BUCKETS}",
        first = buckets.start(),
        last = buckets.end(),
        MAX_BUCKETS,
    )
}

/// A whole query for each summary, with whether some of its spans meet a predicate about operations.
pub fn summaries(buckets: &RangeInclusive<u32>, predicate: &Predicate) -> Sql {
    let has_match = match predicate.is_true() {
        true => sql!("span_count > 0"),
        false => sql!(
            "arrayExists((service, name, kind, status) -> {matching},
                operations.service, operations.name, operations.kind, operations.status)",
            matching = condition(predicate),
        ),
    };
    sql!(
        "SELECT bucket, stamp, version, span_count, toBool({has_match}) AS has_match FROM bucket_summaries FINAL
         WHERE bucket BETWEEN {first} AND {last} ORDER BY bucket DESC LIMIT {MAX_BUCKETS}",
        has_match,
        first = buckets.start(),
        last = buckets.end(),
        MAX_BUCKETS,
    )
}

/// A statement that notes a change to the buckets of the traces that meet a condition on `trace_id`.
pub fn note_changes(traces: &Sql, now_micros: u64) -> Sql {
    sql!(
        "INSERT INTO bucket_changes (bucket, writer, changed_micros, received_day)
         SELECT toUInt32(toStartOfFiveMinutes(first_start)) AS bucket, {writer}, {now_micros}, max(received_day)
         FROM trace_index WHERE {traces} GROUP BY bucket",
        writer = fastrand::u64(..),
        now_micros,
        traces,
    )
}

/// A whole query for each operation's histogram in each bucket, made from the spans themselves.
pub fn scanned_operations(predicate: &Predicate) -> Sql {
    sql!(
        "SELECT bucket, CAST(its_service, 'String') AS service, CAST(its_name, 'String') AS name,
            toInt8(its_kind) AS kind, toInt8(its_status) AS status,
            min(first) AS first_second, max(last) AS last_second, min(day) AS first_day,
            arraySort(groupArray((bin, toUInt32(spans)))) AS histogram
         FROM (SELECT {bucket} AS bucket, service AS its_service, name AS its_name, kind AS its_kind, status AS its_status,
                {bin} AS bin, count() AS spans,
                toUInt32(min(start_time)) AS first, toUInt32(max(start_time)) AS last, min(received_day) AS day
            FROM {spans} GROUP BY bucket, its_service, its_name, its_kind, its_status, bin)
         GROUP BY bucket, its_service, its_name, its_kind, its_status",
        bucket = Sql::trusted(BUCKET),
        bin = bin(),
        spans = current(predicate),
    )
}

fn bin() -> Sql {
    sql!(
        "toUInt16(if(duration_ns = 0, 0, 1 + log2(duration_ns) / {width}))",
        width = BIN_GROWTH.log2()
    )
}

/// The nanoseconds in the middle of a bin.
pub fn middle_of(bin: &Sql) -> Sql {
    sql!(
        "toUInt64(if({bin} = 0, 0, least(round(pow({BIN_GROWTH}, {bin} - 0.5)), 1.8e19)))",
        bin,
        BIN_GROWTH
    )
}

/// A whole query for the histograms of the operations that meet the predicate: those of `buckets` from
/// their summaries, and one for each span of the `rest`.
pub fn operations(buckets: &[u32], rest: &Predicate, predicate: &Predicate) -> Sql {
    let stored = sql!(
        "SELECT bucket, service, name, status, first_second, last_second, bins, counts
         FROM (SELECT bucket, operations, operation_bins, operation_counts FROM {summaries})
         ARRAY JOIN operations.service AS service, operations.name AS name, operations.kind AS kind,
            operations.status AS status, operations.first_second AS first_second,
            operations.last_second AS last_second, operation_bins AS bins, operation_counts AS counts
         WHERE {matching}",
        summaries = among(buckets),
        matching = condition(predicate),
    );
    if rest.is_false() {
        return stored;
    }
    sql!(
        "{stored} UNION ALL
         SELECT {bucket}, CAST(service, 'String'), CAST(name, 'String'), toInt8(status),
            toUInt32(start_time) AS second, second, [{bin}], [toUInt32(1)] FROM {spans}",
        stored,
        bucket = Sql::trusted(BUCKET),
        bin = bin(),
        spans = current(&rest.clone().and(predicate.clone())),
    )
}

/// A whole query for the calls of each bucket's summary.
pub fn edges(buckets: &[u32]) -> Sql {
    sql!(
        "SELECT bucket, it.1 AS parent, it.2 AS child, it.3 AS parent_is_inferred, it.4 AS child_is_inferred,
            it.5 AS calls, it.6 AS errors
         FROM (SELECT bucket, arrayJoin(edges) AS it FROM {summaries})",
        summaries = among(buckets),
    )
}

/// A whole query for the services that the summaries have.
pub fn services(buckets: &[u32]) -> Sql {
    sql!(
        "SELECT arrayJoin(operations.service) FROM {summaries}",
        summaries = among(buckets)
    )
}

fn among(buckets: &[u32]) -> Sql {
    sql!("bucket_summaries FINAL WHERE bucket IN {buckets}", buckets)
}
