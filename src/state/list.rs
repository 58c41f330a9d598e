//! Paged lists: equality filters, order, and the page that results.

use std::marker::PhantomData;

use super::error::{Error, Result};
use super::params::{Arguments, Form, Param, Parameter, Params};
use super::record::table::{Column, Field};
use super::record::value::{Kind, choice};

/// Stands for "all" where a number is needed. The limit on a result's size applies long before.
const ALL: u64 = 1 << 53;

/// What a list can be filtered and ordered by, and its defaults.
pub trait Listing: 'static {
    /// Fields that a caller can require to have a value, or one of several.
    const FILTERS: &[Column] = &[];
    /// The first is the default.
    const ORDERS: &[Column];
    const DIRECTION: Direction = Direction::Descending;
    /// `None` is all.
    const PER_PAGE: Option<u64> = Some(100);
}

choice!(
    pub enum Direction {
        Ascending = "ASC",
        Descending = "DESC",
    }
);

#[derive(Clone)]
pub enum Wanted {
    OneOf(Vec<String>),
    Count(u64),
}

/// The values that a caller gave for [`Listing::FILTERS`].
#[derive(Clone)]
pub struct Equals<L>(Vec<(Column, Wanted)>, PhantomData<fn() -> L>);

impl<L> Default for Equals<L> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<L> Equals<L> {
    pub fn one_of<T>(field: Field<L, T>, values: Vec<String>) -> Self {
        Self(vec![(field.column, Wanted::OneOf(values))], PhantomData)
    }

    pub fn tests(&self) -> &[(Column, Wanted)] {
        &self.0
    }
}

impl<L: Listing> Params for Equals<L> {}

impl<L: Listing> Param for Equals<L> {
    fn read(arguments: &Arguments, _: &str) -> Result<Self> {
        let mut tests = Vec::new();
        for column in L::FILTERS {
            let wanted = match column.kind {
                Kind::Count => Option::read(arguments, column.member)?.map(Wanted::Count),
                _ => Some(Vec::read(arguments, column.member)?)
                    .filter(|texts| !texts.is_empty())
                    .map(Wanted::OneOf),
            };
            tests.extend(wanted.map(|wanted| (*column, wanted)));
        }
        Ok(Self(tests, PhantomData))
    }

    fn list(_: &'static str, parameters: &mut Vec<Parameter>) {
        for column in L::FILTERS {
            <Vec<String>>::list(column.member, parameters);
        }
    }
}

/// The parameters `page`, `perPage`, `orderBy` and `direction`.
#[derive(Clone)]
pub struct Paging<L> {
    /// From 0.
    pub page: u64,
    /// `None` is all.
    pub per_page: Option<u64>,
    pub order: Column,
    pub direction: Direction,
    listing: PhantomData<fn() -> L>,
}

impl<L: Listing> Default for Paging<L> {
    fn default() -> Self {
        Self {
            page: 0,
            per_page: L::PER_PAGE,
            order: L::ORDERS[0],
            direction: L::DIRECTION,
            listing: PhantomData,
        }
    }
}

impl<L: Listing> Params for Paging<L> {}

impl<L: Listing> Param for Paging<L> {
    fn read(arguments: &Arguments, _: &str) -> Result<Self> {
        let page = Option::read(arguments, "page")?.unwrap_or(0);
        let per_page = match arguments.all("perPage").last() {
            Some("false") => None,
            _ => Option::read(arguments, "perPage")?.or(L::PER_PAGE),
        };
        if per_page.is_none() && page > 0 {
            let reason = "must be 0 unless perPage is a number";
            return Err(Error::invalid("page", reason));
        }
        let direction = Option::read(arguments, "direction")?.unwrap_or(L::DIRECTION);
        let orders = Vec::from_iter(L::ORDERS.iter().map(|column| column.member));
        Ok(Self {
            page,
            per_page,
            order: L::ORDERS[arguments.one_of("orderBy", &orders)?.unwrap_or(0)],
            direction,
            listing: PhantomData,
        })
    }

    fn list(_: &'static str, parameters: &mut Vec<Parameter>) {
        <Option<u64>>::list("page", parameters);
        let (name, form) = ("perPage", Form::Limit);
        parameters.push(Parameter { name, form });
        <Option<String>>::list("orderBy", parameters);
        <Option<Direction>>::list("direction", parameters);
    }
}

impl<L: Listing> Paging<L> {
    /// A page in the default order.
    pub fn new(page: u64, per_page: u64) -> Self {
        Self {
            page,
            per_page: Some(per_page),
            ..Self::default()
        }
    }

    pub fn is_descending(&self) -> bool {
        self.direction == Direction::Descending
    }

    pub fn size(&self) -> u64 {
        self.per_page.unwrap_or(ALL)
    }

    pub fn offset(&self) -> u64 {
        self.page.saturating_mul(self.size()).min(ALL)
    }

    pub fn end(&self) -> u64 {
        self.offset() + self.size()
    }

    pub fn position(&self, total: Option<u64>, has_more: bool) -> Position {
        Position {
            page: self.page,
            per_page: self.per_page,
            total,
            has_more,
        }
    }

    /// Cuts this page out of a whole list that is in ascending order.
    pub fn cut<T>(&self, mut items: Vec<T>) -> Page<T> {
        let total = items.len() as u64;
        if self.is_descending() {
            items.reverse();
        }
        items.truncate(self.end() as usize);
        items.drain(..items.len().min(self.offset() as usize));
        let position = self.position(Some(total), self.size() > 0 && total > self.end());
        Page { items, position }
    }
}

pub struct Page<T> {
    pub items: Vec<T>,
    pub position: Position,
}

/// Where a page is in its list.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub page: u64,
    pub per_page: Option<u64>,
    /// `None` if the caller did not want it counted.
    pub total: Option<u64>,
    pub has_more: bool,
}
