//! The reasons for denying a request, and a metric for each.

use crate::config::keys::Right;

/// No message echoes the token or header that the caller sent.
#[derive(Debug, thiserror::Error)]
pub enum Denied {
    #[error("this server needs a token: send the header \"Authorization: Bearer TOKEN\"")]
    NoToken,
    #[error("that is not one of this server's tokens")]
    UnknownToken,
    #[error("that token may not do this, which needs {}", holders(*.0))]
    WrongToken(Right),
    #[error("there is no such project, or it is not one of that key's")]
    Project,
    #[error("this server does not answer to that host name: add it to allowed_hosts")]
    Host,
    #[error("pages of other sites may not call this server, but to send spans from cors_origins")]
    Origin,
}

fn holders(right: Right) -> &'static str {
    match right {
        Right::Ingest => "the ingest token or the API token, or a key that may ingest",
        Right::Read => "the read token or the API token, or a key that may read",
        Right::Write => "the API token, or a key that may write",
    }
}

const REASONS: [&str; 6] = [
    "no_token",
    "unknown_token",
    "wrong_token",
    "project",
    "host",
    "origin",
];

impl Denied {
    /// Whether the answer is 401, and not 403.
    pub fn is_stranger(&self) -> bool {
        matches!(self, Self::NoToken | Self::UnknownToken)
    }

    pub fn count(&self) {
        let [no_token, unknown_token, wrong_token, project, host, origin] = REASONS;
        let reason = match self {
            Self::NoToken => no_token,
            Self::UnknownToken => unknown_token,
            Self::WrongToken(_) => wrong_token,
            Self::Project => project,
            Self::Host => host,
            Self::Origin => origin,
        };
        denials(reason).increment(1);
    }
}

fn denials(reason: &'static str) -> metrics::Counter {
    metrics::counter!("spanhouse_requests_denied_total", "reason" => reason)
}

pub fn register_metrics() {
    for reason in REASONS {
        denials(reason).absolute(0);
    }
}
