//! A span's place in the order in which a trace is given, which is also the cursor of its parts.

use std::cmp::{Ordering, Reverse};
use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::block::MAX_START_NANOS;
use super::ids::SpanId;
use super::restore::Columns;

/// By start, and then the longest first, which puts a parent before a child that starts with it.
#[derive(Clone, Copy, PartialEq, Eq, clickhouse::Row, serde::Deserialize)]
pub struct Position {
    pub(super) start_time: i64,
    pub(super) duration_ns: u64,
    pub(super) span_id: SpanId,
}

impl Columns for Position {}

impl Position {
    /// As stored, which differs from the span's own only for a start after the year 2106.
    pub fn start_nanos(self) -> u64 {
        self.start_time.cast_unsigned()
    }
}

impl Ord for Position {
    fn cmp(&self, other: &Self) -> Ordering {
        let key = |it: &Self| (it.start_time, Reverse(it.duration_ns), it.span_id);
        key(self).cmp(&key(other))
    }
}

impl PartialOrd for Position {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("this is not the nextCursor of a part of a trace")]
pub struct BadPosition;

impl fmt::Display for Position {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (start, duration) = (self.start_time, self.duration_ns);
        let fields = [start.to_be_bytes(), duration.to_be_bytes(), self.span_id];
        out.write_str(&BASE64_URL_SAFE_NO_PAD.encode(fields.as_flattened()))
    }
}

impl FromStr for Position {
    type Err = BadPosition;

    fn from_str(text: &str) -> Result<Self, BadPosition> {
        let bytes = BASE64_URL_SAFE_NO_PAD
            .decode(text)
            .map_err(|_| BadPosition)?;
        match bytes.as_chunks() {
            (&[start, duration, span_id], []) if u64::from_be_bytes(start) <= MAX_START_NANOS => {
                Ok(Self {
                    start_time: i64::from_be_bytes(start),
                    duration_ns: u64::from_be_bytes(duration),
                    span_id,
                })
            }
            _ => Err(BadPosition),
        }
    }
}
