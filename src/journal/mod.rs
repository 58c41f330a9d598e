//! A write-ahead log, which makes a write durable before ClickHouse has it.
//!
//! These invariants hold whichever file operation fails, and wherever the power is cut:
//!
//! 1. A record is acknowledged only after its bytes and the name of its segment are synced.
//! 2. Only the newest segment in the folder is written. Once a roll has begun, the next segment may
//!    exist, so the old one takes no more records, and writes are refused until a roll succeeds.
//! 3. A failed write is truncated away, durably, before its sequence numbers are used again. A
//!    refused record comes back only if the process ends before the disk allows that.
//! 4. A segment is deleted or reused only when all its records are stored. Segments leave oldest
//!    first, each durably before the next.
//! 5. So recovery yields every acknowledged record that is not stored, in order. It may repeat
//!    stored ones, but never one without all that were acknowledged after it.
//! 6. Once [`Journal::trim`] succeeds, the deleted segments never come back.
//!
//! Payloads are opaque here. [`Journal::append`] resolves after a group commit; [`Drain`] hands
//! the records on in batches and trims the files behind those that were stored.

mod appender;
mod checkpoint;
mod disk;
mod drain;
mod erase;
mod handle;
mod reader;
mod recover;
mod segment;
mod shared;
#[cfg(test)]
mod tests;
mod trim;

pub use appender::AppendError;
pub use drain::{BatchPolicy, Drain};
pub use erase::{EraseError, rewrite_file};
pub use handle::{Journal, NotStored};
pub use reader::{Batch, Origin};
pub use segment::{JournalRecord, Seq, read_file};
