//! Where the next page of a search begins.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use bytes::{Buf, BufMut};

use crate::signals::spans::ids::TraceId;

/// Keeps a cursor short enough for a URL.
pub const MAX_CARRIED: usize = 24;

#[derive(Clone)]
pub struct Cursor {
    /// The start and id of the last trace that was given.
    pub(super) last: (u64, TraceId),
    /// The rest have a matching span that starts before this, or are carried.
    pub(super) scan_before: u64,
    /// Traces that started long before the span that matched.
    pub(super) carried: Vec<TraceId>,
}

#[derive(Debug, thiserror::Error)]
#[error("this is not the nextCursor of a search")]
pub struct BadCursor;

impl fmt::Display for Cursor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = Vec::new();
        bytes.put_u64(self.last.0);
        bytes.put_u64(self.scan_before);
        for trace_id in std::iter::once(&self.last.1).chain(&self.carried) {
            bytes.extend(trace_id.0);
        }
        out.write_str(&BASE64_URL_SAFE_NO_PAD.encode(bytes))
    }
}

impl FromStr for Cursor {
    type Err = BadCursor;

    fn from_str(text: &str) -> Result<Self, BadCursor> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).map_err(|_| BadCursor)?;
        let (mut times, ids) = bytes.split_at_checked(16).ok_or(BadCursor)?;
        match ids.as_chunks() {
            ([last, carried @ ..], []) if carried.len() <= MAX_CARRIED => Ok(Self {
                last: (times.get_u64(), TraceId(*last)),
                scan_before: times.get_u64(),
                carried: carried.iter().copied().map(TraceId).collect(),
            }),
            _ => Err(BadCursor),
        }
    }
}
