//! The state that every page's handler shares.

use std::time::Duration;

use axum::body::Body;
use serde::de::DeserializeOwned;

use crate::access::in_flight::{self, BodyLimits};
use crate::api::App;
use crate::api::problem::Problem;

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
    pub async fn read_form<Fields: DeserializeOwned>(
        &self,
        body: Body,
        max_bytes: usize,
    ) -> Result<Fields, Problem> {
        let limits = BodyLimits {
            bytes: max_bytes,
            patience: self.client_timeout,
        };
        let body = limits.read(body, in_flight::reserve, |_| None).await;
        let body = body.map_err(|error| Problem::of_body(error, limits))?;
        serde_html_form::from_bytes(&body).map_err(|why| Problem::invalid("body", why))
    }
}
