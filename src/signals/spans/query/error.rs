//! Why a read of spans failed.

use crate::signals::spans::ids::TraceId;
use crate::{clickhouse, journal};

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
