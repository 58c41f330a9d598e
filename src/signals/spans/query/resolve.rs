//! A whole filter as one predicate, for the queries that count spans.

use serde::Deserialize;
use tokio::time::timeout;

use super::error::{ReadError, Result};
use super::filter::Filter;
use super::predicate::Predicate;
use super::source;
use super::trees::Examiner;
use crate::clickhouse::{Error, sql};
use crate::signals::spans::ids::TraceId;
use crate::signals::spans::reader::SpanReader;

const MAX_CANDIDATES: usize = 100_000;
/// Their keys go into the SQL.
const MAX_RESULTS: usize = 500_000;
const TRACES_PER_BATCH: usize = 2000;

#[derive(clickhouse::Row, Deserialize)]
struct Candidate {
    trace_id: TraceId,
}

impl SpanReader {
    /// What the filter's spans meet, and no others, with its range. Waits for what was acknowledged.
    pub(super) async fn span_predicate(&self, filter: &Filter) -> Result<Predicate> {
        let Filter {
            range, predicate, ..
        } = self.resolved(filter).await?;
        Ok(range.predicate().and(predicate))
    }

    /// The same filter with its query worked into its predicate, so that several queries of it do the
    /// work on trees once.
    pub async fn resolved(&self, filter: &Filter) -> Result<Filter> {
        if filter.is_resolved {
            return Ok(filter.clone());
        }
        let patience = self.clickhouse.limits().query_timeout;
        let predicate = timeout(patience, self.resolve(filter)).await;
        Ok(Filter {
            range: filter.range,
            predicate: predicate.map_err(|_| Error::TimedOut)??,
            query: None,
            is_resolved: true,
        })
    }

    async fn resolve(&self, filter: &Filter) -> Result<Predicate> {
        let plan = self.plan(filter).await?;
        if plan.is_exact_if_thorough {
            return Ok(plan.thorough);
        }
        let query = sql!(
            "SELECT DISTINCT trace_id FROM {copies} LIMIT {limit}",
            copies = source::copies(&filter.range.predicate().and(plan.thorough)),
            limit = MAX_CANDIDATES + 1,
        );
        let candidates: Vec<Candidate> = self.fetch(query).await?;
        if candidates.len() > MAX_CANDIDATES {
            return Err(ReadError::TooMuchWork(MAX_CANDIDATES, "traces to examine"));
        }
        let (mut examiner, mut keys) = (Examiner::new(self, plan.program, 1), Vec::new());
        for batch in candidates.chunks(TRACES_PER_BATCH) {
            let ids = Vec::from_iter(batch.iter().map(|it| it.trace_id));
            let outcomes = examiner.examine(&ids).await?;
            keys.extend(outcomes.into_values().flat_map(|outcome| outcome.keys));
            if keys.len() > MAX_RESULTS {
                return Err(ReadError::TooMuchWork(MAX_RESULTS, "matching spans"));
            }
        }
        Ok(Predicate::Keys(keys))
    }
}
