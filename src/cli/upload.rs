//! Sends spans to the server in requests of a suitable size, and backs off when it asks for that.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use bytes::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans};
use prost::Message;
use reqwest::StatusCode;

use super::client::Client;
use crate::support::backoff::Backoff;

const REQUEST_BYTES: usize = 2 << 20;
/// How long to keep retrying a server whose journal stays full.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Uploader {
    client: Client,
    /// Concatenated protobuf requests are one valid request.
    unsent: Vec<u8>,
}

impl Uploader {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            unsent: Vec::new(),
        }
    }

    pub fn into_client(self) -> Client {
        self.client
    }

    /// Takes the protobuf of a checked request, of any size.
    pub async fn add(&mut self, request: &[u8]) -> Result<()> {
        if request.len() <= REQUEST_BYTES {
            return self.append(request).await;
        }
        for of_resource in ExportTraceServiceRequest::decode(request)?.resource_spans {
            for mut of_scope in of_resource.scope_spans {
                let mut spans = std::mem::take(&mut of_scope.spans).into_iter().peekable();
                while spans.peek().is_some() {
                    let (mut some, mut bytes) = (Vec::new(), 0);
                    while let Some(span) = spans.next_if(|_| bytes < REQUEST_BYTES) {
                        bytes += span.encoded_len();
                        some.push(span);
                    }
                    let resource_spans = vec![ResourceSpans {
                        resource: of_resource.resource.clone(),
                        scope_spans: vec![ScopeSpans {
                            spans: some,
                            ..of_scope.clone()
                        }],
                        schema_url: of_resource.schema_url.clone(),
                    }];
                    self.append(&ExportTraceServiceRequest { resource_spans }.encode_to_vec())
                        .await?;
                }
            }
        }
        Ok(())
    }

    async fn append(&mut self, request: &[u8]) -> Result<()> {
        if self.unsent.len() + request.len() > REQUEST_BYTES {
            self.flush().await?;
        }
        self.unsent.extend_from_slice(request);
        Ok(())
    }

    pub async fn flush(&mut self) -> Result<()> {
        let body = Bytes::from(std::mem::take(&mut self.unsent));
        let (started, mut backoff) = (Instant::now(), Backoff::default());
        loop {
            let response = self
                .client
                .try_send(self.client.otlp_request().body(body.clone()))
                .await?;
            let status = response.status();
            if status == StatusCode::OK {
                return Ok(());
            }
            if status != StatusCode::SERVICE_UNAVAILABLE || started.elapsed() > PATIENCE {
                let reason = tonic_types::pb::Status::decode(response.bytes().await?);
                bail!(
                    "the server answered {status}: {}",
                    reason.unwrap_or_default().message
                );
            }
            backoff.wait().await;
        }
    }
}
