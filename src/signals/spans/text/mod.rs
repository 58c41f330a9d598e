//! Long attribute values, stored once however many spans repeat them.
//!
//! The encoder cuts such values into chunks, and a span keeps their ids in `text_chunks`. An id
//! belongs to a *pool*: a range that one server has claimed for the spans of one day of receipt.
//! Only that server knows which text has which id, so a new pool stores everything anew.
//!
//! What must hold:
//!
//! 1. A chunk is inserted before any span that uses it.
//! 2. Only spans of its day use a chunk, so retention drops the two together.
//! 3. A sweep first closes a pool, and then deletes the chunks that no stored span uses.
//! 4. After it has inserted spans, a writer checks that their pool is still open. If it is not, the
//!    sweep may have missed those spans, so the writer inserts their chunks again and leaves the pool.
//!    A deletion in ClickHouse spares the rows that are inserted after it began.
//! 5. A batch leaves the journal only after that check. A replay stores the spans again, and
//!    of two copies with one version ClickHouse keeps the later.

mod pool;
mod sweep;
mod writer;

pub use sweep::sweep;
pub use writer::TextWriter;
