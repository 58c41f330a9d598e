//! Mastra's observability domain. Its spans are kept in `span_rows`, as copies that outrank those
//! sent over OTLP.

mod conventions;
mod fields;
mod from_row;
mod list;
mod locks;
mod store;
mod to_otlp;

pub use store::{NewSpans, Observability, SpanUpdates, StoredSpans, Updated};
