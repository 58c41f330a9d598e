//! The table of model calls, kept beside the spans so that usage takes time by calls, not by spans.
//!
//! Whether a span counts, and whom it is charged to, depends on other spans of its trace, which may
//! arrive in any order and at any server. So each piece of a batch is *settled* once it is inserted:
//!
//! 1. It leaves a mark for each trace in which it has a report or a span that matters to reports.
//! 2. It looks for the marks of other pieces. Of two pieces of one trace, at least one sees the other.
//! 3. A trace that no other piece can have affected is counted from memory. Any other is read back.
//! 4. The rows are inserted, under a version from ClickHouse's clock that was taken before that read.
//!    So the rows that win come from a read that saw every piece.
//! 5. A log event that repeats a span's call, or another event's, stops counting and completes it.
//! 6. A call that another trace reports too is found by its response id, and stops counting.
//!
//! A piece of log records inserts its events' rows and takes step 5. Then it settles their traces, from
//! which they learn whom they are charged to.
//!
//! A batch leaves the journal only when it is settled, so a crash repeats these steps.

mod echoes;
mod logged;
mod marks;
mod read_back;
mod recount;
mod rederive;
mod row;
mod settle;
mod twins;

pub use logged::LoggedCall;
pub use marks::hash as mark_of;
pub use recount::{Progress, Recount};
pub use settle::Settler;
