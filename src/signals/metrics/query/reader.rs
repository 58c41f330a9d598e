//! What every query of metrics has: its filter, its errors and its way to ClickHouse.

use clickhouse::{RowOwned, RowRead};

use crate::clickhouse::{ClickHouse, Sql, sql};
use crate::ingest::{AnyPipeline, Backlog};
use crate::journal::NotStored;
use crate::signals::metrics::block::MAX_TIME_NANOS;
use crate::signals::spans::ANY_DELETED_TRACE;
use crate::signals::spans::query::{Owner, Predicate, Reading, TimeRange, deleted, timestamp};

/// Every answer includes the writes that were acknowledged before the question.
#[derive(Clone)]
pub struct MetricReader {
    clickhouse: ClickHouse,
    backlog: Backlog,
    /// Has the deletions of traces.
    span_backlog: Backlog,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    NotStored(#[from] NotStored),
    #[error(transparent)]
    ClickHouse(#[from] crate::clickhouse::Error),
    #[error("no metric has this name: /api/v1/metrics lists them")]
    UnknownName,
    #[error("gives more than {0} steps: raise it, or narrow the range")]
    TooManySteps(u64),
    #[error("these series have too many points: narrow the range or the filters, or lower perPage")]
    TooManyPoints,
    #[error("{0:#}")]
    Internal(#[from] anyhow::Error),
}

pub type Result<T> = std::result::Result<T, ReadError>;

#[derive(Clone)]
pub struct Filter {
    pub name: Option<String>,
    pub service: Option<String>,
    /// Tests of attributes, in which the point takes the place of the span.
    pub attributes: Vec<Predicate>,
    pub range: TimeRange,
}

impl MetricReader {
    pub fn new(pipeline: &AnyPipeline, span_backlog: Backlog) -> Self {
        Self {
            clickhouse: pipeline.clickhouse().clone(),
            backlog: pipeline.backlog().clone(),
            span_backlog,
        }
    }

    /// Waits for the points and the deletions of traces that were acknowledged.
    pub(super) async fn catch_up(&self) -> Result<()> {
        let deletions = self.span_backlog.wait_for_traces([ANY_DELETED_TRACE]);
        tokio::try_join!(deletions, self.backlog.wait_for_all())?;
        Ok(())
    }

    pub(super) async fn fetch<Row: RowOwned + RowRead>(&self, sql: Sql) -> Result<Vec<Row>> {
        Ok(self.clickhouse.fetch(self.clickhouse.select(sql)).await?)
    }
}

impl Filter {
    pub(super) fn sql(&self) -> Sql {
        let attributes = self.attributes.iter().map(condition);
        let name = self.name.as_ref().map(|name| sql!("name = {name}", name));
        let service = self.service.as_ref();
        let service = service.map(|service| sql!("service = {service}", service));
        let visible = sql!("trace_id NOT IN ({all})", all = deleted());
        let parts = [name, service, Some(during(self.range)), Some(visible)];
        Sql::all(parts.into_iter().flatten().chain(attributes))
    }
}

fn condition(predicate: &Predicate) -> Sql {
    let (column, key, test) = match predicate {
        Predicate::Any(parts) => return Sql::any(parts.iter().map(condition)),
        Predicate::Attribute(Owner::Span, key, test) => ("labels", key, test),
        Predicate::Attribute(Owner::Resource, key, test) => ("resource", key, test),
        // A point has nothing else of a span.
        _ => return sql!("0"),
    };
    Reading::in_document(&Sql::trusted(column), key).passes(test)
}

/// Whether the document in a column has an attribute, and its text.
pub(super) fn attribute(column: &'static str, key: &str) -> (Sql, Sql) {
    let Reading { exists, text, .. } = Reading::in_document(&Sql::trusted(column), key);
    (exists, text)
}

pub(super) fn during(range: TimeRange) -> Sql {
    let time = |nanos: u64| timestamp(nanos.min(MAX_TIME_NANOS));
    let from = range.from.map(|it| sql!("time >= {it}", it = time(it)));
    let to = range.to.filter(|to| *to <= MAX_TIME_NANOS);
    let to = to.map(|it| sql!("time < {it}", it = time(it)));
    Sql::all(from.into_iter().chain(to))
}
