//! The read side of spans. Its queries are in `query`.

use clickhouse::{RowOwned, RowRead};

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
        }
    }

    pub fn prices(&self) -> &Prices {
        &self.prices
    }

    /// Runs a query that needs no settings of its own.
    pub(super) async fn fetch<Row: RowOwned + RowRead>(&self, sql: Sql) -> Result<Vec<Row>, Error> {
        self.clickhouse.fetch(self.clickhouse.select(sql)).await
    }
}
