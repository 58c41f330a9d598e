//! The table `trace_marks`, by which the pieces of one trace find each other.
//!
//! It holds a hash of the trace id. Two traces that share one only cost a needless read.

use bytes::BufMut;
use foldhash::{HashMap, HashSet};
use serde::Deserialize;

use crate::clickhouse::native::Block;
use crate::clickhouse::{ClickHouse, Error, Sql, sql};
use crate::signals::spans::block::{Role, Seen, SeenTrace};
use crate::signals::spans::ids::TraceId;

/// Keeps each statement short.
const TRACES_PER_QUERY: usize = 100_000;

/// This is stored: never change it.
pub fn hash(trace_id: TraceId) -> u64 {
    let id = u128::from_be_bytes(trace_id.0);
    (id >> 64) as u64 ^ id as u64
}

/// What other pieces have of a trace with calls.
#[derive(clickhouse::Row, Deserialize)]
struct Marked {
    trace_hash: u64,
    /// The id of their one span with facts, or zero for several.
    sole_span: u64,
}

/// Marks the piece's traces, and returns those whose calls depend on both it and another piece.
pub async fn exchange(clickhouse: &ClickHouse, seen: &Seen) -> Result<HashSet<TraceId>, Error> {
    let (traces, piece) = (Vec::from_iter(seen.traces.values()), fastrand::u64(..));
    if let Some(block) = block(&traces, piece) {
        let insert = block.into_insert("trace_marks", piece.to_string());
        clickhouse.insert(&insert).await?;
    }
    let mut marked = HashMap::default();
    for traces in traces.chunks(TRACES_PER_QUERY) {
        let query = sql!(
            "SELECT trace_hash, if(min(only_span) = max(only_span), min(only_span), 0) AS sole_span
             FROM trace_marks WHERE piece != {piece} AND trace_hash IN (
                SELECT trace_hash FROM trace_marks WHERE has_calls AND trace_hash IN {hashes})
             GROUP BY trace_hash",
            hashes = Sql::number_set(traces.iter().map(|trace| hash(trace.trace_id))),
            piece,
        );
        let query = clickhouse.select_for_insert(query).for_few_granules();
        let ask = || clickhouse.fetch::<Marked>(query.clone());
        let found = clickhouse.persist("trace_marks", ask).await?;
        marked.extend(found.into_iter().map(|it| (it.trace_hash, it.sole_span)));
    }
    if marked.is_empty() {
        return Ok(HashSet::default());
    }
    // Plain spans matter only if they may link two spans with facts, or replace one.
    let sole_spans = HashSet::from_iter(marked.values().copied());
    let ids = seen.span_ids.iter().map(|id| u64::from_be_bytes(*id));
    let replaced = HashSet::from_iter(ids.filter(|id| sole_spans.contains(id)));
    let is_shared = |trace: &&SeenTrace| {
        let matters =
            |sole: &u64| trace.role != Role::Plain || *sole == 0 || replaced.contains(sole);
        marked.get(&hash(trace.trace_id)).is_some_and(matters)
    };
    Ok(traces
        .into_iter()
        .filter(is_shared)
        .map(|trace| trace.trace_id)
        .collect())
}

fn block(traces: &[&SeenTrace], piece: u64) -> Option<Block> {
    let (mut has_calls, mut hashes, mut pieces, mut days) = (vec![], vec![], vec![], vec![]);
    let mut only_spans = Vec::new();
    for trace in traces.iter().filter(|trace| trace.role != Role::Plain) {
        only_spans.put_u64_le(trace.only_span.map_or(0, u64::from_be_bytes));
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
    block.plain("only_span", "UInt64", only_spans);
    block.plain("piece", "UInt64", pieces);
    block.plain("received_day", "Date", days);
    Some(block)
}
