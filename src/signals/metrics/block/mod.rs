//! The hot path: journal entries in, Native blocks out, in the table's own order.

mod columns;
mod labels;
mod rows;

use crate::clickhouse::Insert;
use crate::ingest::{Entry, Piece};
pub use rows::MAX_TIME_NANOS;
use rows::{Run, Unread};

/// `token` names the entries. The same entries always give the same inserts.
pub fn encode(
    entries: Vec<Entry>,
    token: String,
    piece_bytes: usize,
) -> anyhow::Result<Piece<Option<Insert>>> {
    Ok(piece(Unread::new(entries)?, token, 0, piece_bytes))
}

fn piece(mut unread: Unread, token: String, index: u32, most: usize) -> Piece<Option<Insert>> {
    let run = Run::read(&mut unread, most);
    let (items, bytes) = (run.rows.len() as u64, run.bytes());
    let insert = || columns::block(run).into_insert("metric_rows", format!("{token}-{index}"));
    Piece {
        rows: (items > 0).then(insert),
        items,
        bytes,
        next: unread
            .has_more()
            .then(|| Box::new(move || piece(unread, token, index + 1, most)) as _),
    }
}
