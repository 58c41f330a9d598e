//! The one way to ClickHouse, embedded or external: bounded reads, retried inserts and the
//! schema's migrations. It knows no domain's SQL.

#![allow(
    dead_code,
    unused_imports,
    reason = "until every query is built with `sql!`"
)]

mod client;
mod cluster;
mod connection;
mod consistency;
mod error;
pub mod for_tests;
mod insert;
mod lanes;
mod migrate;
pub mod native;
mod query;
mod reads;
mod schema;
mod servers;
mod sql;
mod storage;
mod tokens;
mod version;
mod writes;

pub use client::{ClickHouse, Limits};
pub use connection::plain_client;
pub use error::Error;
pub use insert::Insert;
pub use migrate::create_database;
pub use query::{Lane, Query};
pub use servers::first_to_answer;
pub(crate) use sql::sql;
pub use sql::{Bind, Sql};

/// `text` as an SQL string, in which only letters and digits stand for themselves.
pub fn literal(text: &str) -> String {
    sql!("{text}", text).to_string()
}

impl From<&str> for Sql {
    fn from(text: &str) -> Self {
        Self::trusted(text)
    }
}

impl From<&String> for Sql {
    fn from(text: &String) -> Self {
        Self::trusted(text)
    }
}
