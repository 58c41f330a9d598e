//! Removing deleted traces from the tables: their spans, logs, model calls and Mastra's metrics, the
//! text that only they had, and the summaries that name them.
//!
//! A trace's rows in the two indexes go last, so they say what is left to do, also after a crash.

use tokio::sync::Mutex;

use super::query::removal;
use super::{summaries, text};
use crate::clickhouse::{ClickHouse, Error, Lane, sql};

/// Those from which a purge removes more than ids and times.
pub const PURGED_TABLES: &[&str] = &[
    "span_rows",
    "text_rows",
    "model_call_rows",
    "bucket_summaries",
    "log_rows",
    "metric_rows",
];

/// Looks only at the indexes, which is cheap.
pub async fn is_due(clickhouse: &ClickHouse) -> Result<bool, Error> {
    let of_logs = sql!(
        "SELECT 1 FROM log_index WHERE {is_deleted}",
        is_deleted = removal::is_deleted()
    );
    Ok(clickhouse.has_rows(removal::days()).await? || clickhouse.has_rows(of_logs).await?)
}

/// `summarising` is held while summaries are made.
pub async fn purge(clickhouse: &ClickHouse, summarising: &Mutex<()>) -> Result<(), Error> {
    let is_deleted = removal::is_deleted();
    let of_mastra = sql!("received_micros > 0 AND {is_deleted}", is_deleted);
    tokio::try_join!(
        purge_spans(clickhouse, summarising),
        clickhouse.delete_rows("log_rows", &is_deleted),
        clickhouse.delete_rows("metric_rows", &of_mastra),
    )?;
    // Log events have model calls too.
    clickhouse
        .delete_rows("model_call_rows", &is_deleted)
        .await?;
    let done = sql!(
        "{is_deleted} AND trace_id GLOBAL NOT IN (SELECT trace_id FROM log_rows WHERE {is_deleted})",
        is_deleted
    );
    clickhouse.delete_rows("log_index", &done).await
}

async fn purge_spans(clickhouse: &ClickHouse, summarising: &Mutex<()>) -> Result<(), Error> {
    let is_deleted = removal::is_deleted();
    let index = clickhouse.statement(removal::index_deleted());
    let token = uuid::Uuid::new_v4().to_string();
    let index = index.with_setting("insert_deduplication_token", token);
    clickhouse
        .execute(index.with_setting("max_partitions_per_insert_block", "0"))
        .await?;
    let days: Vec<u16> = clickhouse
        .fetch(clickhouse.select_for_insert(removal::days()))
        .await?;
    if days.is_empty() {
        return Ok(());
    }
    // In case the server that deleted them was killed before it did this.
    summaries::note_traces(clickhouse, &is_deleted).await?;
    let of_days = sql!("received_day IN {days} AND {is_deleted}", days, is_deleted);
    clickhouse.delete_rows("span_rows", &of_days).await?;
    clickhouse
        .delete_rows("model_call_rows", &is_deleted)
        .await?;
    for day in days {
        text::sweep(clickhouse, day).await?;
    }
    // A summary has the names of spans. One that was begun before the deletion is stored by now.
    let turn = summarising.lock().await;
    let theirs = sql!("bucket GLOBAL IN ({all})", all = removal::buckets());
    clickhouse.delete_rows("bucket_summaries", &theirs).await?;
    summaries::note_traces(clickhouse, &is_deleted).await?;
    drop(turn);
    // A trace that was deleted or sent again meanwhile still has spans.
    let done = sql!(
        "DELETE WHERE {of_days} AND trace_id NOT IN ({left})",
        of_days,
        left = removal::traces(&of_days),
    );
    clickhouse.mutate("trace_index", done, Lane::Ingest).await
}
