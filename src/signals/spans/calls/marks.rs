//! The table `trace_marks`, by which the pieces of one trace find each other.
//!
//! It holds a hash of the trace id. Two traces that share one only cost a needless read.

use bytes::BufMut;
use foldhash::HashSet;

use crate::clickhouse::native::Block;
use crate::clickhouse::{ClickHouse, Error, Sql, sql};
use crate::signals::spans::block::{Role, SeenTrace};
use crate::signals::spans::ids::TraceId;

/// Keeps each statement short.
const TRACES_PER_QUERY: usize = 100_000;

/// This is stored: never change it.
pub fn hash(trace_id: TraceId) -> u64 {
    let id = u128::from_be_bytes(trace_id.0);
    (id >> 64) as u64 ^ id as u64
}

/// Marks the traces, and returns the hashes of those whose calls depend on another piece too.
pub async fn exchange(
    clickhouse: &ClickHouse,
    traces: &[SeenTrace],
) -> Result<HashSet<u64>, Error> {
    let piece = fastrand::u64(..);
    if let Some(block) = block(traces, piece) {
        let insert = block.into_insert("trace_marks", piece.to_string());
        clickhouse.insert(&insert).await?;
    }
    let mut shared = HashSet::default();
    for traces in traces.chunks(TRACES_PER_QUERY) {
        let with_calls = traces.iter().filter(|trace| trace.role == Role::Calls);
        let query = sql!(
            "SELECT DISTINCT trace_hash FROM trace_marks
             WHERE ((has_calls AND trace_hash IN {all}) OR (NOT has_calls AND trace_hash IN {with_calls}))
                AND piece != {piece}",
            all = Sql::number_set(traces.iter().map(|trace| hash(trace.trace_id))),
            with_calls = Sql::number_set(with_calls.map(|trace| hash(trace.trace_id))),
            piece,
        );
        let ask = || clickhouse.fetch::<u64>(clickhouse.select_for_insert(query.clone()));
        shared.extend(clickhouse.persist("trace_marks", ask).await?);
    }
    Ok(shared)
}

fn block(traces: &[SeenTrace], piece: u64) -> Option<Block> {
    let (mut has_calls, mut hashes, mut pieces, mut days) = (vec![], vec![], vec![], vec![]);
    for trace in traces.iter().filter(|trace| trace.role != Role::Plain) {
        has_calls.push(u8::from(trace.role == Role::Calls));
        hashes.put_u64_le(hash(trace.trace_id));
        pieces.put_u64_le(piece);
        days.put_u16_le(trace.received_day);
    }
    if has_calls.is_empty() {
        return None;
    }
    let mut block = Block::new(has_calls.len());
    block.plain("has_calls", "Bool", has_calls);
    block.plain("trace_hash", "UInt64", hashes);
    block.plain("piece", "UInt64", pieces);
    block.plain("received_day", "Date", days);
    Some(block)
}
