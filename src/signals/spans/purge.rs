//! Removing deleted traces from the disk: their spans, their calls, and the text that only they had.
//!
//! A trace's rows in `trace_index` go last, so they say what is left to do, also after a crash.

use super::query::removal;
use super::{summaries, text};
use crate::clickhouse::{ClickHouse, Error, Lane, sql};

pub async fn purge(clickhouse: &ClickHouse) -> Result<(), Error> {
    let is_deleted = removal::is_deleted();
    let days: Vec<u16> = clickhouse
        .fetch(clickhouse.select_for_insert(removal::days()))
        .await?;
    if days.is_empty() {
        return Ok(());
    }
    // In case the server that deleted them was killed before it did this.
    summaries::note_traces(clickhouse, &is_deleted).await?;
    let delete =
        |table, rows| clickhouse.mutate(table, sql!("DELETE WHERE {rows}", rows), Lane::Ingest);
    let of_days = sql!("received_day IN {days} AND {is_deleted}", days, is_deleted);
    delete("span_rows", of_days.clone()).await?;
    delete("model_call_rows", is_deleted.clone()).await?;
    for day in days {
        text::sweep(clickhouse, day).await?;
    }
    // A trace that was deleted or sent again meanwhile still has spans.
    let done = sql!(
        "{of_days} AND trace_id NOT IN ({left})",
        of_days,
        left = removal::traces(&of_days),
    );
    delete("trace_index", done).await
}
