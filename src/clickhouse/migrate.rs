//! Applies the numbered files of `schema/`, and records each in the database.
//!
//! A file is recorded only after its last statement, and several servers may start together, so
//! every statement must be safe to repeat.

use clickhouse::Client;
use futures_util::future::join_all;
use tokio::time::timeout;

use super::servers::{PROBE_PATIENCE, Servers};
use super::{Error, cluster};

/// A file's number is its place here, from 1. A released file never changes.
pub const MIGRATIONS: &[(&str, &str)] = &[
    ("spans", include_str!("../../schema/0001_spans.sql")),
    (
        "span views",
        include_str!("../../schema/0002_span_views.sql"),
    ),
    ("state", include_str!("../../schema/0003_state.sql")),
    ("memory", include_str!("../../schema/0004_memory.sql")),
    ("workflows", include_str!("../../schema/0005_workflows.sql")),
    ("scores", include_str!("../../schema/0006_scores.sql")),
    ("datasets", include_str!("../../schema/0007_datasets.sql")),
    (
        "experiments",
        include_str!("../../schema/0008_experiments.sql"),
    ),
    (
        "observational memory",
        include_str!("../../schema/0009_observational_memory.sql"),
    ),
];

const CREATE_RECORD: &str = "
    CREATE TABLE IF NOT EXISTS schema_migrations
    (version UInt32, name String, applied_at DateTime('UTC') DEFAULT now())
    ENGINE = ReplacingMergeTree ORDER BY version
    SETTINGS fsync_after_insert = 1, fsync_part_directory = 1
    COMMENT 'The schema files that spanhouse has applied'";

pub async fn run(servers: &Servers) -> Result<(), Error> {
    if let Some(cluster) = &servers.location.cluster {
        return cluster::migrate(servers, cluster).await;
    }
    check_one_database(servers).await?;
    let database = servers.location.database();
    let apply = |server| async move { apply(&servers.client(server), database).await };
    servers.ask(apply).await?;
    check_one_database(servers).await
}

pub fn statements(file: &str) -> impl Iterator<Item = &str> {
    file.split(";\n").filter(|text| !text.trim().is_empty())
}

pub fn check_known(found: u32) -> Result<(), Error> {
    let known = MIGRATIONS.len();
    match found as usize <= known {
        true => Ok(()),
        false => Err(Error::Unfit(format!(
            "the database has schema version {found}, but this spanhouse knows only up to \
             {known}: upgrade spanhouse"
        ))),
    }
}

/// Failing over between servers that share nothing would split the data between them.
async fn check_one_database(servers: &Servers) -> Result<(), Error> {
    if servers.count() == 1 {
        return Ok(());
    }
    // Twice, since another spanhouse may make the database between two of the answers.
    for _ in 0..2 {
        let ids = (0..servers.count()).map(|at| timeout(PROBE_PATIENCE, servers.database_id(at)));
        let mut ids = Vec::from_iter(join_all(ids).await.into_iter().flatten().flatten());
        ids.dedup();
        if ids.len() <= 1 {
            return Ok(());
        }
    }
    Err(Error::Unfit(
        "the URLs lead to servers that do not share the database: for shards, add ?cluster=NAME"
            .into(),
    ))
}

async fn apply(client: &Client, database: &str) -> Result<(), Error> {
    let applied = match applied_version(client).await {
        Err(error) if error.is_missing_schema() => {
            check_unsharded(client, database).await?;
            create_record(client, database).await?;
            0
        }
        other => other?,
    };
    check_known(applied)?;
    for (version, (name, file)) in (1u32..).zip(MIGRATIONS).skip(applied as usize) {
        for statement in statements(file) {
            client.query_raw(statement).execute().await?;
        }
        let record = "INSERT INTO schema_migrations (version, name) \
                      SELECT {version:UInt32}, {name:String}";
        let record = client.query_raw(record).with_setting("async_insert", "0");
        let record = record.param("version", version).param("name", name);
        record.execute().await?;
        tracing::debug!(version, name, "applied a migration");
    }
    Ok(())
}

async fn check_unsharded(client: &Client, database: &str) -> Result<(), Error> {
    let sql = "SELECT count() FROM system.tables
               WHERE database = {database:String} AND name = {name:String}";
    let query = client.clone().with_database("system").query_raw(sql);
    let query = query
        .param("database", database)
        .param("name", cluster::RECORD);
    match query.fetch_one::<u64>().await? {
        0 => Ok(()),
        _ => Err(Error::Unfit(
            "the database is spread over a cluster: add ?cluster=NAME to the URL".into(),
        )),
    }
}

async fn applied_version(client: &Client) -> Result<u32, Error> {
    let query = client.query_raw("SELECT max(version) FROM schema_migrations");
    Ok(query.fetch_one().await?)
}

async fn create_record(client: &Client, database: &str) -> Result<(), Error> {
    // The table is tried first, since a user may own a database without the right to create one.
    match client.query_raw(CREATE_RECORD).execute().await {
        Ok(()) => return Ok(()),
        Err(error) => match Error::from(error) {
            error if error.is_missing_schema() => {}
            error => return Err(error),
        },
    }
    create_database(client, database).await?;
    Ok(client.query_raw(CREATE_RECORD).execute().await?)
}

pub async fn create_database(client: &Client, database: &str) -> Result<(), Error> {
    let outside = client.clone().with_database("system");
    let create = outside.query_raw("CREATE DATABASE IF NOT EXISTS {database:Identifier}");
    Ok(create
        .with_setting("param_database", database)
        .execute()
        .await?)
}
