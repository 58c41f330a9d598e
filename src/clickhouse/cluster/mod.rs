//! A database that is spread over shards. Each table of `schema/` becomes a local table on every
//! server and a Distributed one under its own name, so that the domains' SQL stays as it is.

mod ddl;
mod layout;

use std::collections::HashSet;

pub use layout::{RECORD, migrate};

use super::Error;
use super::servers::Servers;
use crate::config::Cluster;

type Setting = (&'static str, &'static str);

const SHARDED: &[Setting] = &[
    // An insert is answered only once every shard has its part, and is never queued on a disk.
    ("distributed_foreground_insert", "1"),
    ("skip_unavailable_shards", "0"),
    // A subquery sees all shards, so an answer never depends on where a row lies.
    ("distributed_product_mode", "global"),
    ("parallel_distributed_insert_select", "0"),
];

/// A read sees every acknowledged insert only with all of the first three.
const REPLICATED: &[Setting] = &[
    ("insert_quorum", "auto"),
    ("insert_quorum_parallel", "0"),
    ("select_sequential_consistency", "1"),
    // Reads go to the replica that took the insert, and not to one that would refuse for its lag.
    ("load_balancing", "in_order"),
    ("prefer_localhost_replica", "0"),
];

/// For every request.
pub fn settings(cluster: &Cluster) -> impl Iterator<Item = &'static Setting> + use<> {
    let replicated = if cluster.replicated { REPLICATED } else { &[] };
    SHARDED.iter().chain(replicated)
}

/// For the tests, in which ClickHouse can only check this and not use it.
pub fn replicated_settings() -> &'static [Setting] {
    REPLICATED
}

/// Likewise: all that sets up a new database on the cluster `main`, of two shards.
pub fn replicated_statements() -> Vec<String> {
    let cluster = Cluster {
        name: "main".into(),
        replicated: true,
    };
    let layout = layout::Layout::new(&cluster, vec![1, 1]);
    layout::statements(&cluster, "spanhouse", &layout, 0).unwrap_or_default()
}

pub fn local_name(table: &str) -> String {
    format!("{table}_local")
}

impl Cluster {
    /// `name`, as a statement for [`execute`] names it.
    pub fn target(&self, name: &str) -> String {
        match self.replicated {
            true => format!("{name} ON CLUSTER '{}'", self.name),
            false => name.to_owned(),
        }
    }

    pub fn on_every_server(&self, select: &str) -> String {
        let name = &self.name;
        format!("SELECT * FROM clusterAllReplicas('{name}', view({select}))")
    }
}

/// Runs statements on every server: by `ON CLUSTER` where there is a Keeper, and else by its URL.
pub async fn execute(
    servers: &Servers,
    cluster: &Cluster,
    statements: &[String],
) -> Result<(), Error> {
    let run = |server| async move {
        let client = servers.client(server);
        for statement in statements {
            client.query_raw(statement).execute().await?;
        }
        Ok::<_, Error>(())
    };
    if cluster.replicated {
        return servers.ask(run).await;
    }
    let members = members(servers, cluster).await?;
    futures_util::future::try_join_all(members.into_iter().map(run)).await?;
    Ok(())
}

/// One URL's number for each server of the cluster.
async fn members(servers: &Servers, cluster: &Cluster) -> Result<Vec<usize>, Error> {
    let database = super::literal(servers.location.database());
    let sql = cluster.on_every_server(&format!(
        "SELECT anyIf(toString(uuid), name = {database}) AS id FROM system.databases"
    ));
    let ids = servers.ask(|server| servers.outside(server).query_raw(&sql).fetch_all());
    let ids: Vec<String> = ids.await?;
    let mut missing: HashSet<&String> = ids.iter().collect();
    let (mut members, mut failure) = (Vec::new(), None);
    for server in 0..servers.count() {
        match servers.database_id(server).await {
            Ok(id) => members.extend(id.filter(|id| missing.remove(id)).map(|_| server)),
            Err(error) => failure = Some(error),
        }
    }
    match members.len() == ids.len() {
        true => Ok(members),
        false => Err(failure.unwrap_or_else(|| too_few_urls(cluster, ids.len(), members.len()))),
    }
}

fn too_few_urls(cluster: &Cluster, servers: usize, reached: usize) -> Error {
    Error::Unfit(format!(
        "the cluster {} has {servers} servers, and the URLs lead to {reached} of them: list a URL \
         for each, or add replicated=true if the cluster has a Keeper",
        cluster.name
    ))
}
