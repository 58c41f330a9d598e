//! The layout record: on every server of a cluster, the schema version and the shards that its
//! tables were created for.

use clickhouse::Row;
use serde::{Deserialize, Serialize};

use crate::clickhouse::cluster::{on_cluster, on_every_server};
use crate::clickhouse::error::Error;
use crate::clickhouse::servers::Servers;
use crate::clickhouse::sql::{Sql, sql};
use crate::clickhouse::version::Version;
use crate::config::Cluster;

/// A view whose comment is the [`Layout`]. Unlike a row, a view is DDL, and so reaches every
/// server.
pub const RECORD: &str = "cluster_layout";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// The schema's version. Zero while a server is being set up.
    pub version: u32,
    pub cluster: String,
    pub replicated: bool,
    /// The weight of each shard.
    pub weights: Vec<u32>,
    /// The sum of the weights when the database was created.
    pub first_weight: u32,
}

/// What one server of the cluster has.
pub struct Member {
    /// From 1.
    pub shard: u32,
    pub version: Version,
    pub has_record: bool,
    /// Also `None` where an operator created an empty record, to continue without a shard's data.
    pub layout: Option<Layout>,
}

impl Layout {
    pub fn new(cluster: &Cluster, weights: Vec<u32>, version: u32) -> Self {
        Self {
            version,
            cluster: cluster.name.clone(),
            replicated: cluster.replicated,
            first_weight: weights.iter().sum(),
            weights,
        }
    }

    /// Refuses a change to the cluster that would misplace the data that `old` describes.
    pub fn continue_from(&mut self, old: &Self) -> Result<(), Error> {
        if (&old.cluster, old.replicated) != (&self.cluster, self.replicated) {
            return Err(Error::Unfit(format!(
                "the database was made with ?cluster={}&replicated={}, and the URL must say so",
                old.cluster, old.replicated
            )));
        }
        if !self.weights.starts_with(&old.weights) {
            return Err(Error::Unfit(format!(
                "the database lies on shards with the weights {:?}, but the cluster {} now has \
                 {:?}: shards can only be added, after the others",
                old.weights, self.cluster, self.weights
            )));
        }
        self.first_weight = old.first_weight;
        Ok(())
    }

    /// Marks the servers that have no record as being set up.
    pub fn begin(&self, cluster: &Cluster) -> Sql {
        let begun = Self {
            version: 0,
            ..self.clone()
        };
        begun.record(sql!("CREATE VIEW IF NOT EXISTS"), cluster)
    }

    pub fn finish(&self, cluster: &Cluster) -> Sql {
        self.record(sql!("CREATE OR REPLACE VIEW"), cluster)
    }

    fn record(&self, create: Sql, cluster: &Cluster) -> Sql {
        sql!(
            "{create} {name} AS (SELECT {layout} AS layout) COMMENT {layout}",
            create,
            name = on_cluster(cluster, Sql::trusted(RECORD)),
            layout = serde_json::json!(self).to_string(),
        )
    }
}

#[derive(Row, Deserialize)]
struct Found {
    shard: u32,
    version: String,
    has_record: bool,
    layout: String,
    is_unsharded: bool,
}

/// Leaves out the replicas that are down, which must not keep the others from serving.
pub async fn members(servers: &Servers, cluster: &Cluster) -> Result<Vec<Member>, Error> {
    let own = sql!(
        "SELECT shardNum() AS shard, version() AS version,
            toBool(countIf(name = {RECORD})) AS has_record, anyIf(comment, name = {RECORD}) AS layout,
            toBool(countIf(name = 'schema_migrations')) AS is_unsharded
         FROM system.tables WHERE database = {database}",
        RECORD,
        database = servers.location.database(),
    );
    let sql = on_every_server(cluster, own);
    let skip = if cluster.replicated { "1" } else { "0" };
    let found = servers.ask(|server| {
        let query = servers.outside(server, &sql);
        query
            .with_setting("skip_unavailable_shards", skip)
            .fetch_all()
    });
    found.await?.into_iter().map(Found::into_member).collect()
}

impl Found {
    fn into_member(self) -> Result<Member, Error> {
        if self.is_unsharded {
            return Err(Error::Unfit(
                "the database was made for one server, and cannot become a cluster's in place: \
                 name a new database, and move the data as docs/cluster.md says"
                    .into(),
            ));
        }
        let newer = |_| Error::Unfit(format!("{RECORD} cannot be read: upgrade spanhouse"));
        Ok(Member {
            shard: self.shard,
            version: Version::supported(&self.version)?,
            has_record: self.has_record,
            layout: match self.layout.is_empty() {
                true => None,
                false => serde_json::from_str(&self.layout).map_err(newer)?,
            },
        })
    }
}
