//! Spans, from the acknowledged request to the answered query.

mod block;
mod calls;
pub mod diff;
mod entry;
mod ids;
mod notes;
mod older_keys;
mod position;
mod purge;
pub mod query;
mod reader;
pub mod restore;
mod score_source;
mod signal;
mod store;
mod stored;
mod summaries;
mod text;
mod upkeep;

pub use crate::ingest::Error;
pub use block::{ENDED, FROM_MASTRA, MAX_START_NANOS, REMOTE_PARENT, encode, put_trace_id};
pub use calls::{LoggedCall, Progress, Recount, Settler};
pub use entry::SpanEntry;
pub use ids::{SpanId, TraceId};
pub use position::Position;
pub use purge::PURGED_TABLES;
pub use reader::SpanReader;
pub use score_source::{Means, NoScores, ScoreSource};
pub use signal::{ANY_DELETED_TRACE, SpanPipeline, SpanSignal};
pub use stored::{StoredSpan, to_traces_data};
pub(super) use {calls::mark_of, summaries::note_traces, text::sweep as sweep_text};
