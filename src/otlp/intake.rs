//! Reading, inflating and checking a body within the limits, for both protocols.
//!
//! tonic would buffer and inflate each message itself, on the async threads and with no budget
//! for all of them together, and calls an oversized one by a code that senders retry.

use std::io::Read;
use std::sync::Arc;

use axum::body::Body;
use axum::http::HeaderValue;
use bytes::Bytes;
use bytesize::ByteSize;
use flate2::bufread::MultiGzDecoder;

use super::refusal::Refusal;
use crate::access::in_flight::{BodyError, BodyLimits, Budget, Lease, Overloaded, SignalBudget};
use crate::config::settings::Settings;
use crate::ingest::{GrowthLimit, Pipeline, Signal};
use crate::wire::{self, Request};

const INFLATE_STEP: u64 = 1 << 20;
/// Below this, the work takes less time than handing it to another thread.
const INLINE_BYTES: usize = 16 << 10;
/// Plain protobuf is only checked, at more than a gigabyte a second.
const INLINE_PROTOBUF_BYTES: usize = 512 << 10;
/// Which cannot inflate to more than 2 MiB. Zstd has no such bound.
const INLINE_GZIP_BYTES: usize = 2 << 10;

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

pub struct Intake {
    limits: BodyLimits,
    growth: GrowthLimit,
    budget: SignalBudget,
}

impl Intake {
    pub fn new(budget: Budget, settings: &Settings) -> Self {
        let limits = BodyLimits::new(settings);
        Self {
            limits,
            growth: GrowthLimit::new(settings),
            budget: budget.for_signal(),
        }
    }

    /// Reads a whole body. It starts with `prefix_len` bytes that the limit does not count, from
    /// which `declared_len` may learn its length.
    pub async fn read(
        &self,
        body: Body,
        prefix_len: usize,
        declared_len: fn(&[u8]) -> Option<usize>,
    ) -> Result<(Bytes, Lease), Refusal> {
        let (memory, mut limits) = (self.budget.lease(), self.limits);
        limits.bytes += prefix_len;
        match limits
            .read(body, |len| memory.grow(len), declared_len)
            .await
        {
            Ok(bytes) => Ok((bytes, memory)),
            Err(BodyError::TooLarge) => Err(too_large(self.limits.bytes)),
            Err(BodyError::Overloaded) => Err(Overloaded.into()),
            Err(BodyError::Stalled) => Err(Refusal::Interrupted("the sender stalled".into())),
            Err(BodyError::Broken(why)) => Err(Refusal::Interrupted(why)),
        }
    }

    pub async fn decode<S: Signal>(
        &self,
        upload: Upload,
        pipeline: &Arc<Pipeline<S>>,
    ) -> Result<(Request, Lease), Refusal> {
        let (limit, growth) = (self.limits.bytes, self.growth);
        let is_small = match upload.compression {
            Compression::None if upload.format == Format::Protobuf => {
                upload.bytes.len() <= INLINE_PROTOBUF_BYTES
            }
            Compression::None => upload.bytes.len() <= INLINE_BYTES,
            Compression::Gzip => upload.bytes.len() <= INLINE_GZIP_BYTES,
            Compression::Zstd => false,
        };
        if is_small {
            return decode(upload, pipeline.signal(), limit, growth);
        }
        let pipeline = pipeline.clone();
        let work = move || decode(upload, pipeline.signal(), limit, growth);
        let decoded = tokio::task::spawn_blocking(work).await;
        decoded.map_err(|panic| Refusal::Store(anyhow::Error::from(panic).into()))?
    }
}

fn too_large(limit: usize) -> Refusal {
    Refusal::TooLarge(ByteSize::b(limit as u64))
}

/// Each step may make a new copy of the request. That counts against the budget, and the step's
/// input is freed.
fn decode<S: Signal>(
    upload: Upload,
    signal: &S,
    limit: usize,
    growth: GrowthLimit,
) -> Result<(Request, Lease), Refusal> {
    let (mut bytes, memory) = (upload.bytes, upload.memory);
    match upload.compression {
        _ if bytes.is_empty() => {}
        Compression::None => {}
        Compression::Gzip => bytes = inflate(MultiGzDecoder::new(&bytes[..]), limit, &memory)?,
        Compression::Zstd => {
            let decoder = zstd::Decoder::with_buffer(&bytes[..]).map_err(not_inflated)?;
            bytes = inflate(decoder, limit, &memory)?;
        }
    }
    if upload.format == Format::Json {
        bytes = wire::json_to_protobuf::<S::Protocol>(&bytes)?.into();
        memory.grow(bytes.len())?;
    } else {
        wire::recognise_protobuf::<S::Protocol>(&bytes)?;
    }
    let checked = Request::check_within::<S::Protocol, Refusal>(bytes, |repaired_len| {
        growth.admit(repaired_len)?;
        Ok(memory.grow(repaired_len)?)
    })?;
    let unscreened = checked.bytes.as_ptr();
    let request = signal.screen(checked)?;
    if request.bytes.as_ptr() != unscreened {
        memory.grow(request.bytes.len())?;
    }
    Ok((request, memory))
}

fn inflate(mut decoder: impl Read, limit: usize, memory: &Lease) -> Result<Bytes, Refusal> {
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
