//! Where the next page of a search begins.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use bytes::{Buf, BufMut};

use crate::signals::spans::ids::TraceId;

/// Keeps a cursor short enough for a URL.
pub const MAX_CARRIED: usize = 24;

/// The greatest comes first. The numbers are part of cursors.
#[derive(Clone, Copy, PartialEq)]
pub enum TraceOrder {
    Start = 0,
    /// Of the longest matching span, or of the trace if every span matches.
    Duration = 1,
    Tokens = 2,
    Cost = 3,
}

#[derive(Clone)]
pub struct Cursor {
    pub order: TraceOrder,
    /// The start or other rank, and the id, of the last trace that was given.
    pub(super) last: (u64, TraceId),
    /// The rest have a matching span that starts before this, or are carried.
    pub(super) scan_before: u64,
    /// Traces that started long before the span that matched.
    pub(super) carried: Vec<TraceId>,
}

#[derive(Debug, thiserror::Error)]
#[error("this is not the nextCursor of a search")]
pub struct BadCursor;

impl Cursor {
    pub(super) fn ranked(order: TraceOrder, last: (u64, TraceId)) -> Self {
        Self {
            order,
            last,
            scan_before: 0,
            carried: Vec::new(),
        }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = Vec::new();
        bytes.put_u64(self.last.0);
        bytes.put_u64(self.scan_before);
        for trace_id in std::iter::once(&self.last.1).chain(&self.carried) {
            bytes.extend(trace_id.0);
        }
        bytes.extend((self.order != TraceOrder::Start).then_some(self.order as u8));
        out.write_str(&BASE64_URL_SAFE_NO_PAD.encode(bytes))
    }
}

impl FromStr for Cursor {
    type Err = BadCursor;

    fn from_str(text: &str) -> Result<Self, BadCursor> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).map_err(|_| BadCursor)?;
        let (mut times, ids) = bytes.split_at_checked(16).ok_or(BadCursor)?;
        let (ids, order) = ids.as_chunks();
        let order = match order {
            [] => TraceOrder::Start,
            [1] => TraceOrder::Duration,
            [2] => TraceOrder::Tokens,
            [3] => TraceOrder::Cost,
            _ => return Err(BadCursor),
        };
        match ids {
            [last, carried @ ..] if carried.len() <= MAX_CARRIED => Ok(Self {
                order,
                last: (times.get_u64(), TraceId(*last)),
                scan_before: times.get_u64(),
                carried: carried.iter().copied().map(TraceId).collect(),
            }),
            _ => Err(BadCursor),
        }
    }
}
