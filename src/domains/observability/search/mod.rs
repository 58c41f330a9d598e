//! Mastra's queries of traces, spans and threads, and its aggregates.
//!
//! A query has two levels. [`rows`] gives the current records with the fields that were named, and
//! conditions, orders and measures see only those, so that a replaced copy can never match.

mod aggregate;
mod condition;
mod events;
mod measures;
mod rows;
mod span_fields;
mod spans;
mod threads;

pub use aggregate::{Aggregate, Groups};
pub use spans::{FoundSpans, SpanSearch};
pub use threads::{FoundThreads, ThreadSearch};
