//! Running statements on every server of a cluster. Each table of `schema/` is a local table on
//! every server, and a Distributed table under its own name, so queries are the same as for one
//! server.

use std::collections::HashSet;

use super::error::Error;
use super::servers::{SERVER_ID, Servers};
use super::sql::{Sql, sql};
use crate::config::Cluster;

pub fn local_name(table: &str) -> String {
    format!("{table}_local")
}

/// `name` in the form that a statement for [`execute`] needs.
pub fn on_cluster(cluster: &Cluster, name: Sql) -> Sql {
    match cluster.replicated {
        true => sql!("{name} ON CLUSTER {cluster}", name, cluster = cluster.name),
        false => name,
    }
}

/// The rows that `select` gives on each server, put together.
pub fn on_every_server(cluster: &Cluster, select: Sql) -> Sql {
    sql!(
        "SELECT * FROM clusterAllReplicas({cluster}, view({select}))",
        cluster = cluster.name,
        select
    )
}

/// Runs statements on every server: by `ON CLUSTER` where there is a Keeper, and else by its URL.
pub async fn execute(
    servers: &Servers,
    cluster: &Cluster,
    statements: &[Sql],
) -> Result<(), Error> {
    if cluster.replicated {
        return servers.ask(|at| servers.execute(at, statements)).await;
    }
    let members = members(servers, cluster).await?;
    let runs = members.iter().map(|at| servers.execute(*at, statements));
    futures_util::future::try_join_all(runs).await?;
    Ok(())
}

/// For each server of the cluster, the index of one URL that leads to it.
pub async fn members(servers: &Servers, cluster: &Cluster) -> Result<Vec<usize>, Error> {
    let own_id = Sql::trusted(format!("SELECT {SERVER_ID} AS id"));
    let all_ids = on_every_server(cluster, own_id.clone());
    let ids = servers.ask(|server| {
        let query = servers.outside(server, &all_ids);
        query
            .with_setting("skip_unavailable_shards", "0")
            .fetch_all()
    });
    let ids: Vec<String> = ids.await?;
    let mut missing: HashSet<&String> = ids.iter().collect();
    let (mut members, mut failure) = (Vec::new(), None);
    for server in 0..servers.count() {
        match servers.outside(server, &own_id).fetch_one::<String>().await {
            Ok(id) => members.extend(missing.remove(&id).then_some(server)),
            Err(error) => failure = Some(error.into()),
        }
    }
    match members.len() == ids.len() {
        true => Ok(members),
        false => Err(failure.unwrap_or_else(|| too_few_urls(cluster, ids.len(), members.len()))),
    }
}

pub fn too_few_urls(cluster: &Cluster, servers: usize, reached: usize) -> Error {
    Error::Unfit(format!(
        "the cluster {} has {servers} servers, and the URLs lead to {reached} of them: list a URL \
         for each, or add replicated=true if the cluster has a Keeper",
        cluster.name
    ))
}
