//! Readmits a replica that has lost its disk.
//!
//! Keeper still lists it, so ClickHouse refuses to recreate its tables (REPLICA_ALREADY_EXISTS)
//! until that entry is dropped. The new tables then fetch their data from the other replicas.

use std::collections::BTreeSet;

use clickhouse::Row;
use serde::Deserialize;

use super::layout::RECORD;
use crate::clickhouse::cluster::on_every_server;
use crate::clickhouse::error::Error;
use crate::clickhouse::schema::keeper_path;
use crate::clickhouse::servers::Servers;
use crate::clickhouse::sql::{Sql, sql};
use crate::config::Cluster;

/// Named by its macros, since `clusterAllReplicas` numbers every replica as a shard of its own.
#[derive(Row, Deserialize)]
struct Replica {
    shard: String,
    name: String,
    has_record: bool,
    has_layout: bool,
}

/// `added_shards` are new to the cluster, so they are expected to be empty.
pub async fn forget_wiped(
    servers: &Servers,
    cluster: &Cluster,
    local_tables: &[String],
    added_shards: usize,
) -> Result<(), Error> {
    let database = servers.location.database();
    let own = sql!(
        "SELECT getMacro('shard') AS shard, getMacro('replica') AS name,
            toBool(count()) AS has_record, toBool(any(comment) != '') AS has_layout
         FROM system.tables WHERE database = {database} AND table = {RECORD}",
        database,
        RECORD
    );
    let sql = on_every_server(cluster, own);
    let replicas = servers.ask(|server| {
        let query = servers.outside(server, &sql);
        query
            .with_setting("skip_unavailable_shards", "1")
            .fetch_all()
    });
    for drop in drops(&replicas.await?, database, local_tables, added_shards)? {
        let dropped = servers.ask(|server| servers.outside(server, &drop).execute());
        match dropped.await {
            // ClickHouse refuses to drop an active replica, and a new one has no entry to drop.
            Err(error @ Error::Refused { .. }) => tracing::warn!(%error, %drop, "not dropped"),
            other => other?,
        }
    }
    Ok(())
}

fn drops(
    replicas: &[Replica],
    database: &str,
    local_tables: &[String],
    added_shards: usize,
) -> Result<Vec<Sql>, Error> {
    let shards = |has_record| {
        let replicas = replicas.iter().filter(|it| it.has_record == has_record);
        BTreeSet::from_iter(replicas.map(|replica| &replica.shard))
    };
    let kept = shards(true);
    // Dropping a shard's last replica would let reads return incomplete results.
    let empty = &shards(false) - &kept;
    if let Some(shard) = empty.first().filter(|_| empty.len() > added_shards) {
        return Err(Error::EmptyShard((*shard).clone()));
    }
    let mut drops = Vec::new();
    for replica in replicas {
        if replica.has_layout || !kept.contains(&replica.shard) {
            continue;
        }
        for table in local_tables {
            drops.push(sql!(
                "SYSTEM DROP REPLICA {name} FROM ZKPATH {path}",
                name = replica.name,
                path = keeper_path(&replica.shard, database, table),
            ));
        }
    }
    Ok(drops)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each replica is its shard, its name and whether it still has its tables.
    fn drops_of(replicas: &[(&str, &str, bool)], added: usize) -> Result<Vec<String>, Error> {
        let replicas = Vec::from_iter(replicas.iter().map(|(shard, name, is_whole)| Replica {
            shard: (*shard).into(),
            name: (*name).into(),
            has_record: *is_whole,
            has_layout: *is_whole,
        }));
        let drops = drops(&replicas, "db", &["t".into()], added)?;
        let plain = |sql: &Sql| sql.as_str().replace(r"\x2f", "/");
        Ok(drops.iter().map(plain).collect())
    }

    #[test]
    fn only_the_wiped_replica_is_dropped_though_another_shard_has_one_of_its_name() {
        let replicas = [("1", "a", true), ("2", "a", false), ("2", "b", true)];
        assert_eq!(
            drops_of(&replicas, 0).unwrap(),
            ["SYSTEM DROP REPLICA 'a' FROM ZKPATH '/clickhouse/tables/2/db/t'"]
        );
    }

    #[test]
    fn a_shard_without_a_whole_replica_is_left_alone_and_is_an_error_unless_it_is_new() {
        let replicas = [("1", "a", true), ("2", "a", false), ("2", "b", false)];
        assert!(matches!(drops_of(&replicas, 0), Err(Error::EmptyShard(shard)) if shard == "2"));
        assert!(drops_of(&replicas, 1).unwrap().is_empty());
    }
}
