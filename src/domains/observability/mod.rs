//! Mastra's observability domain. Its spans are kept in `span_rows`, as copies that outrank those
//! sent over OTLP.

mod conventions;
mod deletes;
mod delta;
mod erasable;
pub mod events;
mod fields;
mod foreign;
mod from_row;
mod list;
mod locks;
pub mod search;
mod store;
mod tenant;
mod to_otlp;
mod trace;

pub use fields::trace_id;
pub use list::SpanList;
pub use store::{NewSpans, Observability, SpanUpdates, Updated};
pub use trace::StoredSpans;
