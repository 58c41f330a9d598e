//! Why a signal cannot be written or read.

use crate::{clickhouse, journal};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Journal(#[from] journal::AppendError),
    #[error(transparent)]
    NotStored(#[from] journal::NotStored),
    #[error("this project is over its {0}")]
    OverLimit(&'static str),
    #[error("this write could not be stored in ClickHouse, and was set aside")]
    DeadLetter,
    #[error(transparent)]
    ClickHouse(#[from] clickhouse::Error),
    #[error("{0:#}")]
    Internal(#[from] anyhow::Error),
}
