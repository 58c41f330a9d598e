//! The scores of traces, which are state and may be on another backend.

use futures_util::future::BoxFuture;

use super::ids::TraceId;
use crate::clickhouse;

#[derive(Debug, thiserror::Error)]
pub enum NoScores {
    #[error("the scores domain is turned off in this server's configuration")]
    Off,
    #[error(transparent)]
    ClickHouse(clickhouse::Error),
    #[error("{0}")]
    Unavailable(String),
}

pub type Means = Vec<(TraceId, f64)>;

pub trait ScoreSource: Send + Sync {
    /// Each trace's mean score by one scorer, or by all. `None` if over `most` traces have one.
    fn means<'a>(
        &'a self,
        scorer: Option<&'a str>,
        among: Option<&'a [TraceId]>,
        most: usize,
    ) -> BoxFuture<'a, Result<Option<Means>, NoScores>>;
}
