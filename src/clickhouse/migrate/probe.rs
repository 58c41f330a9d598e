//! Queries the servers' versions and capacity.

use crate::clickhouse::error::Error;
use crate::clickhouse::lanes::Capacity;
use crate::clickhouse::servers::Servers;
use crate::clickhouse::sql::sql;
use crate::clickhouse::version::Version;

/// Among the servers that answer, since a request may fail over to any of them.
pub async fn oldest_version(servers: &Servers) -> Result<Version, Error> {
    let sql = sql!("SELECT version()");
    let ask = |server| servers.outside(server, &sql).fetch_one::<String>();
    let mut oldest = Version::supported(&servers.ask(ask).await?)?;
    if servers.count() > 1 {
        for version in servers.ask_all(ask).await {
            oldest = oldest.min(Version::supported(&version)?);
        }
    }
    Ok(oldest)
}

pub async fn capacity(servers: &Servers) -> Result<Capacity, Error> {
    let sql = sql!(
        "SELECT toUInt64(getServerSetting('max_server_memory_usage')),
            toUInt64(getSetting('max_threads'))"
    );
    let found = servers.ask(|server| servers.outside(server, &sql).fetch_one());
    match found.await {
        Ok((memory, cores)) => Ok(Capacity { memory, cores }),
        // A server need not show its settings to every user.
        Err(Error::Refused { .. }) => Ok(Capacity::default()),
        Err(error) => Err(error),
    }
}
