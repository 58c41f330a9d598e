//! The hot path: journal entries in, Native blocks out, in the table's own order.

mod chunks;
mod columns;
mod gather;
mod genai_columns;
mod rows;
mod seen;
mod span_block;

use std::collections::{BTreeSet, VecDeque};

use bytes::BufMut;
use foldhash::HashSet;

use super::entry::SpanEntry;
use super::ids::TraceId;
use crate::clickhouse::Insert;
use crate::clickhouse::native::Block;
use crate::ingest::{Entry, Piece};
pub use chunks::{
    Chunk, Chunks, Digest, IDS_PER_RUN, MIN_CHUNK_BYTES, MIN_SHARED_BYTES, OVERLAP_BYTES, SHARED,
};
use columns::Columns;
pub use columns::put_trace_id;
pub use genai_columns::{NAME_COLUMNS, TOKEN_COLUMNS, names_of, tokens_of};
pub use rows::{BUCKET_SECONDS, ENDED, FROM_MASTRA, MAX_START_NANOS, REMOTE_PARENT, received_day};
use rows::{Row, Run, Unread};
pub use seen::{Facts, MAX_SERVICE_CHARS, Outline, Role, Seen, SeenTrace};
pub use span_block::SpanBlock;

pub struct Encoded {
    /// They precede the spans: one that the index does not list could not be found.
    pub inserts: Vec<Insert>,
    pub spans: Option<SpanBlock>,
    /// Those in which the spans start.
    pub buckets: BTreeSet<u32>,
    pub deleted: Vec<TraceId>,
    pub resource_keys: HashSet<Vec<u8>>,
    pub nested_keys: HashSet<Vec<u8>>,
    pub seen: Seen,
}

/// `token` names the entries. The same entries always give the same inserts.
pub fn encode(
    entries: Vec<Entry>,
    token: String,
    piece_bytes: usize,
    shares_text: bool,
) -> anyhow::Result<Piece<Encoded>> {
    let (mut unread, mut deleted) = (VecDeque::new(), Vec::new());
    for entry in entries {
        let micros = entry.received_micros;
        match SpanEntry::read(entry)? {
            SpanEntry::Spans(otlp) => unread.push_back(Unread::new(otlp, micros)),
            SpanEntry::MastraSpans(otlp) => {
                unread.push_back(Unread::new(otlp, FROM_MASTRA | micros))
            }
            SpanEntry::Delete(trace_id) => deleted.push((trace_id, micros)),
        }
    }
    let tombstones = tombstones(&deleted, &token);
    let encoder = Encoder {
        unread,
        token,
        piece_bytes,
        shares_text,
        run: Run::default(),
        encoded_rows: 0,
        pieces: 0,
    };
    let mut first = encoder.next_piece(Vec::from_iter(tombstones));
    first.rows.deleted.extend(deleted.iter().map(|it| it.0));
    Ok(first)
}

struct Encoder {
    unread: VecDeque<Unread>,
    token: String,
    piece_bytes: usize,
    shares_text: bool,
    run: Run,
    /// How many of the run's rows are in earlier pieces.
    encoded_rows: usize,
    pieces: u32,
}

impl Encoder {
    fn next_piece(mut self, mut inserts: Vec<Insert>) -> Piece<Encoded> {
        if self.encoded_rows == self.run.rows.len() {
            // Frees the last run before the next is read.
            (self.run, self.encoded_rows) = (Run::default(), 0);
            self.run = Run::read(&mut self.unread, self.piece_bytes.div_ceil(4));
        }
        let rows = &self.run.rows[self.encoded_rows..];
        let mut columns = Columns::fill(&self.run, rows, self.piece_bytes, self.shares_text);
        let (rows, bytes) = (
            &rows[..columns.len()],
            columns.bytes() + self.run.shared.bytes(),
        );
        let seen = columns.take_seen(rows);
        let mut nested_keys = std::mem::take(&mut columns.nested_keys.rows);
        let mut spans = None;
        if !rows.is_empty() {
            let token = format!("{}-{}", self.token, self.pieces);
            inserts.push(index(rows).into_insert("trace_index", token.clone()));
            spans = Some(columns.into_block(rows, &self.run.shared, token));
        }
        let items = rows.len();
        let buckets = rows.chunk_by(|a, b| a.bucket == b.bucket);
        let buckets = buckets.map(|rows| rows[0].bucket).collect();
        self.encoded_rows += items;
        self.pieces += 1;
        nested_keys.extend(self.run.shared.nested_keys.rows.drain());
        let has_more = self.encoded_rows < self.run.rows.len() || !self.unread.is_empty();
        Piece {
            rows: Encoded {
                inserts,
                spans,
                buckets,
                deleted: Vec::new(),
                resource_keys: std::mem::take(&mut self.run.shared.resource_keys),
                nested_keys,
                seen,
            },
            items: items as u64,
            bytes,
            next: has_more.then(|| Box::new(move || self.next_piece(Vec::new())) as _),
        }
    }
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

fn tombstones(deleted: &[(TraceId, u64)], token: &str) -> Option<Insert> {
    let (mut trace_ids, mut times) = (Vec::new(), Vec::new());
    for (trace_id, received_micros) in deleted {
        put_trace_id(&mut trace_ids, u128::from_be_bytes(trace_id.0));
        times.put_u32_le((received_micros / 1_000_000) as u32);
    }
    if times.is_empty() {
        return None;
    }
    let mut block = Block::new(times.len() / 4);
    block.plain("trace_id", "String", trace_ids);
    block.plain("deleted_at", "DateTime('UTC')", times);
    Some(block.into_insert("deleted_traces", token.to_owned()))
}
