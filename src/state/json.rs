//! JSON that is parsed only one level at a time, so that the rest stays as it was sent: key order,
//! number spelling and lone surrogates, which no Rust `String` can hold.

use std::fmt;

use bytes::Bytes;
use indexmap::IndexMap;
use serde::de::{Deserializer as _, MapAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::error::{Error, Result};

pub const NULL: Bytes = Bytes::from_static(b"null");
/// The characters of a [`term`].
pub const TERM_LEN: usize = 24;
/// Deeper values are compared as raw text, which bounds the recursion.
const MAX_COMPARED_DEPTH: usize = 32;

/// An object's members in order. As in JavaScript, a repeated key keeps its first position and its
/// last value.
#[derive(Clone, Default)]
pub struct Object(IndexMap<Vec<u8>, Member>);

#[derive(Clone)]
struct Member {
    spelled_key: Bytes,
    value: Bytes,
}

impl Object {
    /// `field` names `json` in the error.
    pub fn parse(field: &str, json: &Bytes) -> Result<Self> {
        let mut reader = Deserializer::from_slice(json);
        let object = reader.deserialize_map(Members(json));
        let object = object.and_then(|object| reader.end().map(|()| object));
        object.map_err(|error| match error.is_data() {
            true => Error::invalid(field, "must be a JSON object"),
            false => Error::invalid(field, format!("is not valid JSON: {error}")),
        })
    }

    /// The members of `json` if it is an object, and otherwise none.
    pub fn or_empty(json: Option<&Bytes>) -> Self {
        let object = json.and_then(|json| Self::parse("", json).ok());
        object.unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key.as_bytes())
    }

    /// The value, unless it is absent or `null`.
    pub fn get(&self, key: &str) -> Option<&Bytes> {
        let member = self.0.get(key.as_bytes());
        member
            .map(|member| &member.value)
            .filter(|json| **json != NULL)
    }

    /// Removes a member, and returns its value unless that is `null`.
    pub fn take(&mut self, key: &str) -> Option<Bytes> {
        let member = self.0.shift_remove(key.as_bytes());
        member
            .map(|member| member.value)
            .filter(|json| *json != NULL)
    }

    pub fn take_object(&mut self, key: &str) -> Result<Option<Self>> {
        self.take(key)
            .map(|json| Self::parse(key, &json))
            .transpose()
    }

    /// The objects of a required array.
    pub fn take_objects(&mut self, key: &str) -> Result<Vec<Self>> {
        let list = self.take(key).and_then(|json| elements(&json));
        let list = list.ok_or_else(|| Error::invalid(key, "must be an array"))?;
        let parse = |(index, json)| Self::parse(&format!("{key}[{index}]"), json);
        list.iter().enumerate().map(parse).collect()
    }

    /// One string or an array of them, as bytes that [`Self::remove_all`] can match exactly.
    pub fn take_strings(&mut self, key: &str) -> Result<Option<Vec<Vec<u8>>>> {
        let Some(json) = self.take(key) else {
            return Ok(None);
        };
        let list = elements(&json).unwrap_or_else(|| vec![json]);
        let strings: Option<_> = list.iter().map(|json| string_bytes(json)).collect();
        let bad = || Error::invalid(key, "must be a string or an array of strings");
        strings.ok_or_else(bad).map(Some)
    }

    pub fn remove_all(&mut self, keys: &[Vec<u8>]) {
        let keys: foldhash::HashSet<_> = keys.iter().collect();
        self.0.retain(|key, _| !keys.contains(key));
    }

    pub fn set(&mut self, key: &str, value: Bytes) {
        let spelled_key = to_json(key);
        self.0.insert(key.into(), Member { spelled_key, value });
    }

    pub fn with(mut self, key: &str, value: Bytes) -> Self {
        self.set(key, value);
        self
    }

    /// Sets every member of `other`, one level deep.
    pub fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Those of the members `keys` that are not `null`.
    pub fn only(&self, keys: &[&str]) -> Self {
        let mut object = Self::default();
        for key in keys {
            if let Some(value) = self.get(key) {
                object.set(key, value.clone());
            }
        }
        object
    }

    pub fn members(&self) -> impl Iterator<Item = (&[u8], &Bytes)> {
        self.0.iter().map(|(key, member)| (&key[..], &member.value))
    }

    /// Removes a member that must be there.
    pub fn take_required(&mut self, key: &str) -> Result<Bytes> {
        self.take(key)
            .ok_or_else(|| Error::invalid(key, "is required"))
    }

    /// For a request that takes no further fields.
    pub fn refuse_rest(&self) -> Result<()> {
        match self.0.keys().next() {
            Some(key) => Err(Error::invalid(lossy(key), "is not a field of this request")),
            None => Ok(()),
        }
    }

    pub fn to_json(&self) -> Bytes {
        let len = |member: &Member| member.spelled_key.len() + member.value.len() + 2;
        let mut out = Vec::with_capacity(2 + self.0.values().map(len).sum::<usize>());
        out.push(b'{');
        for member in self.0.values() {
            separate(&mut out);
            out.extend_from_slice(&member.spelled_key);
            out.push(b':');
            out.extend_from_slice(&member.value);
        }
        out.push(b'}');
        out.into()
    }

    /// One [`term`] for each member.
    pub fn terms(&self) -> Vec<String> {
        self.members()
            .map(|(key, value)| term(key, value))
            .collect()
    }
}

struct Members<'a>(&'a Bytes);

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Object;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Object, A::Error> {
        let mut object = Object::default();
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            let member = Member {
                spelled_key: self.0.slice_ref(key.get().as_bytes()),
                value: self.0.slice_ref(value.get().as_bytes()),
            };
            let key = string_bytes(&member.spelled_key).unwrap_or_default();
            object.0.insert(key, member);
        }
        Ok(object)
    }
}

struct StringBytes;

impl Visitor<'_> for StringBytes {
    type Value = Vec<u8>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
        Ok(bytes.to_vec())
    }
}

/// The contents of a JSON string, in which a lone surrogate takes three bytes that are not UTF-8.
pub fn string_bytes(json: &[u8]) -> Option<Vec<u8>> {
    Deserializer::from_slice(json)
        .deserialize_bytes(StringBytes)
        .ok()
}

/// The contents of a JSON string, with U+FFFD for each lone surrogate.
pub fn string(json: &[u8]) -> Option<String> {
    string_bytes(json).map(|bytes| lossy(&bytes))
}

fn lossy(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        if chunk.invalid() == [0xed] {
            text.push(char::REPLACEMENT_CHARACTER);
        }
    }
    text
}

pub fn elements(json: &Bytes) -> Option<Vec<Bytes>> {
    let list: Vec<&RawValue> = serde_json::from_slice(json).ok()?;
    let slice = |element: &RawValue| json.slice_ref(element.get().as_bytes());
    Some(list.into_iter().map(slice).collect())
}

pub fn array(elements: impl IntoIterator<Item = Bytes>) -> Bytes {
    let mut out = vec![b'['];
    for element in elements {
        separate(&mut out);
        out.extend_from_slice(&element);
    }
    out.push(b']');
    out.into()
}

/// Adds the comma that is due in a list or object which starts at `out[0]`.
pub fn separate(out: &mut Vec<u8>) {
    if out.len() > 1 {
        out.push(b',');
    }
}

pub fn to_json(value: impl serde::Serialize) -> Bytes {
    serde_json::to_vec(&value).map_or(NULL, Bytes::from)
}

/// A short hash of a key and a value, which is the same however the value is spelled. Filters match
/// stored terms, since ClickHouse cannot parse every JSON text that we keep.
pub fn term(key: &[u8], json: &Bytes) -> String {
    let mut hash = Sha256::new();
    hash_part(&mut hash, b'k', key);
    hash_value(&mut hash, json, 0);
    hex::encode(&hash.finalize()[..TERM_LEN / 2])
}

/// The [`term`] of a payload, in which absent and `null` are the same.
pub fn value_term(json: Option<&Bytes>) -> String {
    term(b"", json.unwrap_or(&NULL))
}

/// One [`term`] for each element, if `json` is an array.
pub fn element_terms(json: Option<&Bytes>) -> Vec<String> {
    let list = json.and_then(elements).unwrap_or_default();
    list.iter().map(|element| term(b"", element)).collect()
}

/// The terms that a JSON array has if it holds these strings.
pub fn string_terms(texts: &[String]) -> Vec<String> {
    element_terms(Some(&to_json(texts)))
}

fn hash_part(hash: &mut Sha256, tag: u8, bytes: &[u8]) {
    hash.update([tag]);
    hash.update((bytes.len() as u64).to_le_bytes());
    hash.update(bytes);
}

fn hash_value(hash: &mut Sha256, json: &Bytes, depth: usize) {
    match json.first() {
        Some(b'"') => hash_part(hash, b's', &string_bytes(json).unwrap_or_default()),
        Some(b'{') if depth < MAX_COMPARED_DEPTH => {
            let mut object = Object::or_empty(Some(json));
            object.0.sort_keys();
            hash.update(b"{");
            for (key, value) in object.members() {
                hash_part(hash, b'k', key);
                hash_value(hash, value, depth + 1);
            }
            hash.update(b"}");
        }
        Some(b'[') if depth < MAX_COMPARED_DEPTH => {
            hash.update(b"[");
            for element in elements(json).unwrap_or_default() {
                hash_value(hash, &element, depth + 1);
            }
            hash.update(b"]");
        }
        _ => hash_part(hash, b'v', &plain_scalar(json)),
    }
}

/// Spells `1`, `1.0` and `1e0` alike, without rounding a long integer.
fn plain_scalar(json: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(json);
    let plain = match (text.parse::<i128>(), text.parse::<f64>()) {
        (Ok(integer), _) => integer.to_string(),
        (_, Ok(number)) if number.is_finite() => (number + 0.0).to_string(),
        _ => text.into_owned(),
    };
    plain.into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(text: &'static str) -> Object {
        Object::parse("body", &Bytes::from(text)).unwrap()
    }

    #[test]
    fn a_merge_leaves_other_members_as_they_were_spelled() {
        let mut merged = object(r#"{"z": 1.50, "\ud83d": ["\udc00"], "\u0061": 1}"#);
        merged.merge(object(
            r#"{"n":123456789012345678901234567890,"a":{"b": 2}}"#,
        ));
        let expected =
            r#"{"z":1.50,"\ud83d":["\udc00"],"a":{"b": 2},"n":123456789012345678901234567890}"#;
        assert_eq!(merged.to_json(), expected);
    }

    #[test]
    fn a_lone_surrogate_becomes_one_replacement_character() {
        assert_eq!(
            string(br#""a\ud83db\udc00""#).unwrap(),
            "a\u{fffd}b\u{fffd}"
        );
    }

    #[test]
    fn terms_compare_values_and_types_but_not_spelling() {
        let of = |text: &'static str| term(b"k", &Bytes::from(text));
        assert_eq!(
            of(r#"{"a":1,"b":["\u0061"]}"#),
            of(r#"{"b": ["a"], "a": 1.0}"#)
        );
        assert_eq!(of("-0.0"), of("0"));
        assert_ne!(of("1"), of(r#""1""#));
        assert_ne!(of("[1,2]"), of("[2,1]"));
        assert_ne!(of("9007199254740993"), of("9007199254740992"));
        assert_ne!(of(r#""\ud83d""#), of(r#""\ud83e""#));
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        let deep = Bytes::from("[".repeat(50_000) + &"]".repeat(50_000));
        assert_eq!(term(b"", &deep).len(), 24);
    }
}
