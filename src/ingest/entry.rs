//! The payload of a record in a signal's journal. This is stored data: never change its layout.

use bytes::{Buf, BufMut, Bytes};

#[derive(Clone)]
pub struct Entry {
    /// What the body is. A signal may add kinds of its own to [`Self::OTLP`].
    pub kind: u8,
    pub received_micros: u64,
    pub body: Bytes,
}

impl Entry {
    /// The body is a checked export request.
    pub const OTLP: u8 = 1;

    pub fn otlp(received_micros: u64, request: Bytes) -> Self {
        Self {
            kind: Self::OTLP,
            received_micros,
            body: request,
        }
    }

    pub fn into_parts(self) -> Vec<Bytes> {
        let mut header = vec![self.kind];
        header.put_u64_le(self.received_micros);
        vec![header.into(), self.body]
    }

    pub fn read(mut payload: Bytes) -> Option<Self> {
        Some(Self {
            kind: payload.try_get_u8().ok()?,
            received_micros: payload.try_get_u64_le().ok()?,
            body: payload,
        })
    }
}
