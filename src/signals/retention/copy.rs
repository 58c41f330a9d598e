//! Copying the rows of some traces to a shelf, in the order in which ingest inserts them.

use std::time::Duration;

use tokio::time::timeout;

use super::tables::{Traced, day_of_receipt};
use crate::clickhouse::{ClickHouse, Error, Lane, Sql, sql};
use crate::signals::spans::query::deleted;
use crate::signals::spans::{TraceId, mark_of, sweep_text};

const PATIENCE: Duration = Duration::from_secs(600);
const MEMORY: u64 = 512 << 20;
const BYTES_PER_PART: u64 = 32 << 20;

pub struct Move<'a> {
    pub clickhouse: &'a ClickHouse,
    pub traced: Traced,
    pub traces: &'a [TraceId],
    /// Only the items of this day of receipt, since a shelf has those of several.
    pub received: u16,
    pub from: u16,
    pub to: u16,
}

impl Move<'_> {
    pub async fn copy(&self) -> Result<(), Error> {
        let has_text = self.traced == Traced::Spans;
        self.insert(self.traced.index(), self.rows(self.traced.index()))
            .await?;
        if has_text {
            self.copy_marks().await?;
            self.copy_text().await?;
        }
        for (table, column) in self.traced.items() {
            self.insert(table, self.items(table, column)).await?;
        }
        // A sweep of the shelf that began before the spans were there has taken their text as unused.
        if has_text {
            self.outlast_sweeps().await?;
            self.copy_text().await?;
        }
        self.take_back_deleted().await
    }

    fn rows(&self, table: &str) -> Sql {
        sql!(
            "{table} PREWHERE received_day = toDate({from}) AND trace_id IN {traces}
             WHERE trace_id NOT IN ({deleted})",
            table = Sql::trusted(table),
            from = self.from,
            traces = self.traces,
            deleted = deleted(),
        )
    }

    /// `FINAL`, because the order of two rows with one version decides between them, and a copy loses it.
    fn items(&self, table: &str, column: &str) -> Sql {
        sql!(
            "{rows} AND {day} = {received}",
            rows = self.rows(&format!("{table} FINAL")),
            day = day_of_receipt(column),
            received = self.received,
        )
    }

    /// By these, a late span of a kept trace has the trace's calls counted again.
    async fn copy_marks(&self) -> Result<(), Error> {
        let rows = sql!(
            "trace_marks WHERE received_day = toDate({from}) AND trace_hash IN {hashes}",
            from = self.from,
            hashes = Sql::number_set(self.traces.iter().copied().map(mark_of)),
        );
        self.insert("trace_marks", rows).await
    }

    /// Only what the shelf lacks, since no merge removes a second copy of a chunk.
    async fn copy_text(&self) -> Result<(), Error> {
        let used = sql!(
            "SELECT arrayJoin(arrayFlatten(text_chunks)) FROM {spans}",
            spans = self.items("span_rows", "version"),
        );
        let rows = sql!(
            "text_rows WHERE received_day = toDate({from}) AND id IN ({used})
             AND id NOT IN (SELECT id FROM text_rows WHERE received_day = toDate({to}) AND id IN ({used}))",
            from = self.from,
            to = self.to,
            used,
        );
        self.insert("text_rows", rows).await
    }

    async fn outlast_sweeps(&self) -> Result<(), Error> {
        let running = self.clickhouse.select_of_storage(&["text_rows"], |it| {
            sql!(
                "SELECT mutation_id FROM system.mutations WHERE {it} AND NOT is_done",
                it
            )
        });
        let over = timeout(PATIENCE, self.clickhouse.outlast(running)).await;
        over.unwrap_or(Err(Error::TimedOut))
    }

    /// The purge of a trace that was deleted meanwhile may have ended before its copies arrived.
    async fn take_back_deleted(&self) -> Result<(), Error> {
        let clickhouse = self.clickhouse;
        let query = sql!(
            "{all} WHERE trace_id IN {traces}",
            all = deleted(),
            traces = self.traces
        );
        let gone: Vec<String> = clickhouse
            .fetch(clickhouse.select_for_insert(query))
            .await?;
        if gone.is_empty() {
            return Ok(());
        }
        let delete = sql!(
            "DELETE WHERE received_day = toDate({to}) AND trace_id IN {gone}",
            to = self.to,
            gone
        );
        for (table, _) in self.traced.items() {
            clickhouse
                .mutate(table, delete.clone(), Lane::Ingest)
                .await?;
        }
        if self.traced == Traced::Spans {
            sweep_text(clickhouse, self.to).await?;
        }
        let index = self.traced.index();
        clickhouse.mutate(index, delete, Lane::Ingest).await
    }

    async fn insert(&self, table: &str, rows: Sql) -> Result<(), Error> {
        let statement = sql!(
            "INSERT INTO {table} SELECT * REPLACE (toDate({to}) AS received_day) FROM (SELECT * FROM {rows})",
            table = Sql::trusted(table),
            to = self.to,
            rows,
        );
        let statement = self
            .clickhouse
            .statement(statement)
            // An insert that is taken for a repeat proves nothing: see docs/storage.md.
            .with_setting("insert_deduplicate", "0")
            .with_setting("async_insert", "0")
            .with_setting("max_memory_usage", MEMORY.to_string())
            .with_setting("min_insert_block_size_bytes", BYTES_PER_PART.to_string())
            .with_setting("max_block_size", "4096")
            .with_setting("max_threads", "2")
            .with_setting("max_execution_time", PATIENCE.as_secs().to_string());
        self.clickhouse.execute_within(PATIENCE, statement).await
    }
}
