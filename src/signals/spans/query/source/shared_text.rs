//! Attribute values that `spans::text` keeps in chunks, as SQL. A row without any costs no lookup.

use crate::clickhouse::{Sql, sql};
use crate::signals::spans::block::{MIN_CHUNK_BYTES, SHARED};

/// How much of a value is needed.
#[derive(Clone, Copy)]
pub enum Reach {
    Whole,
    /// At least so many bytes of its start.
    Bytes(usize),
}

/// The text of a list of chunks.
pub fn joined(ids: &Sql, reach: Reach) -> Sql {
    let ids = match reach {
        Reach::Whole => ids.clone(),
        Reach::Bytes(bytes) => sql!(
            "arraySlice({ids}, 1, {count})",
            ids,
            count = bytes.div_ceil(MIN_CHUNK_BYTES)
        ),
    };
    // Another shard would look for a bare name in its own default database.
    sql!(
        "arrayStringConcat(arrayMap(id -> dictGet(currentDatabase() || '.text_by_id', 'chunk', id), {ids}))",
        ids
    )
}

/// The value that the map has as `stored`, at `place`.
pub fn value_at(stored: &Sql, place: &Sql, reach: Reach) -> Sql {
    sql!(
        "if({stored} = char({SHARED}), {shared}, {stored})",
        stored,
        SHARED,
        shared = joined(&sql!("text_chunks[{place}]", place), reach),
    )
}

/// Of the span's attribute with this key.
pub fn own_value(key: &Sql, reach: Reach) -> Sql {
    let place = sql!("indexOf(mapKeys(attributes), {key})", key);
    value_at(&sql!("attributes[{key}]", key), &place, reach)
}

/// An array of a span's pairs of key and text, for each `key` that is `wanted`.
pub fn own_pairs(wanted: &Sql, reach: Reach) -> Sql {
    sql!(
        "arrayMap(it -> (it.1, if(empty(it.3), it.2, {shared})), arrayFilter((it, key) -> {wanted},
            arrayZip({keys}, mapValues(attributes), arrayResize(text_chunks, length(attributes))), {keys}))",
        shared = joined(&sql!("it.3"), reach),
        keys = sql!("CAST(mapKeys(attributes), 'Array(String)')"),
        wanted,
    )
}
