//! Questions about many traces: search, statistics, dependencies and model usage.

mod cursor;
mod filter;
mod search;
mod statistics;
mod summary;
mod usage;

pub use cursor::Cursor;
pub use filter::{AttributeTest, Filter, TimeRange};
pub use search::Found;
pub use statistics::{Dependency, Measures, Operation, StatsKey};
pub use summary::Summary;
pub use usage::{TokenTotals, UsageFilter, UsageKey};

/// Hides deleted traces from a query of `span_rows`.
const NOT_DELETED: &str = "trace_id NOT IN (SELECT trace_id FROM deleted_traces)";

/// Which part of a list is wanted.
#[derive(Clone, Copy)]
pub struct Paging {
    pub page: u32,
    pub per_page: u32,
}

pub struct Page<Item> {
    pub items: Vec<Item>,
    pub has_more: bool,
}

impl Paging {
    /// Asks for one more than a page, to learn whether more follow.
    fn sql(self) -> String {
        let per_page = u64::from(self.per_page);
        format!(
            "LIMIT {} OFFSET {}",
            per_page + 1,
            per_page * u64::from(self.page)
        )
    }

    fn cut<Item>(self, mut items: Vec<Item>) -> Page<Item> {
        let has_more = items.len() > self.per_page as usize;
        items.truncate(self.per_page as usize);
        Page { items, has_more }
    }
}
