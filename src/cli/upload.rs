//! Sends OTLP to the server in requests of a suitable size, and backs off when it asks for that.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use bytes::Bytes;
use prost::Message;
use reqwest::StatusCode;

use super::client::Client;
use crate::support::backoff::Backoff;
use crate::wire::groups::{self, HEADER, Header, MEMBERS, RESOURCES, SCHEMA_URL};
use crate::wire::{Fields, Protocol, Traces, Value, close_field, open_field, put_field};

const REQUEST_BYTES: usize = 2 << 20;
/// How long to keep retrying a server whose journal stays full.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Uploader {
    client: Client,
    /// By the signal's path. Concatenated protobuf requests are one valid request.
    unsent: BTreeMap<&'static str, Vec<u8>>,
}

impl Uploader {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            unsent: BTreeMap::new(),
        }
    }

    pub fn into_client(self) -> Client {
        self.client
    }

    /// Takes the protobuf of a checked request, of any size.
    pub async fn add<P: Protocol>(&mut self, request: &Bytes) -> Result<()> {
        if request.len() <= REQUEST_BYTES {
            return self.append(P::HTTP_PATH, request).await;
        }
        for group in groups::groups(request.clone()) {
            let mut items = Fields(&group.fields).each(MEMBERS).peekable();
            while items.peek().is_some() {
                let mut some = Vec::new();
                while let Some(item) = items.next_if(|_| some.len() < REQUEST_BYTES) {
                    put_field(&mut some, MEMBERS, Value::Delimited(item));
                }
                let scope = list(MEMBERS, &group.scope, &some);
                let resource = list(RESOURCES, &group.resource, &scope);
                self.append(P::HTTP_PATH, &resource).await?;
            }
        }
        Ok(())
    }

    async fn append(&mut self, path: &'static str, request: &[u8]) -> Result<()> {
        let mut unsent = self.unsent.remove(path).unwrap_or_default();
        if unsent.len() + request.len() > REQUEST_BYTES {
            self.send(path, std::mem::take(&mut unsent).into()).await?;
        }
        unsent.extend_from_slice(request);
        self.unsent.insert(path, unsent);
        Ok(())
    }

    /// With nothing to send, it still finds out whether the server would take it.
    pub async fn flush(&mut self) -> Result<()> {
        self.unsent.entry(Traces::HTTP_PATH).or_default();
        for (path, body) in std::mem::take(&mut self.unsent) {
            self.send(path, body.into()).await?;
        }
        Ok(())
    }

    async fn send(&self, path: &str, body: Bytes) -> Result<()> {
        let (started, mut backoff) = (Instant::now(), Backoff::default());
        loop {
            let response = self
                .client
                .try_send(self.client.otlp_request(path).body(body.clone()))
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

/// A resource or a scope with its `members`, which are whole fields, as field `number`.
fn list(number: u32, header: &Header, members: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    let start = open_field(&mut out, number);
    put_field(&mut out, HEADER, Value::Delimited(&header.message));
    out.extend_from_slice(members);
    put_field(&mut out, SCHEMA_URL, Value::Delimited(&header.schema_url));
    close_field(&mut out, start);
    out
}
