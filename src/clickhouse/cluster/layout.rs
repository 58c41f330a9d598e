//! Sets a cluster's tables up, and records on every server what they were made for.

use clickhouse::Row;
use serde::{Deserialize, Serialize};

use super::super::migrate::{self, MIGRATIONS};
use super::super::servers::Servers;
use super::super::{Error, literal};
use super::ddl::Translator;
use super::{execute, too_few_urls};
use crate::config::Cluster;

/// A view whose comment is the [`Layout`]. Unlike a row, that reaches every server as DDL does.
pub const RECORD: &str = "cluster_layout";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// The last file of `schema/` that was applied.
    pub version: u32,
    pub cluster: String,
    pub replicated: bool,
    /// Of each shard.
    pub weights: Vec<u32>,
    /// The sum of those when the database was made.
    pub first_weight: u32,
}

impl Layout {
    pub fn new(cluster: &Cluster, weights: Vec<u32>) -> Self {
        Self {
            version: MIGRATIONS.len() as u32,
            cluster: cluster.name.clone(),
            replicated: cluster.replicated,
            first_weight: weights.iter().sum(),
            weights,
        }
    }
}

#[derive(Row, Deserialize)]
struct Shard {
    weight: u32,
    replicas: u64,
    replicates_itself: bool,
}

/// What one server has.
#[derive(Row, Deserialize)]
struct Found {
    shard: u32,
    has_record: bool,
    layout: String,
    is_unsharded: bool,
}

pub async fn migrate(servers: &Servers, cluster: &Cluster) -> Result<(), Error> {
    let weights = weights(servers, cluster).await?;
    let found = look(servers, cluster).await?;
    let layouts = found.iter().map(Found::layout);
    let layouts = layouts.collect::<Result<Vec<_>, _>>()?;
    let wanted = wanted(cluster, weights, &layouts)?;
    // A replica that is set up anew fetches its data from the others.
    if !cluster.replicated {
        check_none_is_empty(&found, &layouts)?;
    }
    let applied = |layout: &Option<Layout>| match layout {
        Some(layout) if layout.weights == wanted.weights => layout.version,
        _ => 0,
    };
    let applied = layouts.iter().map(applied).min().unwrap_or(0);
    if applied == wanted.version {
        return Ok(());
    }
    let statements = statements(cluster, servers.location.database(), &wanted, applied)?;
    create_database(servers, cluster).await?;
    // No server gets a table before all have the record.
    let (record, rest) = statements.split_at(1);
    execute(servers, cluster, record).await?;
    execute(servers, cluster, rest).await
}

/// What takes every server from the version `applied` to `layout`, between two records.
pub fn statements(
    cluster: &Cluster,
    database: &str,
    layout: &Layout,
    applied: u32,
) -> Result<Vec<String>, Error> {
    let record = |version| {
        let layout = serde_json::json!(Layout {
            version,
            ..layout.clone()
        });
        let (target, layout) = (cluster.target(RECORD), literal(&layout.to_string()));
        format!("CREATE OR REPLACE VIEW {target} AS (SELECT {layout} AS layout) COMMENT {layout}")
    };
    let translator = Translator {
        cluster,
        database,
        layout,
    };
    let mut statements = vec![record(applied)];
    for (_, file) in &MIGRATIONS[applied as usize..] {
        for statement in migrate::statements(file) {
            statements.extend(translator.translate(statement)?);
        }
    }
    statements.push(record(layout.version));
    Ok(statements)
}

async fn weights(servers: &Servers, cluster: &Cluster) -> Result<Vec<u32>, Error> {
    let name = &cluster.name;
    let sql = format!(
        "SELECT any(shard_weight) AS weight, count() AS replicas,
            toBool(any(internal_replication)) AS replicates_itself
         FROM system.clusters WHERE cluster = '{name}' GROUP BY shard_num ORDER BY shard_num"
    );
    let shards = servers.ask(|server| servers.outside(server).query_raw(&sql).fetch_all());
    let shards: Vec<Shard> = shards.await?;
    let mut with_replicas = shards.iter().filter(|shard| shard.replicas > 1).peekable();
    let fault = if shards.is_empty() {
        "is not in ClickHouse's remote_servers"
    } else if !cluster.replicated && with_replicas.peek().is_some() {
        "has replicas: add replicated=true to the URL"
    } else if with_replicas.any(|shard| !shard.replicates_itself) {
        "needs internal_replication on each shard that has replicas"
    } else if !cluster.replicated && servers.count() < shards.len() {
        return Err(too_few_urls(cluster, shards.len(), servers.count()));
    } else {
        return Ok(shards.iter().map(|shard| shard.weight).collect());
    };
    Err(Error::Unfit(format!("the cluster {name} {fault}")))
}

async fn look(servers: &Servers, cluster: &Cluster) -> Result<Vec<Found>, Error> {
    let sql = cluster.on_every_server(&format!(
        "SELECT shardNum() AS shard, toBool(countIf(name = '{RECORD}')) AS has_record,
            anyIf(comment, name = '{RECORD}') AS layout,
            toBool(countIf(name = 'schema_migrations')) AS is_unsharded
         FROM system.tables WHERE database = {}",
        literal(servers.location.database())
    ));
    // A replica that is down must not keep the others from serving.
    let skip = if cluster.replicated { "1" } else { "0" };
    let found = servers.ask(|server| {
        let query = servers.outside(server).query_raw(&sql);
        query
            .with_setting("skip_unavailable_shards", skip)
            .fetch_all()
    });
    found.await
}

impl Found {
    fn layout(&self) -> Result<Option<Layout>, Error> {
        if self.is_unsharded {
            return Err(Error::Unfit(
                "the database was made for one server, and cannot become a cluster's in place: \
                 name a new database, and move the data as docs/cluster.md says"
                    .into(),
            ));
        }
        if self.layout.is_empty() {
            return Ok(None);
        }
        let newer = |_| Error::Unfit(format!("{RECORD} cannot be read: upgrade spanhouse"));
        serde_json::from_str(&self.layout).map_err(newer)
    }
}

/// Making the tables anew on such a shard would let reads answer with a part of the data.
fn check_none_is_empty(found: &[Found], layouts: &[Option<Layout>]) -> Result<(), Error> {
    let finished = layouts.iter().flatten().filter(|layout| layout.version > 0);
    let shards = finished.map(|layout| layout.weights.len()).max();
    let was_set_up = |server: &Found| Some(server.shard as usize) <= shards;
    match found.iter().find(|it| was_set_up(it) && !it.has_record) {
        Some(server) => Err(Error::EmptyShard(server.shard)),
        None => Ok(()),
    }
}

fn wanted(cluster: &Cluster, weights: Vec<u32>, found: &[Option<Layout>]) -> Result<Layout, Error> {
    let mut wanted = Layout::new(cluster, weights);
    for old in found.iter().flatten() {
        migrate::check_known(old.version)?;
        if (&old.cluster, old.replicated) != (&wanted.cluster, wanted.replicated) {
            return Err(Error::Unfit(format!(
                "the database was made with ?cluster={}&replicated={}, and the URL must say so",
                old.cluster, old.replicated
            )));
        }
        if !wanted.weights.starts_with(&old.weights) {
            return Err(Error::Unfit(format!(
                "the database lies on shards with the weights {:?}, but the cluster {} now has \
                 {:?}: shards can only be added, after the others",
                old.weights, cluster.name, wanted.weights
            )));
        }
        wanted.first_weight = old.first_weight;
    }
    Ok(wanted)
}

async fn create_database(servers: &Servers, cluster: &Cluster) -> Result<(), Error> {
    let database = servers.location.database();
    if cluster.replicated {
        let target = cluster.target("{database:Identifier}");
        let sql = format!("CREATE DATABASE IF NOT EXISTS {target}");
        let created = servers.ask(|server| {
            let create = servers.outside(server).query_raw(&sql);
            create.with_setting("param_database", database).execute()
        });
        // A user may own a database without the right to create one.
        return match created.await {
            Err(error) if error.is_denied() => Ok(()),
            other => other,
        };
    }
    for server in 0..servers.count() {
        // A URL that leads nowhere is told of later, if its server is needed.
        if let Ok(None) = servers.database_id(server).await {
            migrate::create_database(&servers.client(server), database).await?;
        }
    }
    Ok(())
}
