//! Migrates a database that is not sharded. Its versions are rows of `schema_migrations`.

use clickhouse::Client;

use super::layout::RECORD;
use crate::clickhouse::error::Error;
use crate::clickhouse::schema::{Schema, Target};
use crate::clickhouse::servers::{SERVER_ID, Servers};
use crate::clickhouse::sql::{Sql, sql};
use crate::clickhouse::version::Version;

const CREATE_RECORD: &str = "
    CREATE TABLE IF NOT EXISTS schema_migrations
    (version UInt32, name String, applied_at DateTime('UTC') DEFAULT now())
    ENGINE = ReplacingMergeTree ORDER BY version
    SETTINGS fsync_after_insert = 1, fsync_part_directory = 1
    COMMENT 'The schema files that spanhouse has applied'";

pub async fn migrate(servers: &Servers, schema: &Schema, version: Version) -> Result<(), Error> {
    let target = Target {
        database: servers.location.database(),
        version,
        shards: None,
    };
    check_same_data(servers).await?;
    let apply = |server| apply(servers, server, schema, &target);
    servers.ask(apply).await?;
    check_same_data(servers).await
}

async fn apply(
    servers: &Servers,
    server: usize,
    schema: &Schema,
    target: &Target<'_>,
) -> Result<(), Error> {
    let client = servers.client(server);
    let applied = match applied_version(&client).await {
        Err(error) if error.is_missing_schema() => {
            check_unsharded(servers, server).await?;
            create_record(&client, target.database).await?;
            0
        }
        other => other?,
    };
    schema.check_knows(applied)?;
    if applied == schema.version() {
        return Ok(());
    }
    let steps = schema.steps(applied, schema.version())?;
    let mut statements = Vec::from_iter(steps.iter().flat_map(|step| target.step(step)));
    statements.push(target.dictionary(None));
    statements.extend(schema.views.iter().map(|view| target.view(view)));
    statements.push(sql!(
        "INSERT INTO schema_migrations (version, name) SETTINGS async_insert = 0
         SELECT (arrayJoin({versions}) AS applied).1, applied.2",
        versions = schema.names_after(applied)
    ));
    servers.execute(server, &statements).await?;
    tracing::debug!(from = applied, to = schema.version(), "migrated the schema");
    Ok(())
}

async fn applied_version(client: &Client) -> Result<u32, Error> {
    let query = client.query_raw("SELECT max(version) FROM schema_migrations");
    let query = query.with_setting("select_sequential_consistency", "1");
    Ok(query.fetch_one().await?)
}

/// Failing over between servers that share nothing would split the data between them.
async fn check_same_data(servers: &Servers) -> Result<(), Error> {
    if servers.count() == 1 {
        return Ok(());
    }
    // After ON CLUSTER, a database or a table has one UUID on servers that share none of its rows.
    let data_id = sql!(
        "SELECT any(concat(toString(uuid), if(match(engine, '^(Shared|Replicated)'), '', {server})))
         FROM system.tables WHERE database = {database} AND name = 'schema_migrations'",
        server = Sql::trusted(SERVER_ID),
        database = servers.location.database(),
    );
    // Twice, since another spanhouse may make the table between two of the answers.
    for _ in 0..2 {
        let ask = |server| servers.outside(server, &data_id).fetch_one::<String>();
        let mut ids = servers.ask_all(ask).await;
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

async fn check_unsharded(servers: &Servers, server: usize) -> Result<(), Error> {
    let sql = sql!(
        "SELECT count() FROM system.tables WHERE database = {database} AND name = {RECORD}",
        database = servers.location.database(),
        RECORD
    );
    if servers.outside(server, &sql).fetch_one::<u64>().await? == 0 {
        return Ok(());
    }
    let why = match servers.count() {
        1 => "the database is spread over a cluster",
        _ => "the URLs lead to shards, which do not share the database",
    };
    Err(Error::Unfit(format!("{why}: add ?cluster=NAME to the URL")))
}

async fn create_record(client: &Client, database: &str) -> Result<(), Error> {
    // The table is tried first, since a user may own a database without the right to create one.
    let created = client.query_raw(CREATE_RECORD).execute().await;
    match created.map_err(Error::from) {
        Err(error) if error.is_missing_schema() => create_database(client, database).await?,
        other => return other,
    }
    Ok(client.query_raw(CREATE_RECORD).execute().await?)
}

pub async fn create_database(client: &Client, database: &str) -> Result<(), Error> {
    let database = Sql::identifier(database);
    let create = sql!("CREATE DATABASE IF NOT EXISTS {database}", database);
    let outside = client.clone().with_database("system");
    Ok(outside.query_raw(create.as_str()).execute().await?)
}
