//! Versioned tables with transactions: the mechanism under every state domain.
//!
//! A [`Transaction`] locks its keys, reads, and commits all its rows as one journal record. Until
//! ClickHouse has them they stay pinned in memory, so a read by key never waits; a [`Select`]
//! waits for the rows that it could see. One server at a time does this for a database.

mod cache;
mod codec;
mod criteria;
mod erase;
mod error;
mod filter;
mod flush;
pub mod json;
mod list;
mod locks;
mod outcome;
mod record;
mod row;
mod select;
mod store;
mod table;
mod time;
mod transaction;
mod writer;

pub use crate::clickhouse::literal;
pub use crate::support::work::sized_work;
pub use criteria::Criteria;
pub use erase::Erasure;
pub use error::{Error, Result};
pub use json::Object;
pub use list::{Listing, Page, Paging};
pub use locks::Level;
pub use outcome::{Idempotency, Outcome, Request};
pub use row::{Key, Row, Value};
pub use select::Select;
pub use store::{Options, Store};
pub use table::{Field, Kind, Table};
pub use time::{now, parse as parse_time};
pub use transaction::Transaction;

/// The fields by which several domains are scoped. A mismatch looks like a missing record.
pub const TENANCY: &[&str] = &["organizationId", "projectId"];

pub fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}
