//! The write path that every signal shares: append to the journal, acknowledge, insert in batches.
//!
//! A [`Pipeline`] knows its signal only through the [`Signal`] trait. These always hold:
//!
//! - A record leaves the journal only once it is in ClickHouse or in a dead letter.
//! - A record that cannot be encoded or stored does not stop the others.
//! - At most one batch at a time takes more memory than an ordinary one.

mod arrivals;
mod backlog;
mod dead_letters;
mod entry;
mod error;
mod forgotten;
mod growth;
mod identified;
mod piece;
mod pipeline;
mod rate;
mod receipts;
pub mod retention;
mod sift;
mod signal;
#[cfg(test)]
mod tests;
mod writer;

pub use arrivals::Arrivals;
pub use backlog::Backlog;
pub use dead_letters::{DeadLetter, dead_letter_dirs};
pub use entry::Entry;
pub use error::Error;
pub use forgotten::Forgotten;
pub use growth::{GrowthLimit, Outgrown};
pub use identified::{Identities, Identity};
pub use piece::Piece;
pub use pipeline::{AnyPipeline, Pipeline, Unconnected};
pub use receipts::ReceiptClock;
pub use signal::Signal;
