//! Deleting the chunks that no stored span uses.

use super::pool::{self, LOCAL_BITS};
use crate::clickhouse::{ClickHouse, Error, Lane, sql};
use crate::signals::spans::query::removal;

/// Bounds the set of ids that ClickHouse holds.
const POOLS_PER_DELETION: usize = 8;

/// Of one day of receipt. It also finds the chunks whose spans a crash or a rejection kept out.
pub async fn sweep(clickhouse: &ClickHouse, day: u16) -> Result<(), Error> {
    let pool = sql!("bitShiftRight(id, {bits})", bits = LOCAL_BITS);
    let pools = sql!(
        "SELECT DISTINCT {pool} FROM text_rows WHERE received_day = toDate({day}) ORDER BY 1",
        pool,
        day
    );
    let pools: Vec<u64> = clickhouse
        .fetch(clickhouse.select_for_insert(pools))
        .await?;
    for pools in pools.chunks(POOLS_PER_DELETION) {
        pool::close(clickhouse, pools).await?;
        let is_closed = sql!("{pool} IN {pools}", pool, pools);
        let unused = sql!(
            "DELETE WHERE received_day = toDate({day}) AND {is_closed} AND id NOT IN ({used})",
            day,
            is_closed,
            used = removal::used_chunks(day, &is_closed),
        );
        clickhouse.mutate("text_rows", unused, Lane::Ingest).await?;
    }
    Ok(())
}
