//! Versioned tables with transactions: the mechanism under every state domain.
//!
//! A domain declares its records with [`record!`] and its filters with [`params!`]. A
//! [`Transaction`] locks its keys, reads, and commits all its rows as one journal entry. Until
//! ClickHouse has them they stay pinned in memory, so a read by key never waits; a [`Select`]
//! waits for the rows that it could see. One server at a time does this for a database:
//! `writer.rs` lists the invariants.

mod bloom;
mod cache;
mod claims;
mod entry;
mod erase;
mod error;
mod flush;
pub mod json;
pub mod json_tree;
mod keys;
mod list;
mod locks;
mod owned_table;
mod params;
mod purge;
mod read;
mod receipt;
mod record;
mod request;
mod role;
mod select;
mod session;
mod store;
mod time;
mod transaction;
mod writer;

pub use erase::{RECEIPTS, Target};
pub use error::{Error, Result};
pub use json::Object;
pub use list::{Direction, Equals, Listing, Page, Paging, Position};
pub use locks::Level;
pub use owned_table::OwnedTable;
pub(crate) use params::params;
pub use params::{Argument, Arguments, Form, Param, Parameter, Params};
pub use purge::{Purge, PurgeFields, Stage};
pub use receipt::{Outcome, Receipt};
pub use record::draft::{Draft, Patch};
pub(crate) use record::row::record;
pub use record::row::{Meta, Record, Row};
pub use record::table::{Column, Field, Table};
pub(crate) use record::value::choice;
pub use record::value::{
    AnyValue, Choice, Extra, Id, Json, JsonArray, JsonObject, Kind, Raw, Value, members,
};
pub use request::{Idempotency, Request};
pub use select::Select;
pub use store::{Options, Store};
pub use time::Time;
pub use transaction::Transaction;
pub use writer::Writer;
