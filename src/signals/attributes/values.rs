//! Attribute values as they are stored: text that SQL can read, and a type code beside it.
//!
//! The codes are `s` string, `i` integer, `d` double, `b` boolean, `x` bytes (as base64) and `n`
//! nothing. An array or a map is JSON text, and its code is its members' codes in `[]` or `{}`.

use std::str::Chars;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use opentelemetry_proto::tonic::common::v1::any_value::Value as Otlp;
use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, KeyValue, KeyValueList};
use serde_json::Value as Json;

use crate::wire::schema::{any_value, array, map};
use crate::wire::{Attribute, Fields, attribute, write_double, write_json_string};

const LONG_LIST: usize = 1024;

/// The attributes in field `number` of a message, each key once.
pub fn attributes_of(message: &[u8], number: u32) -> Vec<Attribute<'_>> {
    let mut attributes = Vec::new();
    for bytes in Fields(message).each(number) {
        gather(&mut attributes, attribute(bytes));
    }
    keep_last_of_each_key(&mut attributes);
    attributes
}

/// Appends to a list whose memory grows with its distinct keys, and not with their repeats.
#[inline]
pub fn gather<'a>(attributes: &mut Vec<Attribute<'a>>, attribute: Attribute<'a>) {
    if attributes.len() == attributes.capacity() && attributes.len() >= LONG_LIST {
        keep_last_of_each_key(attributes);
        // Double the room, so that deduplicating takes amortised linear time.
        attributes.reserve(attributes.len());
    }
    attributes.push(attribute);
}

/// A repeated key keeps its first position and its last value.
pub fn keep_last_of_each_key(attributes: &mut Vec<Attribute>) {
    if attributes.len() < 2 {
        return;
    }
    let mut places = foldhash::HashMap::default();
    let mut kept = 0;
    for at in 0..attributes.len() {
        let place = *places.entry(attributes[at].0).or_insert(kept);
        attributes[place] = attributes[at];
        kept += usize::from(place == kept);
    }
    attributes.truncate(kept);
}

/// A value's text, which is in `scratch` unless it is a string. Appends its code to `types`.
#[inline]
pub fn text<'a>(value: &'a [u8], scratch: &'a mut Vec<u8>, types: &mut Vec<u8>) -> &'a [u8] {
    if let Some(string) = as_string(value, types) {
        return string;
    }
    scratch.clear();
    write_text(value, scratch, types);
    scratch
}

/// If the value is a string, which is its own text, returns that and appends its code to `types`.
#[inline]
pub fn as_string<'a>(value: &'a [u8], types: &mut Vec<u8>) -> Option<&'a [u8]> {
    let (any_value::STRING, string) = Fields(value).next()? else {
        return None;
    };
    types.push(b's');
    Some(string.bytes())
}

/// Appends the text of a value that is not a string to `out`, and its code to `types`.
#[inline]
pub fn write_text(value: &[u8], out: &mut Vec<u8>, types: &mut Vec<u8>) {
    write(value, out, types, false);
}

fn write(value: &[u8], out: &mut Vec<u8>, types: &mut Vec<u8>, in_json: bool) {
    let quote: &[u8] = if in_json { b"\"" } else { b"" };
    let Some((member, value)) = Fields(value).next() else {
        out.extend_from_slice(if in_json { b"null" } else { b"" });
        return types.push(b'n');
    };
    let code = match member {
        any_value::INT => {
            out.extend_from_slice(itoa::Buffer::new().format(value.number() as i64).as_bytes());
            b'i'
        }
        any_value::DOUBLE => {
            write_double(out, f64::from_bits(value.number()), quote);
            b'd'
        }
        any_value::BOOL => {
            out.extend_from_slice(if value.number() == 0 {
                b"false"
            } else {
                b"true"
            });
            b'b'
        }
        any_value::BYTES => {
            out.extend_from_slice(quote);
            let start = out.len();
            out.resize(start + value.bytes().len().div_ceil(3) * 4, 0);
            // The buffer has exactly the needed size, so this cannot fail.
            BASE64_STANDARD
                .encode_slice(value.bytes(), &mut out[start..])
                .ok();
            out.extend_from_slice(quote);
            b'x'
        }
        any_value::ARRAY => {
            types.push(b'[');
            write_list(
                out,
                *b"[]",
                Fields(value.bytes()).each(array::VALUES),
                |out, item| {
                    write(item, out, types, true);
                },
            );
            b']'
        }
        any_value::MAP => {
            types.push(b'{');
            let members = attributes_of(value.bytes(), map::VALUES);
            write_list(out, *b"{}", members, |out, (key, value)| {
                write_json_string(out, key);
                out.push(b':');
                write(value, out, types, true);
            });
            b'}'
        }
        _ => {
            write_json_string(out, value.bytes());
            b's'
        }
    };
    types.push(code);
}

/// Writes `items` with commas between them, in `brackets`.
pub fn write_list<Item>(
    out: &mut Vec<u8>,
    brackets: [u8; 2],
    items: impl IntoIterator<Item = Item>,
    mut write_item: impl FnMut(&mut Vec<u8>, Item),
) {
    out.push(brackets[0]);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_item(out, item);
    }
    out.push(brackets[1]);
}

/// The attributes that were stored as `texts` and `types`. A text that its code does not fit, as in
/// a row that someone inserted by hand, stays a string.
pub fn read(texts: impl IntoIterator<Item = (String, String)>, types: &str) -> Vec<KeyValue> {
    let mut codes = types.chars();
    let mut attributes = Vec::new();
    for (key, text) in texts {
        let value = match codes.next() {
            Some('n') => Some(AnyValue::default()),
            Some(code @ ('[' | '{')) => {
                let json = serde_json::from_str(&text).ok();
                json.and_then(|json| from_json(json, code, &mut codes))
            }
            code => code.and_then(|code| scalar(&text, code)),
        };
        let value = value.unwrap_or_else(|| any(Otlp::StringValue(text)));
        attributes.push(key_value(key, value));
    }
    attributes
}

/// `None` for a string too, which the caller owns.
fn scalar(text: &str, code: char) -> Option<AnyValue> {
    Some(any(match code {
        'i' => Otlp::IntValue(text.parse().ok()?),
        'd' => Otlp::DoubleValue(text.parse().ok()?),
        'b' => Otlp::BoolValue(text.parse().ok()?),
        'x' => Otlp::BytesValue(BASE64_STANDARD.decode(text).ok()?),
        _ => return None,
    }))
}

fn from_json(json: Json, code: char, codes: &mut Chars) -> Option<AnyValue> {
    let value = match json {
        Json::Null => return Some(AnyValue::default()),
        Json::Bool(flag) => Otlp::BoolValue(flag),
        Json::Number(number) if code == 'i' => Otlp::IntValue(number.as_i64()?),
        Json::Number(number) => Otlp::DoubleValue(number.as_f64()?),
        Json::String(text) if code == 's' => Otlp::StringValue(text),
        Json::String(text) => return scalar(&text, code),
        Json::Array(items) => {
            let mut values = Vec::with_capacity(items.len());
            for item in items {
                values.push(from_json(item, codes.next()?, codes)?);
            }
            codes.next();
            Otlp::ArrayValue(ArrayValue { values })
        }
        Json::Object(members) => {
            let mut values = Vec::with_capacity(members.len());
            for (key, member) in members {
                values.push(key_value(key, from_json(member, codes.next()?, codes)?));
            }
            codes.next();
            Otlp::KvlistValue(KeyValueList { values })
        }
    };
    Some(any(value))
}

fn any(value: Otlp) -> AnyValue {
    AnyValue { value: Some(value) }
}

fn key_value(key: String, value: AnyValue) -> KeyValue {
    KeyValue {
        key,
        value: Some(value),
        ..KeyValue::default()
    }
}
