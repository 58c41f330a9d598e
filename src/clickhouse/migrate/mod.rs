//! Brings a database's schema up to date, on one server or on a cluster.
//!
//! A version is recorded only after its last statement, and several spanhouse servers may start
//! together, so every statement is safe to repeat.

mod dictionary;
mod layout;
mod probe;
mod replicas;
mod sharded;
mod single;

pub use sharded::statements_for_replicas;
pub use single::create_database;

use super::consistency::Topology;
use super::error::Error;
use super::lanes::Capacity;
use super::schema::Schema;
use super::servers::Servers;
use super::version::Version;

/// The properties of the ClickHouse servers behind a location.
#[derive(Clone, Copy)]
pub struct Deployment {
    /// The version of the oldest server.
    pub version: Version,
    pub topology: Topology,
    pub capacity: Capacity,
}

/// The error is [`Error::Unfit`] if trying again cannot help.
pub async fn run(servers: &Servers, schema: &Schema) -> Result<Deployment, Error> {
    match set_up(servers, schema).await {
        Err(error) if error.is_denied() => Err(Error::Unfit(format!(
            "ClickHouse does not let this user set the database up; docs/cluster.md lists the \
             rights that it needs. {error}"
        ))),
        Err(error) if error.is_unsupported() => Err(Error::Unfit(format!(
            "this ClickHouse cannot hold spanhouse's tables. {error}"
        ))),
        other => other,
    }
}

async fn set_up(servers: &Servers, schema: &Schema) -> Result<Deployment, Error> {
    let version = probe::oldest_version(servers).await?;
    let (version, topology) = match &servers.location.cluster {
        Some(cluster) => sharded::migrate(servers, cluster, schema, version).await?,
        None => {
            single::migrate(servers, schema, version).await?;
            (version, Topology::Single)
        }
    };
    dictionary::log_in(servers, version).await?;
    Ok(Deployment {
        version,
        topology,
        capacity: probe::capacity(servers).await?,
    })
}
