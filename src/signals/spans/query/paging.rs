//! Lists that are paged by number.

use crate::clickhouse::{Sql, sql};

/// Which part of a list is wanted.
#[derive(Clone, Copy)]
pub struct Paging {
    pub page: u32,
    pub per_page: u32,
    pub order: Order,
}

#[derive(Clone, Copy)]
pub enum Order {
    /// By the keys of the groups, which new spans disturb least.
    Keys,
    /// For a list of which only the top is shown.
    BusiestFirst,
}

pub struct Page<Item> {
    pub items: Vec<Item>,
    pub has_more: bool,
}

impl Paging {
    pub const fn first(per_page: u32) -> Self {
        Self {
            page: 0,
            per_page,
            order: Order::Keys,
        }
    }

    pub const fn busiest(per_page: u32) -> Self {
        Self {
            order: Order::BusiestFirst,
            ..Self::first(per_page)
        }
    }

    /// The end of a query that groups by `keys`. It asks for one extra row, to learn whether more follow.
    pub(in crate::signals) fn sql(self, keys: &Sql) -> Sql {
        self.sql_by(&sql!("count()"), keys)
    }

    /// The same, for groups whose size is not their number of rows.
    pub(in crate::signals) fn sql_by(self, size: &Sql, keys: &Sql) -> Sql {
        let rank = match self.order {
            Order::Keys => sql!(""),
            Order::BusiestFirst => sql!("{size} DESC,", size),
        };
        let per_page = u64::from(self.per_page);
        let (limit, offset) = (per_page + 1, per_page * u64::from(self.page));
        sql!(
            "ORDER BY {rank} {keys} LIMIT {limit} OFFSET {offset}",
            rank,
            keys,
            limit,
            offset
        )
    }

    pub(in crate::signals) fn cut<Item>(self, mut items: Vec<Item>) -> Page<Item> {
        let has_more = items.len() > self.per_page as usize;
        items.truncate(self.per_page as usize);
        Page { items, has_more }
    }
}
