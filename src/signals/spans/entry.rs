//! The kinds of entry that the spans' journal has beside OTLP. This is stored data: add kinds, and
//! never change one.

use anyhow::{Context, bail};
use bytes::Bytes;

use super::ids::TraceId;
use crate::ingest::Entry;

const DELETE: u8 = 2;
pub const MASTRA_SPANS: u8 = 3;

/// The body of an [`Entry`].
pub enum SpanEntry {
    /// A checked request.
    Spans(Bytes),
    /// The same, but these copies outrank those.
    MastraSpans(Bytes),
    Delete(TraceId),
}

impl SpanEntry {
    pub fn received_at(self, received_micros: u64) -> Entry {
        let (kind, body) = match self {
            Self::Spans(otlp) => (Entry::OTLP, otlp),
            Self::MastraSpans(otlp) => (MASTRA_SPANS, otlp),
            Self::Delete(trace_id) => (DELETE, trace_id.0.to_vec().into()),
        };
        Entry {
            kind,
            received_micros,
            body,
        }
    }

    pub fn read(Entry { kind, body, .. }: Entry) -> anyhow::Result<Self> {
        Ok(match kind {
            Entry::OTLP => Self::Spans(body),
            MASTRA_SPANS => Self::MastraSpans(body),
            DELETE => Self::Delete(TraceId(body[..].try_into().context("it is no trace id")?)),
            _ => bail!("its kind, {kind}, is unknown to this version of spanhouse"),
        })
    }
}
