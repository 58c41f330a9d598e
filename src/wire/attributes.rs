//! Fast paths for attributes, which are most of a request's fields.

use super::fields::{DELIMITED, FIXED64, Fields, VARINT};
use super::schema::{any_value, key_value};

const fn tag(number: u32, wire_type: u32) -> u8 {
    (number << 3 | wire_type) as u8
}

const KEY: u8 = tag(key_value::KEY, DELIMITED);
const VALUE: u8 = tag(key_value::VALUE, DELIMITED);
const STRING: u8 = tag(any_value::STRING, DELIMITED);
const BOOL: u8 = tag(any_value::BOOL, VARINT);
const INT: u8 = tag(any_value::INT, VARINT);
const DOUBLE: u8 = tag(any_value::DOUBLE, FIXED64);

/// A key, and the protobuf of its `AnyValue`.
pub type Attribute<'a> = (&'a [u8], &'a [u8]);

/// Reads a checked `KeyValue`.
#[inline]
pub fn attribute(bytes: &[u8]) -> Attribute<'_> {
    short_attribute(bytes).unwrap_or_else(|| {
        let fields = Fields(bytes);
        (
            fields.clone().get(key_value::KEY),
            fields.get(key_value::VALUE),
        )
    })
}

/// The form that encoders give a key and a value of less than 128 bytes each.
#[inline(always)]
fn short_attribute(bytes: &[u8]) -> Option<Attribute<'_>> {
    let [KEY, key_len @ 0..0x80, rest @ ..] = bytes else {
        return None;
    };
    match rest.split_at_checked(usize::from(*key_len))? {
        (key, [VALUE, len @ 0..0x80, value @ ..]) if value.len() == usize::from(*len) => {
            Some((key, value))
        }
        _ => None,
    }
}

/// Whether a `KeyValue` is a short ASCII key with a short ASCII text or a number, and so is sound.
#[inline(always)]
pub(super) fn is_plain(bytes: &[u8]) -> bool {
    let Some((key, value)) = short_attribute(bytes) else {
        return false;
    };
    match value {
        // The tags and the short lengths between the two are ASCII too.
        [STRING, len, text @ ..] => text.len() == usize::from(*len) && bytes.is_ascii(),
        [BOOL | INT, more @ .., 0..0x80] => {
            more.len() < 9 && more.iter().all(|byte| *byte >= 0x80) && key.is_ascii()
        }
        [DOUBLE, number @ ..] => number.len() == 8 && key.is_ascii(),
        _ => false,
    }
}
