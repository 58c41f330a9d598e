//! The types of fields that only vectors have.

use std::ops::Deref;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;

use crate::clickhouse::native::put_varint;
use crate::state::{Kind, Value, json};

const MAX_OWNER_BYTES: usize = 2048;

/// Finite numbers. In JSON they are an array, or base64 of little-endian floats, which is a quarter
/// of the size.
#[derive(Clone, Default, PartialEq)]
pub struct Embedding(pub(super) Vec<f32>);

impl Deref for Embedding {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.0
    }
}

fn floats(bytes: &[u8]) -> Option<Vec<f32>> {
    let (floats, []) = bytes.as_chunks() else {
        return None;
    };
    Some(floats.iter().copied().map(f32::from_le_bytes).collect())
}

impl Value for Embedding {
    const KIND: Kind = Kind::Floats;

    fn from_json(json: &Bytes) -> Result<Self, String> {
        let numbers = match json::string_bytes(json) {
            Some(text) => BASE64_STANDARD.decode(text).ok().and_then(|it| floats(&it)),
            None => serde_json::from_slice(json).ok(),
        };
        let finite = numbers.filter(|numbers| numbers.iter().all(|it| it.is_finite()));
        let expected = "must be finite 32-bit floats, as an array or in base64";
        finite.map(Self).ok_or_else(|| expected.to_owned())
    }

    fn to_json(&self) -> Option<Bytes> {
        Some(json::to_json(&self.0))
    }

    fn encode(&self, out: &mut Vec<u8>) {
        put_varint(out, self.len() as u64);
        for number in self.iter() {
            out.extend_from_slice(&number.to_le_bytes());
        }
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        let len = usize::try_from(prost::encoding::decode_varint(input).ok()?).ok()?;
        floats(input.split_off(..len.checked_mul(size_of::<f32>())?)?).map(Self)
    }

    fn weight(&self) -> usize {
        self.0.capacity() * size_of::<f32>()
    }
}

/// A resource's or a thread's id, as part of a key. Unlike an `Id` it may be empty, for none.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Owner(pub(super) String);

impl Owner {
    /// `None` unless `json` is text that could be an id.
    pub(super) fn of(json: &[u8]) -> Option<Self> {
        let text = json::string(json)?;
        (1..=MAX_OWNER_BYTES)
            .contains(&text.len())
            .then_some(Self(text))
    }
}

impl Value for Owner {
    const KIND: Kind = Kind::Text;

    fn from_json(json: &Bytes) -> Result<Self, String> {
        String::from_json(json).map(Self)
    }

    fn to_json(&self) -> Option<Bytes> {
        self.0.to_json()
    }

    fn encode(&self, out: &mut Vec<u8>) {
        self.0.encode(out);
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        String::decode(input).map(Self)
    }

    fn weight(&self) -> usize {
        self.0.len()
    }

    fn key_part(&self) -> String {
        self.0.clone()
    }
}
