//! Dropping the days that are past their retention.
//!
//! The server drops partitions itself, because a TTL would outlast the setting: a server that has
//! none could not tell "turn it off" from "leave that to the others".

use std::time::Duration;

use crate::clickhouse::{ClickHouse, Error, Sql, sql};
use crate::support::clock;

const INTERVAL: Duration = Duration::from_secs(600);
const MICROS_PER_DAY: u64 = 86_400_000_000;

/// Keeps today's rows and those of the `days` before it. Runs until dropped.
pub async fn enforce(clickhouse: ClickHouse, tables: &[&str], days: u32) {
    if days == 0 {
        return;
    }
    loop {
        match drop_expired(&clickhouse, tables, days).await {
            Ok(()) => clickhouse
                .counter("spanhouse_retention_runs_total")
                .increment(1),
            Err(error) => {
                tracing::warn!(%error, ?tables, "cannot drop what is past its retention");
                clickhouse
                    .counter("spanhouse_retention_errors_total")
                    .increment(1);
            }
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

async fn drop_expired(clickhouse: &ClickHouse, tables: &[&str], days: u32) -> Result<(), Error> {
    for &table in tables {
        for partition in expired(clickhouse, table, days).await? {
            let drop = |it| {
                sql!(
                    "ALTER TABLE {it} DROP PARTITION ID {partition}
                     SETTINGS max_partition_size_to_drop = 0",
                    it,
                    partition
                )
            };
            clickhouse.on_storage(table, drop).await?;
            tracing::info!(
                table,
                partition,
                days,
                "dropped what was past its retention"
            );
        }
    }
    Ok(())
}

/// The partitions that end before the first day to keep. One that reaches that day stays even if
/// all its rows are older, since a new row could join them just before the drop.
async fn expired(clickhouse: &ClickHouse, table: &str, days: u32) -> Result<Vec<String>, Error> {
    let key = |it| sql!("SELECT partition_key FROM system.tables WHERE {it}", it);
    let key = clickhouse.select_of_storage(&[table], key);
    let Some(key) = clickhouse.fetch::<String>(key).await?.pop() else {
        return Ok(Vec::new());
    };
    // By the earlier of two clocks, so that one that leaps ahead drops nothing.
    let ours = clock::now_micros() / MICROS_PER_DAY;
    let today = sql!("least({ours}, toInt32(toDate(now('UTC'))))", ours);
    let query = clickhouse.select_of_storage(&[table], |it| {
        sql!(
            "WITH toDate(greatest(toInt64({today}) - {days}, 0)) AS received_day
             SELECT DISTINCT partition_id FROM system.parts
             WHERE {it} AND active AND max_date < received_day AND partition_id != partitionID({key})",
            today,
            days,
            it,
            key = Sql::trusted(key)
        )
    });
    let mut partitions: Vec<String> = clickhouse.fetch(query).await?;
    partitions.sort_unstable();
    partitions.dedup();
    Ok(partitions)
}
