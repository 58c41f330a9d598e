//! Paged lists, in the two envelopes that Mastra uses.

use std::sync::Arc;

use bytes::Bytes;

use super::json::{self, Object, to_json};
use super::{Criteria, Error, Kind, Result, Row, Select, Store};

/// Stands for "all" where a number is needed. The size of a result bounds it long before.
const ALL: u64 = 1 << 53;

/// What a list can be asked, and what it does unasked.
pub struct Listing {
    /// Fields that can be required to have a value, or one of several.
    pub filters: &'static [&'static str],
    /// Further arguments, which the domain reads itself.
    pub others: &'static [&'static str],
    /// The first is the default.
    pub orders: &'static [&'static str],
    pub descending: bool,
    /// `None` is all.
    pub per_page: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct Paging {
    pub page: u64,
    pub per_page: Option<u64>,
    pub order: &'static str,
    pub descending: bool,
}

pub struct Page {
    pub paging: Paging,
    pub rows: Vec<Arc<Row>>,
    pub total: Option<u64>,
    pub has_more: bool,
}

impl Listing {
    pub fn arguments(&self) -> Vec<&'static str> {
        [
            self.filters,
            self.others,
            &["page", "perPage", "orderBy", "direction"],
        ]
        .concat()
    }

    pub fn paging(&self, criteria: &Criteria) -> Result<Paging> {
        let page = criteria.count("page")?.unwrap_or(0);
        let per_page = match criteria.text("perPage") {
            Some("false") => None,
            _ => criteria.count("perPage")?.or(self.per_page),
        };
        if per_page.is_none() && page > 0 {
            return Err(Error::invalid(
                "page",
                "must be 0 unless perPage is a number",
            ));
        }
        let direction = criteria.choice("direction", &["ASC", "DESC"])?;
        Ok(Paging {
            page,
            per_page,
            order: criteria
                .choice("orderBy", self.orders)?
                .unwrap_or(self.orders[0]),
            descending: direction.map_or(self.descending, |direction| direction == "DESC"),
        })
    }

    pub fn filter(&self, mut select: Select, criteria: &Criteria) -> Result<Select> {
        for name in self.filters {
            let (field, values) = (select.table.field(name), criteria.all(name));
            if field.kind == Kind::Count {
                if let Some(count) = criteria.count(name)? {
                    select = select.filter(&format!("{} = {count}", field.column));
                }
            } else if !values.is_empty() {
                select = select.one_of(name, &values);
            }
        }
        Ok(select)
    }
}

impl Paging {
    pub fn size(&self) -> u64 {
        self.per_page.unwrap_or(ALL)
    }

    pub fn offset(&self) -> u64 {
        self.page.saturating_mul(self.size()).min(ALL)
    }

    pub fn end(&self) -> u64 {
        self.offset() + self.size()
    }
}

impl Store {
    /// Applies the filters, order and page of `criteria` to `select`.
    pub async fn list(
        &self,
        select: Select,
        listing: &Listing,
        criteria: &Criteria,
    ) -> Result<Page> {
        let paging = listing.paging(criteria)?;
        let select = listing.filter(select, criteria)?;
        let select = select.order(paging.order, paging.descending);
        self.page(select, paging, true).await
    }

    /// One page of an ordered `select`.
    pub async fn page(&self, select: Select, paging: Paging, with_total: bool) -> Result<Page> {
        let (offset, size) = (paging.offset(), paging.size());
        let mut rows = match paging.per_page {
            Some(_) => self.select(&select.clone().limit(offset, size + 1)).await?,
            None => self.select(&select).await?,
        };
        let seen = offset + rows.len() as u64;
        let has_more = rows.len() as u64 > size;
        let total = match with_total {
            false => None,
            true if !has_more && (offset == 0 || !rows.is_empty()) => Some(seen),
            true => Some(self.count(&select).await?),
        };
        rows.truncate(size as usize);
        Ok(Page {
            paging,
            rows,
            total,
            has_more: has_more && size > 0,
        })
    }
}

impl Page {
    pub fn records(&self) -> Bytes {
        json::array(self.rows.iter().map(|row| row.to_json()))
    }

    /// `total`, `page`, `perPage` and `hasMore`.
    pub fn position(&self) -> Object {
        Object::default()
            .with("total", to_json(self.total))
            .with("page", to_json(self.paging.page))
            .with(
                "perPage",
                self.paging.per_page.map_or(to_json(false), to_json),
            )
            .with("hasMore", to_json(self.has_more))
    }

    /// The records under `name`, beside the position.
    pub fn flat(&self, name: &str) -> Bytes {
        self.position().with(name, self.records()).to_json()
    }

    /// The records under `name`, and the position under `pagination`.
    pub fn nested(&self, name: &str) -> Bytes {
        let list = Object::default().with(name, self.records());
        list.with("pagination", self.position().to_json()).to_json()
    }
}
