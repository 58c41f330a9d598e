//! The only code that reads the tables of spans by name. Each function gives what follows `FROM`,
//! with deleted traces hidden, so that no query can forget that rule.
//!
//! A span that was sent again has several rows, called copies, until ClickHouse merges them. The
//! one with the highest version is the current copy.

mod attributes;
mod clauses;
mod compile;
mod measured;
mod mentions;
mod places;
pub mod ranks;
mod reading;
pub mod removal;
mod shared_text;
mod stretch;
pub mod summaries;
mod term;

pub use attributes::{
    AttributeScope, TRAIT_COLUMNS, attribute_keys, attribute_text, attribute_values, shortened,
    size_and_last_bucket, traits,
};
pub use clauses::{
    buckets, copies, copies_among, current, current_among, deleted, matches, model_calls,
    tombstones, unpriced_calls,
};
pub use compile::{SPAN_KEY, condition, condition_for_logs, timestamp, truth};
pub use measured::{FieldSource, amounts, field_pairs};
pub use places::{Extent, Places, call_rows_during};
pub use reading::{Reading, known_keys, outer_codes};
pub use shared_text::{Reach, own_pairs, value_at};
pub use stretch::{SpanKey, Stretch};
pub use term::{coded, decode};
