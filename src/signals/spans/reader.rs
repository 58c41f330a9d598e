//! The read side of spans. Its queries are in `query`.

use std::sync::Arc;

use clickhouse::{RowOwned, RowRead};

use super::score_source::{NoScores, ScoreSource};
use crate::clickhouse::{ClickHouse, Error, Sql};
use crate::genai::Prices;
use crate::ingest::Backlog;

/// Every answer includes the writes that were acknowledged before the question.
#[derive(Clone)]
pub struct SpanReader {
    pub(super) clickhouse: ClickHouse,
    pub(super) backlog: Backlog,
    /// Log events report model calls too.
    pub(super) log_backlog: Backlog,
    pub(super) prices: Prices,
    scores: Option<Arc<dyn ScoreSource>>,
}

impl SpanReader {
    pub fn new(
        clickhouse: ClickHouse,
        backlog: Backlog,
        log_backlog: Backlog,
        prices: Prices,
    ) -> Self {
        Self {
            clickhouse,
            backlog,
            log_backlog,
            prices,
            scores: None,
        }
    }

    pub fn with_scores(self, scores: Arc<dyn ScoreSource>) -> Self {
        let scores = Some(scores);
        Self { scores, ..self }
    }

    pub(super) fn scores(&self) -> Result<&dyn ScoreSource, NoScores> {
        self.scores.as_deref().ok_or(NoScores::Off)
    }

    pub fn prices(&self) -> &Prices {
        &self.prices
    }

    /// Runs a query that needs no settings of its own.
    pub(super) async fn fetch<Row: RowOwned + RowRead>(&self, sql: Sql) -> Result<Vec<Row>, Error> {
        self.clickhouse.fetch(self.clickhouse.select(sql)).await
    }
}
