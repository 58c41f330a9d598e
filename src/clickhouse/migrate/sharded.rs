//! Migrates a database that is spread over a cluster, and sets up servers that join it.

use clickhouse::Row;
use serde::Deserialize;

use super::layout::{self, Layout, Member};
use super::{replicas, single};
use crate::clickhouse::cluster::{self, local_name, on_cluster, too_few_urls};
use crate::clickhouse::consistency::Topology;
use crate::clickhouse::error::Error;
use crate::clickhouse::schema::{Schema, Shards, Target};
use crate::clickhouse::servers::Servers;
use crate::clickhouse::sql::{Sql, sql};
use crate::clickhouse::version::{OLDEST_SUPPORTED, Version};
use crate::config::Cluster;

#[derive(Row, Deserialize)]
struct Shard {
    weight: u32,
    replicas: u64,
    replicates_itself: bool,
}

/// `version` is the oldest among the URLs. Returns the oldest in the whole cluster.
pub async fn migrate(
    servers: &Servers,
    cluster: &Cluster,
    schema: &Schema,
    version: Version,
) -> Result<(Version, Topology), Error> {
    let (weights, topology) = shape(servers, cluster).await?;
    let members = layout::members(servers, cluster).await?;
    let version = members
        .iter()
        .fold(version, |oldest, it| oldest.min(it.version));
    let found = Vec::from_iter(members.iter().filter_map(|it| it.layout.as_ref()));
    let mut wanted = Layout::new(cluster, weights, schema.version());
    for old in &found {
        schema.check_knows(old.version)?;
        wanted.continue_from(old)?;
    }
    // If the weights have changed, every Distributed table is recreated.
    let applied = |member: &Member| match &member.layout {
        Some(layout) if layout.weights == wanted.weights => layout.version,
        _ => 0,
    };
    let least = members.iter().map(applied).min().unwrap_or(0);
    if least == wanted.version {
        return Ok((version, topology));
    }

    let most = found.iter().map(|old| old.version).max().unwrap_or(0);
    let finished = found.iter().filter(|old| old.version > 0);
    let old_shards = finished.map(|old| old.weights.len()).max().unwrap_or(0);
    if !cluster.replicated {
        check_none_is_empty(&members, old_shards)?;
    } else if most > 0 && found.len() < members.len() {
        let steps = schema.steps(0, most)?;
        let tables = Vec::from_iter(steps.iter().map(|step| local_name(&step.table.name)));
        let added_shards = wanted.weights.len() - old_shards;
        replicas::forget_wiped(servers, cluster, &tables, added_shards).await?;
    }

    let target = target(cluster, servers.location.database(), version, &wanted);
    let mut statements = statements(schema, &target, [least, most])?;
    statements.push(wanted.finish(cluster));
    create_database(servers, cluster).await?;
    // Every server gets a layout record before any gets a table. So a server that later has no
    // record must have lost its data.
    cluster::execute(servers, cluster, &[wanted.begin(cluster)]).await?;
    cluster::execute(servers, cluster, &statements).await?;
    Ok((version, topology))
}

fn target<'a>(
    cluster: &'a Cluster,
    database: &'a str,
    version: Version,
    layout: &Layout,
) -> Target<'a> {
    Target {
        database,
        version,
        shards: Some(Shards {
            cluster,
            weight: layout.weights.iter().sum(),
            first_weight: layout.first_weight,
        }),
    }
}

/// Servers with an older schema first catch up with the others, because Keeper refuses a replica
/// whose table has another structure. Then all are migrated together.
fn statements(
    schema: &Schema,
    target: &Target,
    [least, most]: [u32; 2],
) -> Result<Vec<Sql>, Error> {
    let mut steps = schema.steps(least, most)?;
    steps.extend(schema.steps(most, schema.version())?);
    let tables = steps.iter().flat_map(|step| target.step(step));
    let views = schema.views.iter().map(|view| target.view(view));
    Ok(tables
        .chain([target.dictionary(None)])
        .chain(views)
        .collect())
}

/// All that sets up a new database on the cluster `main`, of two shards with replicas. It is for
/// the tests, in which ClickHouse can only parse this and not run it.
pub fn statements_for_replicas(schema: &Schema) -> Result<Vec<Sql>, Error> {
    let cluster = &Cluster {
        name: "main".into(),
        replicated: true,
    };
    let layout = Layout::new(cluster, vec![1, 1], schema.version());
    let target = target(cluster, "spanhouse", OLDEST_SUPPORTED, &layout);
    let mut statements = statements(schema, &target, [0, 0])?;
    statements.extend([layout.begin(cluster), layout.finish(cluster)]);
    Ok(statements)
}

/// The weight of each shard, and whether they have replicas.
async fn shape(servers: &Servers, cluster: &Cluster) -> Result<(Vec<u32>, Topology), Error> {
    let name = &cluster.name;
    let sql = sql!(
        "SELECT any(shard_weight) AS weight, count() AS replicas,
            toBool(any(internal_replication)) AS replicates_itself
         FROM system.clusters WHERE cluster = {name} GROUP BY shard_num ORDER BY shard_num",
        name
    );
    let shards = servers.ask(|server| servers.outside(server, &sql).fetch_all());
    let shards: Vec<Shard> = shards.await?;
    let with_replicas = Vec::from_iter(shards.iter().filter(|shard| shard.replicas > 1));
    let weights = shards.iter().map(|shard| shard.weight).collect();
    let fault = if shards.is_empty() {
        "is not in ClickHouse's remote_servers"
    } else if !cluster.replicated && !with_replicas.is_empty() {
        "has replicas: add replicated=true to the URL"
    } else if !cluster.replicated && servers.count() < shards.len() {
        return Err(too_few_urls(cluster, shards.len(), servers.count()));
    } else if with_replicas.is_empty() {
        return Ok((weights, Topology::Shards));
    } else if with_replicas.iter().any(|shard| !shard.replicates_itself) {
        "needs internal_replication on each shard that has replicas"
    } else if with_replicas.len() < shards.len() {
        "has shards with replicas and shards without, and one insert quorum cannot fit both: \
         give every shard two replicas or more"
    } else {
        return Ok((weights, Topology::Replicas));
    };
    Err(Error::Unfit(format!("the cluster {name} {fault}")))
}

/// Recreating the tables on an emptied shard would let reads return incomplete results.
fn check_none_is_empty(members: &[Member], old_shards: usize) -> Result<(), Error> {
    let is_lost = |member: &&Member| member.shard as usize <= old_shards && !member.has_record;
    match members.iter().find(is_lost) {
        Some(member) => Err(Error::EmptyShard(member.shard.to_string())),
        None => Ok(()),
    }
}

async fn create_database(servers: &Servers, cluster: &Cluster) -> Result<(), Error> {
    let database = servers.location.database();
    if cluster.replicated {
        let name = on_cluster(cluster, Sql::identifier(database));
        let sql = sql!("CREATE DATABASE IF NOT EXISTS {name}", name);
        let created = servers.ask(|server| servers.outside(server, &sql).execute());
        // A user may own a database without the right to create one.
        return match created.await {
            Err(error) if error.is_denied() => Ok(()),
            other => other,
        };
    }
    let sql = sql!(
        "SELECT count() FROM system.databases WHERE name = {database}",
        database
    );
    for server in 0..servers.count() {
        // An unreachable URL is reported later, if its server is needed.
        if let Ok(0) = servers.outside(server, &sql).fetch_one::<u64>().await {
            single::create_database(&servers.client(server), database).await?;
        }
    }
    Ok(())
}
