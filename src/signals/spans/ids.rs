//! The ids of traces and spans. A trace's id is read in the forms in which people paste it.

use std::fmt;
use std::str::FromStr;

use crate::clickhouse::{Bind, Sql};

pub type SpanId = [u8; 8];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct TraceId(pub [u8; 16]);

#[derive(Debug, thiserror::Error)]
#[error("a trace id is 32 hex digits, not all zero")]
pub struct BadTraceId;

/// Also reads a 64-bit id, a UUID, and a whole `traceparent` header.
impl FromStr for TraceId {
    type Err = BadTraceId;

    fn from_str(text: &str) -> Result<Self, BadTraceId> {
        let parts: Vec<&str> = text.trim().split('-').collect();
        let lengths: Vec<usize> = parts.iter().map(|part| part.len()).collect();
        let digits = match lengths[..] {
            [32] | [8, 4, 4, 4, 12] => parts.concat(),
            [16] => format!("{:0>32}", parts[0]),
            [2, 32, 16, 2] => parts[1].to_owned(),
            _ => return Err(BadTraceId),
        };
        let id = hex::decode_to_array(digits)
            .ok()
            .filter(|id| *id != [0; 16]);
        id.map(Self).ok_or(BadTraceId)
    }
}

impl fmt::Display for TraceId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(hex::Buffer::<16>::new().format(&self.0))
    }
}

impl Bind for TraceId {
    fn to_sql(&self) -> Sql {
        self.to_string().to_sql()
    }
}

impl serde::Serialize for TraceId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for TraceId {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(serde::de::Error::custom)
    }
}
