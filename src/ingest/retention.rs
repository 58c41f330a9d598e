//! Dropping the days that are past their retention.
//!
//! The server drops partitions itself, because a TTL would outlast the setting: a server that has
//! none could not tell "turn it off" from "leave that to the others".
//!
//! Rows that must outlive their day are first copied to a *shelf*: a partition whose `received_day`
//! is no day of receipt, but stands for the last day on which they are kept.

use std::collections::BTreeMap;

use crate::clickhouse::{ClickHouse, Error, Sql, sql};
use crate::support::clock;

pub const MICROS_PER_DAY: u64 = 86_400_000_000;
/// A shelf is its last day plus this, and days of receipt reach it in 2059. This is stored: never
/// change it.
pub const FIRST_SHELF: u16 = 1 << 15;
const LAST_SHELF: u16 = u16::MAX - 1;

/// For rows that are kept up to and including this day.
pub fn shelf(last_day: u64) -> u16 {
    (last_day + u64::from(FIRST_SHELF)).min(LAST_SHELF.into()) as u16
}

/// By the earlier of two clocks, so that one that leaps ahead drops nothing.
pub async fn today(clickhouse: &ClickHouse) -> Result<u16, Error> {
    let query = sql!(
        "SELECT toUInt16(least({ours}, toInt32(toDate(now('UTC')))))",
        ours = clock::now_micros() / MICROS_PER_DAY
    );
    let today = clickhouse.fetch(clickhouse.select(query)).await?;
    Ok(today.into_iter().next().unwrap_or(0))
}

pub struct Partition {
    table: &'static str,
    id: String,
}

/// What is past its retention, in the order of the tables.
#[derive(Default)]
pub struct Expired {
    /// By their `received_day`.
    pub days: BTreeMap<u16, Vec<Partition>>,
    /// Of the indexes, which must go after all the days.
    pub months: Vec<Partition>,
}

impl Expired {
    /// All but today, the `days` before it, and the shelves whose last day is not over.
    pub async fn find(
        clickhouse: &ClickHouse,
        tables: &[&'static str],
        today: u16,
        days: u32,
    ) -> Result<Self, Error> {
        let first_day = u32::from(today).saturating_sub(days) as u16;
        let mut expired = Self::default();
        for &table in tables {
            let key = |it| sql!("SELECT partition_key FROM system.tables WHERE {it}", it);
            let key = clickhouse.select_of_storage(&[table], key);
            let Some(key) = clickhouse.fetch::<String>(key).await?.pop() else {
                continue;
            };
            let query = clickhouse.select_of_storage(&[table], |it| {
                sql!(
                    "SELECT DISTINCT partition_id, toUInt16(max_date) FROM system.parts WHERE {it} AND active
                     AND (({of_receipt}) OR (max_date >= toDate({FIRST_SHELF}) AND {on_shelves}))",
                    it,
                    of_receipt = ends_before(first_day, &key),
                    FIRST_SHELF,
                    on_shelves = ends_before(shelf(today.into()), &key),
                )
            });
            for (id, day) in BTreeMap::<String, u16>::from_iter(clickhouse.fetch(query).await?) {
                let list = match key == "received_day" {
                    true => expired.days.entry(day).or_default(),
                    false => &mut expired.months,
                };
                list.push(Partition { table, id });
            }
        }
        Ok(expired)
    }
}

/// A partition that reaches `day` stays even if all its rows are older, since a new row could join
/// them just before the drop.
fn ends_before(day: u16, key: &str) -> Sql {
    let day = sql!("toDate({day})", day);
    sql!(
        "max_date < {day} AND partition_id != partitionID({key})",
        key = Sql::trusted(key.replace("received_day", day.as_str())),
        day,
    )
}

pub async fn drop_all(clickhouse: &ClickHouse, partitions: &[Partition]) -> Result<(), Error> {
    for Partition { table, id } in partitions {
        let drop = |it| {
            sql!(
                "ALTER TABLE {it} DROP PARTITION ID {id} SETTINGS max_partition_size_to_drop = 0",
                it,
                id
            )
        };
        clickhouse.on_storage(table, drop).await?;
        tracing::info!(table, partition = id, "dropped what was past its retention");
    }
    Ok(())
}

/// A number that grows with every insert into this day of the tables, and not with their merges.
pub async fn inserts_into(
    clickhouse: &ClickHouse,
    tables: &[&str],
    day: u16,
) -> Result<i64, Error> {
    let query = clickhouse.select_of_storage(tables, |it| {
        sql!(
            "SELECT toInt64(max(max_block_number) + 1) FROM system.parts
             WHERE {it} AND active AND max_date = toDate({day}) GROUP BY table",
            it,
            day
        )
    });
    Ok(clickhouse.fetch::<i64>(query).await?.iter().sum())
}
