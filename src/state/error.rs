//! Why a state request was not carried out. Unless it says otherwise, nothing was stored.

use super::receipt::Receipt;
use crate::clickhouse;
use crate::journal::{AppendError, EraseError, NotStored};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{field} {reason}")]
    Invalid { field: String, reason: String },
    #[error("there is no such {0}")]
    NotFound(&'static str),
    #[error("{message}")]
    Conflict {
        code: &'static str,
        message: String,
        details: serde_json::Value,
    },
    #[error("the record is not in the version that If-Match or If-None-Match asks for")]
    Precondition,
    #[error("this Idempotency-Key was used for a different request")]
    KeyReused,
    #[error("the {0} domain is turned off in this server's configuration")]
    DomainOff(&'static str),
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    OverLimit(String),
    #[error("{0}")]
    Unavailable(String),
    #[error(transparent)]
    ClickHouse(#[from] clickhouse::Error),
    /// Not a failure: the idempotency key is known, so the request ends early with the stored
    /// response.
    #[error("the request was already carried out")]
    Repeated(Receipt),
}

impl Error {
    pub fn invalid(field: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::Invalid {
            field: field.into(),
            reason: reason.into(),
        }
    }

    pub fn conflict(code: &'static str, message: impl Into<String>) -> Self {
        Self::Conflict {
            code,
            message: message.into(),
            details: serde_json::Value::Null,
        }
    }

    /// Names the element of a batch that a bad field is in, as in `messages[3].role`.
    pub fn at(self, list: &str, index: usize) -> Self {
        self.within(&format!("{list}[{index}]"))
    }

    /// Names the place of a bad field inside a larger request.
    pub fn within(self, place: &str) -> Self {
        match self {
            Self::Invalid { field, reason } => Self::invalid(format!("{place}.{field}"), reason),
            other => other,
        }
    }
}

impl From<AppendError> for Error {
    fn from(error: AppendError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<EraseError> for Error {
    fn from(error: EraseError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<NotStored> for Error {
    fn from(error: NotStored) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(_: tokio::task::JoinError) -> Self {
        Self::Unavailable("the server is shutting down".to_owned())
    }
}
