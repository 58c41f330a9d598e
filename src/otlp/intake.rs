//! Reading, inflating and checking a body within the limits, for both protocols.
//!
//! tonic would buffer and inflate each message itself, on the async threads and with no budget
//! for all of them together, and calls an oversized one by a code that senders retry.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::HeaderValue;
use bytes::Bytes;
use bytesize::ByteSize;
use flate2::bufread::MultiGzDecoder;
use http_body_util::BodyExt;
use tokio::time::timeout;

use super::Refusal;
use crate::settings::Settings;
use crate::wire::{self, Request};

const STALL_TIMEOUT: Duration = Duration::from_secs(30);
const DISCARD_TIMEOUT: Duration = Duration::from_secs(10);
const INFLATE_STEP: u64 = 1 << 20;
/// Below this, the work takes less time than handing it to another thread.
const INLINE_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Protobuf,
    Json,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
}

impl Compression {
    pub fn named(header: Option<&HeaderValue>) -> Result<Self, Refusal> {
        let name = header.map(|name| name.as_bytes().trim_ascii().to_ascii_lowercase());
        match &name.unwrap_or_default()[..] {
            b"" | b"identity" | b"none" => Ok(Self::None),
            b"gzip" | b"x-gzip" => Ok(Self::Gzip),
            b"zstd" => Ok(Self::Zstd),
            _ => Err(Refusal::Unsupported(
                "the compression must be gzip, zstd or none",
            )),
        }
    }
}

pub struct Upload {
    pub bytes: Bytes,
    pub format: Format,
    pub compression: Compression,
    pub memory: Lease,
}

/// One request's share of the bytes in flight.
pub struct Lease {
    in_flight: Arc<AtomicUsize>,
    budget: usize,
    own: usize,
}

impl Lease {
    /// Only the others' bytes count against a request, so that a large one gets its turn too.
    fn grow(&mut self, bytes: usize) -> Result<(), Refusal> {
        let others = self.in_flight.fetch_add(bytes, Relaxed) - self.own;
        self.own += bytes;
        if others >= self.budget {
            Err(Refusal::Overloaded)
        } else {
            Ok(())
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.in_flight.fetch_sub(self.own, Relaxed);
    }
}

pub struct Intake {
    max_request: usize,
    budget: usize,
    in_flight: Arc<AtomicUsize>,
}

impl Intake {
    pub fn new(settings: &Settings) -> Self {
        Self {
            max_request: settings.max_request_size.as_u64() as usize,
            budget: settings.max_in_flight_size.as_u64() as usize,
            in_flight: Arc::default(),
        }
    }

    /// Reads a whole body. It starts with `prefix_len` bytes that the limit does not count, from
    /// which `declared_len` may learn how many follow.
    pub async fn read(
        &self,
        mut body: Body,
        prefix_len: usize,
        declared_len: fn(&[u8]) -> Option<usize>,
    ) -> Result<(Bytes, Lease), Refusal> {
        let mut memory = Lease {
            in_flight: self.in_flight.clone(),
            budget: self.budget,
            own: 0,
        };
        let (mut bytes, mut expected) = (Vec::new(), body.size_hint().lower() as usize);
        let refusal = loop {
            if expected.max(bytes.len()) > self.max_request + prefix_len {
                break too_large(self.max_request);
            }
            let data = match timeout(STALL_TIMEOUT, body.frame()).await {
                Ok(None) => return Ok((bytes.into(), memory)),
                Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
                Ok(Some(Err(error))) => return Err(Refusal::Interrupted(error.to_string())),
                Err(_) => return Err(Refusal::Interrupted("the sender stalled".into())),
            };
            if let Err(refusal) = memory.grow(data.len()) {
                break refusal;
            }
            bytes.reserve(expected.saturating_sub(bytes.len()));
            bytes.extend_from_slice(&data);
            expected = declared_len(&bytes).map_or(expected, |len| prefix_len + len);
        };
        discard(body);
        Err(refusal)
    }

    pub async fn decode(&self, upload: Upload) -> Result<(Request, Lease), Refusal> {
        let limit = self.max_request;
        if upload.compression == Compression::None && upload.bytes.len() <= INLINE_BYTES {
            return decode(upload, limit);
        }
        let decoded = tokio::task::spawn_blocking(move || decode(upload, limit)).await;
        decoded.map_err(|panic| Refusal::Store(anyhow::Error::from(panic).into()))?
    }
}

/// Reads on after a refusal. Many senders look for the answer only once they have sent
/// everything, and take a broken connection as a reason to retry.
pub fn discard(mut body: Body) {
    tokio::spawn(timeout(DISCARD_TIMEOUT, async move {
        while let Some(Ok(_)) = body.frame().await {}
    }));
}

fn too_large(limit: usize) -> Refusal {
    Refusal::TooLarge(ByteSize::b(limit as u64))
}

fn decode(upload: Upload, limit: usize) -> Result<(Request, Lease), Refusal> {
    let (sent, mut memory) = (upload.bytes, upload.memory);
    let mut bytes = match upload.compression {
        _ if sent.is_empty() => sent,
        Compression::None => sent,
        Compression::Gzip => inflate(MultiGzDecoder::new(&sent[..]), limit, &mut memory)?,
        Compression::Zstd => {
            let decoder = zstd::Decoder::with_buffer(&sent[..]).map_err(not_inflated)?;
            inflate(decoder, limit, &mut memory)?
        }
    };
    if upload.format == Format::Json {
        bytes = wire::json_to_protobuf(&bytes)?.into();
    }
    Ok((Request::check(bytes)?, memory))
}

fn inflate(mut decoder: impl Read, limit: usize, memory: &mut Lease) -> Result<Bytes, Refusal> {
    let mut bytes = Vec::new();
    loop {
        let read = (&mut decoder).take(INFLATE_STEP).read_to_end(&mut bytes);
        let read = read.map_err(not_inflated)?;
        if bytes.len() > limit {
            return Err(too_large(limit));
        }
        memory.grow(read)?;
        if (read as u64) < INFLATE_STEP {
            return Ok(bytes.into());
        }
    }
}

fn not_inflated(error: std::io::Error) -> Refusal {
    Refusal::Malformed(format!("the body cannot be decompressed: {error}"))
}
