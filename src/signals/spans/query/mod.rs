//! Reading spans: lookups by id, search, statistics, dependencies and model usage.
//!
//! A filter is a [`Predicate`]. Every query takes its `FROM` clause from `source`, which compiles
//! the predicate and hides deleted traces.

mod attributes;
mod compare;
mod coverage;
mod cursor;
mod dependencies;
mod error;
mod filter;
mod find;
mod known_keys;
mod large_summary;
mod listing;
mod lookup;
mod matches;
mod matching;
mod paging;
mod parts;
mod peers;
mod plan;
mod predicate;
mod ranked;
mod resolve;
mod search;
mod series;
mod source;
mod spread;
mod statistics;
mod suggestions;
mod summarise;
mod summarise_buckets;
mod summary;
mod threads;
mod trees;
mod usage;

pub use attributes::{Completion, ValueCount};
pub use compare::{Comparison, Selection, Side};
pub use coverage::Accuracy;
pub(super) use coverage::Bucket;
pub use cursor::{Cursor, TraceOrder};
pub use dependencies::Dependency;
pub use error::ReadError;
pub use filter::{Filter, TimeRange};
pub use find::Listing;
pub use listing::{Listed, SpanOrder};
pub use lookup::MAX_WHOLE_SPANS;
pub(in crate::signals) use lookup::columns_of;
pub use matches::{MAX_SPANS_PER_SET, MatchedSpan, Matches, SpanSet};
pub use paging::{Order, Page, Paging};
pub use parts::{PART_SPANS, Part};
pub use predicate::{Column, Flag, Member, Operator, Owner, Predicate, Test, Value};
pub use series::{Series, Steps};
pub(in crate::signals) use source::condition_for_logs;
pub(super) use source::summaries::note_changes;
pub use source::{
    AttributeScope, Reading, copies as span_copies, current_among as current_spans, deleted,
    timestamp,
};
pub(super) use source::{
    Extent, Places, Reach, SpanKey, Stretch, call_rows_during, outer_codes, own_pairs, removal,
};
pub use spread::DurationCell;
pub use statistics::{Measurable, Measures, StatsKey, StatsRank, step_start};
pub(super) use summarise_buckets::{bucket_sizes, summarise_buckets};
pub use summary::{Found, Summary};
pub use usage::{TokenTotals, UsageFilter, UsageKey, UsageRank};
