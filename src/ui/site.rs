//! The state that every page's handler shares.

use std::time::Duration;

use axum::http::HeaderMap;

use crate::access::Right;
use crate::api::App;

/// The shared state of the pages' handlers.
pub struct Site {
    pub app: App,
    pub has_spans: bool,
    pub has_tls: bool,
    pub client_timeout: Duration,
    /// Where this server takes OTLP over HTTP.
    pub otlp_url: String,
}

impl Site {
    pub fn may_read(&self, headers: &HeaderMap) -> bool {
        self.app.access.check(headers, Right::Read).is_ok()
    }
}
