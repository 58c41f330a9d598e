//! What the integration tests cannot reach through the program itself.

use std::time::Duration;

use super::consistency::{Topology, Writers};
use super::error::Error;
use super::migrate;
use super::schema::Schema;
use super::servers::Servers;
use super::sql::Sql;

/// Applies the built-in migrations to the database at `urls`, and then `file`.
pub async fn migrate_further(urls: &str, file: &str) -> Result<(), Error> {
    let servers = Servers::new(urls.parse().map_err(Error::Unfit)?);
    let mut schema = Schema::built_in()?;
    schema.add_migration("further", file)?;
    migrate::run(&servers, &schema).await.map(drop)
}

/// The DDL for a cluster with replicas, which the tests' ClickHouse can parse but not run.
pub fn replicated_statements() -> Vec<String> {
    let statements = Schema::built_in().and_then(|it| migrate::statements_for_replicas(&it));
    statements.iter().flatten().map(Sql::to_string).collect()
}

/// Likewise, the settings of its reads and inserts.
pub fn replicated_settings() -> Vec<(&'static str, String)> {
    let of = |writers| Topology::Replicas.settings(writers, Duration::from_secs(60));
    [of(Writers::One), of(Writers::Many)].concat()
}
