//! Journal entries in, Native blocks out, in the table's own order.

use std::collections::VecDeque;

use bytes::BufMut;
use foldhash::HashSet;

use super::columns::Columns;
use super::rows::{Row, Run, Unread};
use crate::clickhouse::Insert;
use crate::clickhouse::native::Block;
use crate::ingest::{Entry, Piece};
use crate::signals::spans::{LoggedCall, put_trace_id};
use crate::support::clock::NANOS_PER_SECOND;

pub struct Encoded {
    /// In the order to send them: a record that the index does not list could not be found.
    pub inserts: Vec<Insert>,
    pub resource_keys: HashSet<Vec<u8>>,
    pub calls: Vec<LoggedCall>,
}

/// `token` names the entries. The same entries always give the same inserts.
pub fn encode(
    entries: Vec<Entry>,
    token: String,
    piece_bytes: usize,
) -> anyhow::Result<Piece<Encoded>> {
    let mut unread = VecDeque::new();
    for entry in entries {
        let (request, identities) = entry.request()?;
        unread.push_back(Unread::new(request, identities, entry.received_micros));
    }
    let encoder = Encoder {
        unread,
        token,
        piece_bytes,
        run: Run::default(),
        encoded_rows: 0,
        pieces: 0,
    };
    Ok(encoder.next_piece())
}

struct Encoder {
    unread: VecDeque<Unread>,
    token: String,
    piece_bytes: usize,
    run: Run,
    /// How many of the run's rows are in earlier pieces.
    encoded_rows: usize,
    pieces: u32,
}

impl Encoder {
    fn next_piece(mut self) -> Piece<Encoded> {
        if self.encoded_rows == self.run.rows.len() {
            // Frees the last run before the next is read.
            (self.run, self.encoded_rows) = (Run::default(), 0);
            self.run = Run::read(&mut self.unread, self.piece_bytes.div_ceil(4));
        }
        let rows = &self.run.rows[self.encoded_rows..];
        let mut columns = Columns::fill(&self.run, rows, self.piece_bytes);
        let rows = &rows[..columns.traces.len()];
        let bytes = columns.bytes() + self.run.shared.bytes();
        let calls = std::mem::take(&mut columns.calls.found);
        let mut inserts = Vec::new();
        if !rows.is_empty() {
            let token = format!("{}-{}", self.token, self.pieces);
            let index = index(rows, &columns.traces);
            inserts.extend(index.map(|block| block.into_insert("log_index", token.clone())));
            let block = columns.into_block(rows, &self.run.shared);
            inserts.push(block.into_insert("log_rows", token));
        }
        let items = rows.len();
        self.encoded_rows += items;
        self.pieces += 1;
        let has_more = self.encoded_rows < self.run.rows.len() || !self.unread.is_empty();
        Piece {
            rows: Encoded {
                inserts,
                calls,
                resource_keys: std::mem::take(&mut self.run.shared.resource_keys),
            },
            items: items as u64,
            bytes,
            next: has_more.then(|| Box::new(move || self.next_piece()) as _),
        }
    }
}

/// `None` if no row belongs to a trace.
fn index(rows: &[Row], traces: &[u128]) -> Option<Block> {
    let traced = traces.iter().zip(rows).filter(|(trace, _)| **trace != 0);
    let mut places = Vec::from_iter(traced.map(|(trace, row)| {
        let second = (row.key.time / NANOS_PER_SECOND) as u32;
        (*trace, row.received_day(), second)
    }));
    if places.is_empty() {
        return None;
    }
    places.dedup();
    places.sort_unstable();
    let (mut trace_ids, mut firsts, mut lasts, mut days) = (vec![], vec![], vec![], vec![]);
    for of_trace in places.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
        let ((trace, day, first), (_, _, last)) = (of_trace[0], of_trace[of_trace.len() - 1]);
        put_trace_id(&mut trace_ids, trace);
        firsts.put_u32_le(first);
        lasts.put_u32_le(last);
        days.put_u16_le(day);
    }
    let mut block = Block::new(days.len() / 2);
    block.plain("trace_id", "String", trace_ids);
    block.plain("first_time", "DateTime('UTC')", firsts);
    block.plain("last_time", "DateTime('UTC')", lasts);
    block.plain("received_day", "Date", days);
    Some(block)
}
