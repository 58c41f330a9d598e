//! The hot path: journal entries in, Native blocks out, in the table's own order.

mod columns;
mod genai_columns;
mod rows;

use std::collections::HashSet;

use bytes::BufMut;

use super::Entry;
use crate::clickhouse::Insert;
use crate::clickhouse::native::{Block, put_string};
use columns::Columns;
pub(super) use rows::{BUCKET_SECONDS, ENDED, FROM_MASTRA, MAX_START_NANOS};
use rows::{Row, Rows};

/// One request of tiny spans can hold millions, and ClickHouse needs memory for a whole block.
const MAX_BLOCK_ROWS: usize = 250_000;

pub struct Encoded {
    /// In the order to send them: a span that the index does not list could not be found.
    pub inserts: Vec<Insert>,
    pub spans: u64,
    pub resource_keys: HashSet<Vec<u8>>,
}

/// `token` names the entries. The same entries always give the same inserts.
pub fn encode(entries: &[Entry], token: &str) -> Encoded {
    let mut inserts = Vec::from_iter(tombstones(entries, token));
    let rows = Rows::sorted(entries);
    for (number, chunk) in rows.rows.chunks(MAX_BLOCK_ROWS).enumerate() {
        let token = format!("{token}-{number}");
        inserts.push(index(chunk).into_insert("trace_index", token.clone()));
        inserts.push(Columns::of(chunk, &rows.shared).into_insert("span_rows", token));
    }
    Encoded {
        inserts,
        spans: rows.rows.len() as u64,
        resource_keys: rows.resource_keys.into_iter().map(Vec::from).collect(),
    }
}

fn put_trace_id(column: &mut Vec<u8>, trace_id: u128) {
    let mut digits = hex::Buffer::<16>::new();
    put_string(column, digits.format(&trace_id.to_be_bytes()).as_bytes());
}

fn index(rows: &[Row]) -> Block {
    let (mut trace_ids, mut firsts, mut lasts, mut days) = (vec![], vec![], vec![], vec![]);
    let place = |row: &Row| (row.bucket, row.trace_id, row.received_day());
    for spans in rows.chunk_by(|a, b| place(a) == place(b)) {
        let starts = spans.iter().map(|span| span.start_seconds);
        put_trace_id(&mut trace_ids, spans[0].trace_id);
        firsts.put_u32_le(starts.clone().min().unwrap_or(0));
        lasts.put_u32_le(starts.max().unwrap_or(0));
        days.put_u16_le(spans[0].received_day());
    }
    let mut block = Block::new(days.len() / 2);
    block.plain("trace_id", "String", trace_ids);
    block.plain("first_start", "DateTime('UTC')", firsts);
    block.plain("last_start", "DateTime('UTC')", lasts);
    block.plain("received_day", "Date", days);
    block
}

fn tombstones(entries: &[Entry], token: &str) -> Option<Insert> {
    let (mut trace_ids, mut times) = (Vec::new(), Vec::new());
    for entry in entries {
        if let Entry::Delete {
            received_micros,
            trace_id,
        } = entry
        {
            put_trace_id(&mut trace_ids, u128::from_be_bytes(trace_id.0));
            times.put_u32_le((received_micros / 1_000_000) as u32);
        }
    }
    if times.is_empty() {
        return None;
    }
    let mut block = Block::new(times.len() / 4);
    block.plain("trace_id", "String", trace_ids);
    block.plain("deleted_at", "DateTime('UTC')", times);
    Some(block.into_insert("deleted_traces", token.to_owned()))
}
