//! The one way to ClickHouse, embedded or external: bounded reads, retried inserts and the
//! schema's migrations. It knows no domain's SQL.

mod client;
mod cluster;
mod connection;
mod consistency;
mod dictionary;
mod erase;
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
