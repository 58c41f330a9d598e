//! Why a whole request is refused. The status decides whether the sender tries again.

use std::time::Duration;

use axum::http::StatusCode;
use bytesize::ByteSize;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::access::Denied;
use crate::access::in_flight::Overloaded;
use crate::ingest::{self, Outgrown};
use crate::journal::AppendError;
use crate::wire::DecodeError;

/// Short, because exporters give up after 10 to 30 seconds in all.
const RETRY_DELAY: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Malformed(String),
    #[error("the request is larger than {0}, the limit that max_request_size sets")]
    TooLarge(ByteSize),
    #[error(transparent)]
    Outgrown(#[from] Outgrown),
    #[error("{0}")]
    Unsupported(&'static str),
    #[error("OTLP uses POST")]
    WrongMethod,
    #[error("spanhouse does not store this signal: turn off its exporter")]
    OtherSignal,
    #[error("the observability domain is turned off in this server's configuration")]
    DomainOff,
    #[error(
        "nothing is here: send traces to /v1/traces, logs to /v1/logs and metrics to /v1/metrics"
    )]
    UnknownPath,
    #[error("spanhouse takes only traces from Langfuse's SDKs: {0}")]
    LangfuseOnly(&'static str),
    #[error(transparent)]
    Denied(#[from] Denied),
    #[error(transparent)]
    Overloaded(#[from] Overloaded),
    #[error("the request did not arrive whole: {0}")]
    Interrupted(String),
    #[error("{0}; try again")]
    Store(#[from] ingest::Error),
}

const REASONS: [&str; 11] = [
    "denied",
    "malformed",
    "too_large",
    "unsupported",
    "other_signal",
    "unknown_path",
    "overloaded",
    "interrupted",
    "journal_full",
    "limited",
    "unavailable",
];

/// Starts each count at zero, so that its first rise shows in a rate.
pub fn register_metrics() {
    for reason in REASONS {
        metrics::counter!("spanhouse_requests_refused_total", "reason" => reason).absolute(0);
    }
}

impl Refusal {
    fn classify(&self) -> (&'static str, StatusCode, Code) {
        use StatusCode as Http;
        let retry = |reason| (reason, Http::SERVICE_UNAVAILABLE, Code::Unavailable);
        match self {
            Self::Malformed(_) => ("malformed", Http::BAD_REQUEST, Code::InvalidArgument),
            Self::TooLarge(_) | Self::Outgrown(_) => (
                "too_large",
                Http::PAYLOAD_TOO_LARGE,
                Code::ResourceExhausted,
            ),
            Self::Unsupported(_) => (
                "unsupported",
                Http::UNSUPPORTED_MEDIA_TYPE,
                Code::Unimplemented,
            ),
            Self::WrongMethod => ("unsupported", Http::METHOD_NOT_ALLOWED, Code::Unimplemented),
            Self::DomainOff => ("unsupported", Http::NOT_IMPLEMENTED, Code::Unimplemented),
            Self::OtherSignal => ("other_signal", Http::NOT_FOUND, Code::Unimplemented),
            Self::UnknownPath | Self::LangfuseOnly(_) => {
                ("unknown_path", Http::NOT_FOUND, Code::Unimplemented)
            }
            Self::Denied(denied) if denied.is_stranger() => {
                ("denied", Http::UNAUTHORIZED, Code::Unauthenticated)
            }
            Self::Denied(_) => ("denied", Http::FORBIDDEN, Code::PermissionDenied),
            Self::Overloaded(_) => retry("overloaded"),
            Self::Interrupted(_) => retry("interrupted"),
            Self::Store(ingest::Error::Journal(AppendError::Full)) => retry("journal_full"),
            Self::Store(ingest::Error::Journal(AppendError::Busy)) => retry("overloaded"),
            Self::Store(ingest::Error::OverLimit(_)) => {
                ("limited", Http::TOO_MANY_REQUESTS, Code::ResourceExhausted)
            }
            // Never 500, which senders do not retry.
            Self::Store(_) => retry("unavailable"),
        }
    }

    /// Counts the refusal, and gives its status for each protocol.
    pub fn report(&self) -> (StatusCode, Status) {
        let (reason, http, code) = self.classify();
        metrics::counter!("spanhouse_requests_refused_total", "reason" => reason).increment(1);
        tracing::debug!(reason, "refused an OTLP request: {self}");
        let details = match code {
            // With this, and only then, gRPC's senders retry RESOURCE_EXHAUSTED.
            _ if http == StatusCode::TOO_MANY_REQUESTS => {
                ErrorDetails::with_retry_info(Some(RETRY_DELAY))
            }
            Code::Unavailable => ErrorDetails::with_retry_info(Some(RETRY_DELAY)),
            Code::InvalidArgument => {
                ErrorDetails::with_bad_request_violation("body", self.to_string())
            }
            _ => ErrorDetails::new(),
        };
        (
            http,
            Status::with_error_details(code, self.to_string(), details),
        )
    }
}

impl From<DecodeError> for Refusal {
    fn from(error: DecodeError) -> Self {
        Self::Malformed(error.to_string())
    }
}
