//! What identifies a log record, and orders it among the others.

use std::fmt;
use std::str::FromStr;

use bytes::{Buf, BufMut};

use crate::signals::spans::MAX_START_NANOS;

/// Sorts as the table does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogKey {
    /// In Unix nanoseconds: the record's time, or else its observed time.
    pub time: u64,
    pub(super) request_hash: u64,
    /// Among all the records of its request, from 0.
    pub place: u32,
}

impl LogKey {
    /// The `place` of a record that came with an id. Its `request_hash` is then the id's hash.
    pub const IDENTIFIED: u32 = u32::MAX;
}

#[derive(Debug, thiserror::Error)]
#[error("this is not the nextCursor of a search for logs")]
pub struct BadKey;

impl fmt::Display for LogKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = Vec::new();
        bytes.put_u64(self.time);
        bytes.put_u64(self.request_hash);
        bytes.put_u32(self.place);
        out.write_str(&hex::encode(bytes))
    }
}

impl FromStr for LogKey {
    type Err = BadKey;

    fn from_str(text: &str) -> Result<Self, BadKey> {
        let bytes: [u8; 20] = hex::decode_to_array(text).map_err(|_| BadKey)?;
        let mut bytes = &bytes[..];
        let key = Self {
            time: bytes.get_u64(),
            request_hash: bytes.get_u64(),
            place: bytes.get_u32(),
        };
        (key.time <= MAX_START_NANOS).then_some(key).ok_or(BadKey)
    }
}
