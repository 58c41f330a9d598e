//! The statement that writes summaries.

use std::time::Duration;

use super::coverage::Bucket;
use super::dependencies::{Spans, with_room_for_joins};
use super::filter::TimeRange;
use super::source::{self, summaries};
use crate::clickhouse::{ClickHouse, Error, Sql, sql};
use crate::signals::spans::block::BUCKET_SECONDS;

/// A bucket with more, such as one whose span names hold ids, gets no summary.
const MAX_OPERATIONS: u32 = 50_000;
const MEMORY: u64 = 512 << 20;
/// With more, summaries could not keep up anyway.
const PATIENCE: Duration = Duration::from_secs(BUCKET_SECONDS as u64);

/// How many stored copies each of the buckets has, if any.
pub async fn bucket_sizes(
    clickhouse: &ClickHouse,
    buckets: &[Bucket],
) -> Result<Vec<(u32, u64)>, Error> {
    let query = sql!(
        "SELECT {bucket} AS bucket, count() FROM {copies} GROUP BY bucket",
        bucket = Sql::trusted(summaries::BUCKET),
        copies = source::copies(&spans_of(buckets).own),
    );
    clickhouse.fetch(clickhouse.select_for_insert(query)).await
}

/// Their stamps must have been read before the call. `version` must be above that of their summaries.
pub async fn summarise_buckets(
    clickhouse: &ClickHouse,
    buckets: &[Bucket],
    version: u64,
) -> Result<(), Error> {
    let spans = spans_of(buckets);
    let statement = sql!(
        "INSERT INTO bucket_summaries (bucket, stamp, version, span_count, operations, operation_bins,
            operation_counts, edges, received_day)
         SELECT due.bucket, stamp, {version}, arraySum(it -> arraySum(it.2.2), found), found.1,
            arrayMap(it -> it.2.1, found), arrayMap(it -> it.2.2, found), edges,
            if(empty(found), toDate(now('UTC')), day)
         FROM (SELECT toUInt32((arrayJoin({stamps}) AS pair).1) AS bucket, toUInt64(pair.2) AS stamp) AS due
         LEFT JOIN (
            SELECT bucket, min(first_day) AS day,
                arraySort(it -> it.1, groupArray(((service, name, kind, status, first_second, last_second), histogram))) AS found
            FROM ({operations}) GROUP BY bucket
         ) AS of_operations ON due.bucket = of_operations.bucket
         LEFT JOIN (
            SELECT bucket, groupArray((parent, child, parent_is_inferred, child_is_inferred, calls, errors)) AS edges
            FROM ({between} UNION ALL {inferred}) GROUP BY bucket
         ) AS of_edges ON due.bucket = of_edges.bucket
         WHERE length(found) + length(edges) <= {MAX_OPERATIONS}",
        version,
        stamps = Vec::from_iter(buckets.iter().map(|it| (it.start, it.stamp))),
        operations = summaries::scanned_operations(&spans.own),
        between = spans.calls_between_services(),
        inferred = spans.inferred_calls(),
        MAX_OPERATIONS,
    );
    let statement = with_room_for_joins(clickhouse.statement(statement), MEMORY)
        .with_setting("max_memory_usage", MEMORY.to_string())
        .with_setting("max_execution_time", PATIENCE.as_secs().to_string())
        .with_setting("max_threads", "2")
        .with_setting("do_not_merge_across_partitions_select_final", "0")
        .with_setting("max_partitions_per_insert_block", "0")
        .with_setting("join_use_nulls", "0");
    clickhouse.execute_within(PATIENCE, statement).await
}

fn spans_of(buckets: &[Bucket]) -> Spans {
    let range =
        |run: &[Bucket]| TimeRange::between((run[0].range().0, run[run.len() - 1].range().1));
    Spans::near(&Vec::from_iter(
        buckets.chunk_by(Bucket::is_followed_by).map(range),
    ))
}
