//! The dictionary through which SQL reads shared text. It needs a login to its own server, and that of
//! the URL may have changed, so every start writes it anew.

use crate::clickhouse::cluster;
use crate::clickhouse::error::Error;
use crate::clickhouse::schema::Target;
use crate::clickhouse::servers::Servers;
use crate::clickhouse::version::Version;

/// A refusal is left for `ClickHouse::dictionary_fault` to find, since all else works without it.
pub async fn log_in(servers: &Servers, version: Version) -> Result<(), Error> {
    let location = &servers.location;
    let target = Target {
        database: location.database(),
        version,
        shards: None,
    };
    let run = async |server: usize| {
        let mut login = location.addresses()[server].clone();
        if let Some(own) = login.dictionary_login.take() {
            (login.user, login.password) = own;
        }
        let statement = target.dictionary(Some(&login));
        match servers.execute(server, &[statement]).await {
            Err(error @ Error::Refused { .. }) => {
                tracing::debug!(%error, "cannot give the dictionary its login");
                Ok(())
            }
            other => other,
        }
    };
    match &location.cluster {
        None => servers.ask(run).await,
        // `ON CLUSTER` would write the login to Keeper.
        Some(cluster) if cluster.replicated => Ok(()),
        Some(cluster) => {
            let members = cluster::members(servers, cluster).await?;
            let runs = futures_util::future::try_join_all(members.into_iter().map(run));
            runs.await.map(drop)
        }
    }
}
