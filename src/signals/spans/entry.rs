//! What a record of the spans' journal holds. This is stored data: add kinds, never change one.

use bytes::{Buf, BufMut, Bytes};

use super::TraceId;

const SPANS: u8 = 1;
const DELETE: u8 = 2;
const MASTRA_SPANS: u8 = 3;

pub enum Entry {
    Spans {
        received_micros: u64,
        /// The bytes of a checked request.
        otlp: Bytes,
    },
    /// Like `Spans`, but these copies outrank those.
    MastraSpans { received_micros: u64, otlp: Bytes },
    Delete {
        received_micros: u64,
        trace_id: TraceId,
    },
}

impl Entry {
    pub fn into_parts(self) -> Vec<Bytes> {
        let (kind, received_micros, body) = match self {
            Self::Spans {
                received_micros,
                otlp,
            } => (SPANS, received_micros, otlp),
            Self::MastraSpans {
                received_micros,
                otlp,
            } => (MASTRA_SPANS, received_micros, otlp),
            Self::Delete {
                received_micros,
                trace_id,
            } => (DELETE, received_micros, trace_id.0.to_vec().into()),
        };
        let mut header = vec![kind];
        header.put_u64_le(received_micros);
        vec![header.into(), body]
    }

    pub fn read(mut payload: Bytes) -> Option<Self> {
        let kind = payload.try_get_u8().ok()?;
        let received_micros = payload.try_get_u64_le().ok()?;
        match kind {
            SPANS => Some(Self::Spans {
                received_micros,
                otlp: payload,
            }),
            MASTRA_SPANS => Some(Self::MastraSpans {
                received_micros,
                otlp: payload,
            }),
            DELETE => Some(Self::Delete {
                received_micros,
                trace_id: TraceId(payload[..].try_into().ok()?),
            }),
            _ => None,
        }
    }
}
