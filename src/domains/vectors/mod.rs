//! Indexes of vectors with metadata, and exact search in them.
//!
//! The writer keeps the vectors of recently searched users, threads and indexes in memory, and
//! applies its writes to them. What does not fit there, ClickHouse scores.

mod cache;
mod domain;
mod erasable;
mod filter;
mod filter_syntax;
mod loaded;
mod records;
mod scan;
mod search;
mod sketch;
mod values;
mod writes;

pub use domain::{IndexStats, Vectors};
pub use filter::Filter;
pub use records::{Vector, VectorIndex};
pub use search::{Match, Matches, Search};
pub use writes::{Chosen, MAX_WRITTEN, Saved, Update, Updated, Upsert};
