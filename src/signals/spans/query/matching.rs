//! Which of some traces match a TraceQL query, each judged whole, whenever its spans started.

use super::error::{ReadError, Result};
use super::filter::{Filter, TimeRange};
use super::plan::Program;
use super::predicate::Predicate;
use super::source;
use super::trees::Examiner;
use crate::clickhouse::{Sql, sql};
use crate::signals::spans::ids::TraceId;
use crate::signals::spans::reader::SpanReader;
use crate::support::clock::NANOS_PER_SECOND;

const TRACES_PER_BATCH: usize = 2000;

#[derive(clickhouse::Row, serde::Deserialize)]
struct Found {
    trace_id: TraceId,
}

impl ReadError {
    /// The same question about fewer traces may succeed.
    pub fn asks_too_much(&self) -> bool {
        match self {
            Self::ClickHouse(error) => error.is_too_large() || error.is_too_slow(),
            other => matches!(other, Self::TooManySpans | Self::TooMuchWork(..)),
        }
    }
}

impl SpanReader {
    /// Until ClickHouse has the spans and the log records that were acknowledged.
    pub async fn wait_for_writes(&self) -> Result<()> {
        tokio::try_join!(self.backlog.wait_for_all(), self.log_backlog.wait_for_all())?;
        Ok(())
    }

    /// The traces of the rows that follow `FROM`, but for the deleted ones. It must end in `WHERE …`.
    pub async fn traces_in(&self, rows: &Sql) -> Result<Vec<TraceId>> {
        let query = sql!(
            "SELECT DISTINCT trace_id FROM {rows} AND trace_id NOT IN ({deleted})",
            rows,
            deleted = source::deleted(),
        );
        let found = self.fetch::<Found>(query).await?;
        Ok(found.into_iter().map(|it| it.trace_id).collect())
    }

    /// `among` is a condition on `trace_id`. A trace that is too large to judge counts as a match.
    pub async fn traces_matching(&self, query: &str, among: &Sql) -> Result<Vec<TraceId>> {
        let starts = sql!(
            "SELECT toUInt64(min(first_start)), toUInt64(max(last_start)) + 1 FROM {index}
             HAVING count() > 0",
            index = source::removal::index_rows(among),
        );
        let Some((from, to)) = self.fetch::<(u64, u64)>(starts).await?.pop() else {
            return Ok(Vec::new());
        };
        let range = TimeRange::between((from * NANOS_PER_SECOND, to * NANOS_PER_SECOND));
        let filter = Filter::during(range).and_query(query);
        let plan = self.plan(&filter.map_err(ReadError::BadQuery)?).await?;
        let candidates = match self.candidates(&plan.thorough, among).await {
            // Its subqueries are about all the traces of the range.
            Err(error) if error.asks_too_much() => self.candidates(&plan.quick, among).await?,
            found => found?,
        };
        let mut matching = Vec::new();
        for batch in candidates.chunks(TRACES_PER_BATCH) {
            matching.extend(self.judge(&plan.program, batch.to_vec()).await?);
        }
        Ok(matching)
    }

    async fn candidates(&self, predicate: &Predicate, among: &Sql) -> Result<Vec<TraceId>> {
        let rows = sql!(
            "{copies} AND (toStartOfFiveMinutes(start_time), trace_id) IN (
                SELECT toStartOfFiveMinutes(first_start), trace_id FROM {index})",
            copies = source::copies(predicate),
            index = source::removal::index_rows(among),
        );
        self.traces_in(&rows).await
    }

    async fn judge(&self, program: &Program, mut ids: Vec<TraceId>) -> Result<Vec<TraceId>> {
        let mut matching = Vec::new();
        while !ids.is_empty() {
            match Examiner::new(self, program.clone(), 1).examine(&ids).await {
                Err(ReadError::TooLargeToExamine(large)) => {
                    tracing::warn!(trace = %large, "this trace is too large to judge, so it is kept");
                    ids.retain(|id| *id != large);
                    matching.push(large);
                }
                outcomes => {
                    matching.extend(outcomes?.into_keys());
                    break;
                }
            }
        }
        Ok(matching)
    }
}
