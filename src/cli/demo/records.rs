//! The demo's state: what its agent would have saved beside its spans.

use anyhow::Result;
use futures_util::{StreamExt, stream};
use reqwest::Method;
use serde_json::Value;

use crate::cli::client::{Client, succeeded};

/// Writes that arrive together share an fsync.
const WRITES_AT_ONCE: usize = 16;

/// Writes in stages, each of which is saved before the next begins.
#[derive(Default)]
pub struct Records {
    stages: [Vec<(Method, String, Value)>; 3],
}

impl Records {
    /// `stage` is below 3, and `path` is under `/api/v1`.
    pub fn add(&mut self, stage: usize, method: Method, path: String, body: Value) {
        self.stages[stage].push((method, path, body));
    }

    pub fn put(&mut self, path: String, body: Value) {
        self.add(0, Method::PUT, path, body);
    }

    /// Returns how many were saved. Zero is no error: the token may allow only ingest, a domain may
    /// be off, or another server may be the state writer.
    pub async fn save(self, client: &Client) -> Result<usize> {
        let mut saved = 0;
        for stage in self.stages {
            let writes = stream::iter(stage).map(async |(method, path, body)| {
                let response = client.request(method, &path).json(&body).send().await?;
                match response.status().as_u16() {
                    401 | 403 | 409 | 501 => Ok(0),
                    _ => succeeded(response).await.map(|_| 1),
                }
            });
            let mut writes = writes.buffer_unordered(WRITES_AT_ONCE);
            while let Some(written) = writes.next().await {
                saved += written?;
            }
        }
        Ok(saved)
    }
}
