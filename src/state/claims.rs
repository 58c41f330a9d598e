//! The table `state_writers`, which has one claim for each epoch.
//!
//! ClickHouse keeps only the first insert under a deduplication token. So if two servers claim the
//! same epoch, one of them reads back the other's claim.

use serde::Deserialize;

use crate::clickhouse::{ClickHouse, Error, Lane, sql};

#[derive(Clone, clickhouse::Row, Deserialize)]
pub struct Claim {
    pub epoch: u32,
    /// Empty if the writer left with its journal drained.
    pub writer: String,
    pub host: String,
    pub millis: i64,
}

pub async fn current(clickhouse: &ClickHouse) -> Result<Option<Claim>, Error> {
    let query = clickhouse.select(sql!(
        "SELECT epoch, writer, host, toUnixTimestamp64Milli(claimed_at) AS millis
         FROM state_writers ORDER BY epoch DESC, claimed_at, writer LIMIT 1"
    ));
    Ok(clickhouse.fetch(query.in_lane(Lane::StateKey)).await?.pop())
}

pub async fn insert(clickhouse: &ClickHouse, epoch: u32, writer: &str) -> Result<(), Error> {
    let host = nix::unistd::gethostname().unwrap_or_default();
    let insert = clickhouse.statement(sql!(
        "INSERT INTO state_writers (epoch, writer, host) VALUES ({epoch}, {writer}, {host})",
        epoch,
        writer,
        host = &*host.to_string_lossy()
    ));
    let insert = insert
        .in_lane(Lane::StateKey)
        .with_setting("async_insert", "0")
        .with_setting("insert_deduplication_token", format!("epoch-{epoch}"));
    clickhouse.execute(insert).await
}
