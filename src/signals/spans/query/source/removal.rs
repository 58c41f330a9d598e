//! What retention and the purge of deleted traces need to know of the tables.

use super::clauses::deleted;
use crate::clickhouse::{Sql, sql};

/// Of a row of any table that has a `trace_id`.
pub fn is_deleted() -> Sql {
    sql!("trace_id GLOBAL IN ({all})", all = deleted())
}

/// The rows of the index that meet `condition`, those of deleted traces too.
pub fn index_rows(condition: &Sql) -> Sql {
    sql!("trace_index WHERE {condition}", condition)
}

/// A whole query for the days of receipt on which the index has deleted traces.
pub fn days() -> Sql {
    sql!(
        "SELECT DISTINCT received_day FROM trace_index WHERE {is_deleted}",
        is_deleted = is_deleted()
    )
}

/// A whole query for the traces of the copies that meet `condition`, deleted or not.
pub fn traces(condition: &Sql) -> Sql {
    sql!(
        "SELECT trace_id FROM span_rows WHERE {condition}",
        condition
    )
}

/// A whole query for each `id` that is `wanted` of the chunks that the copies of a day use. It fails
/// if a shard is away.
pub fn used_chunks(day: u16, wanted: &Sql) -> Sql {
    sql!(
        "SELECT arrayJoin(arrayFilter(id -> {wanted}, arrayFlatten(text_chunks))) FROM span_rows
         WHERE received_day = toDate({day}) SETTINGS skip_unavailable_shards = 0",
        wanted,
        day,
    )
}

/// A statement that makes the index say where the spans of deleted traces lie, however they got there.
pub fn index_deleted() -> Sql {
    sql!(
        "INSERT INTO trace_index (trace_id, first_start, last_start, received_day)
         SELECT trace_id, toDateTime(min(start_time), 'UTC'), toDateTime(max(start_time), 'UTC'), received_day
         FROM span_rows WHERE {is_deleted}
         GROUP BY trace_id, received_day, toStartOfFiveMinutes(start_time)",
        is_deleted = is_deleted()
    )
}

/// A whole query for the buckets in which the index has deleted traces.
pub fn buckets() -> Sql {
    sql!(
        "SELECT toUInt32(toStartOfFiveMinutes(first_start)) FROM trace_index WHERE {is_deleted}",
        is_deleted = is_deleted()
    )
}

/// A whole query for the newest tombstones from a Unix second on, each with its own, the oldest first.
pub fn tombstones_since(second: u32, most: usize) -> Sql {
    sql!(
        "SELECT trace_id, toUInt32(deleted_at) FROM (
             SELECT trace_id, deleted_at FROM deleted_traces WHERE toUInt32(deleted_at) >= {second}
             ORDER BY deleted_at DESC LIMIT {most})
         ORDER BY deleted_at",
        second,
        most
    )
}
