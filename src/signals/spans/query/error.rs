//! Why a read of spans failed.

use crate::signals::spans::ids::TraceId;
use crate::signals::spans::score_source::NoScores;
use crate::{clickhouse, journal, traceql};

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    NotStored(#[from] journal::NotStored),
    #[error(transparent)]
    ClickHouse(#[from] clickhouse::Error),
    #[error("these traces are more than one answer may hold: ask for fewer")]
    TooManySpans,
    #[error(
        "trace {0} is too large to summarise within query_memory: raise that, or delete the trace"
    )]
    TooLargeToSummarise(TraceId),
    #[error(
        "trace {0} has too many spans for a query about its tree: leave it out with trace:id != \"{0}\""
    )]
    TooLargeToExamine(TraceId),
    #[error("this query has over {0} {1}: shorten the range, or add a test that fewer spans pass")]
    TooMuchWork(usize, &'static str),
    #[error(transparent)]
    BadQuery(traceql::Error),
    #[error(transparent)]
    Scores(#[from] NoScores),
    #[error("{0:#}")]
    Internal(#[from] anyhow::Error),
}

pub type Result<T> = std::result::Result<T, ReadError>;

impl ReadError {
    /// ClickHouse stopped the query at its bound on memory or on the result.
    pub(super) fn met_bound(&self) -> bool {
        matches!(self, Self::ClickHouse(error) if error.is_too_large())
    }
}
