//! The reasons for denying a request, and a metric for each.

/// No message echoes the token or header that the caller sent.
#[derive(Debug, thiserror::Error)]
pub enum Denied {
    #[error("this server needs a token: send the header \"Authorization: Bearer TOKEN\"")]
    NoToken,
    #[error("that is not one of this server's tokens")]
    UnknownToken,
    #[error("that token may not do this, which needs {0}")]
    WrongToken(&'static str),
    #[error("this server does not answer to that host name: add it to allowed_hosts")]
    Host,
    #[error("pages of other sites may not call this server, but to send spans from cors_origins")]
    Origin,
}

const REASONS: [&str; 5] = ["no_token", "unknown_token", "wrong_token", "host", "origin"];

impl Denied {
    /// Whether the answer is 401, and not 403.
    pub fn is_stranger(&self) -> bool {
        matches!(self, Self::NoToken | Self::UnknownToken)
    }

    pub fn count(&self) {
        let [no_token, unknown_token, wrong_token, host, origin] = REASONS;
        let reason = match self {
            Self::NoToken => no_token,
            Self::UnknownToken => unknown_token,
            Self::WrongToken(_) => wrong_token,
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
