//! Reading spans: lookups by id, search, statistics, dependencies and model usage.
//!
//! A filter is a [`Predicate`]. Every query takes its `FROM` clause from `source`, which compiles
//! the predicate and hides deleted traces.

mod attributes;
mod compare;
mod cursor;
mod dependencies;
mod error;
mod filter;
mod large_summary;
mod listing;
mod lookup;
mod paging;
mod parts;
mod peers;
mod predicate;
mod search;
mod source;
mod statistics;
mod summarise;
mod summary;
mod usage;

pub use attributes::Completion;
pub use compare::{Selection, Side};
pub use dependencies::Dependency;
pub use error::ReadError;
pub use filter::{Filter, TimeRange};
pub use listing::SpanOrder;
pub use lookup::MAX_WHOLE_SPANS;
pub(in crate::signals) use lookup::columns_of;
pub use paging::{Order, Page, Paging};
pub use parts::{PART_SPANS, Part};
pub use predicate::{Column, Flag, Operator, Owner, Predicate, Test, Value};
pub use search::Found;
pub use source::AttributeScope;
pub(super) use source::{Extent, Places, SpanKey, Stretch, call_rows_during};
pub(in crate::signals) use source::{condition, deleted, passes, timestamp};
pub use statistics::{Measures, StatsKey};
pub use summary::Summary;
pub use usage::{TokenTotals, UsageFilter, UsageKey};
