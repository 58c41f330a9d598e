//! The types that a field can have, each with its form in JSON and in ClickHouse's RowBinary.

use std::fmt;
use std::ops::Deref;

use bytes::{Buf, BufMut, Bytes};

use crate::clickhouse::native::put_string;
use crate::state::json::{self, NULL, Object};
use crate::state::time::Time;

const MAX_ID_BYTES: usize = 2048;
/// JavaScript counts exactly up to here.
const COUNT_LIMIT: u64 = 1 << 53;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Choice(&'static [&'static str]),
    Json,
    Object,
    Array,
    Time,
    Count,
    Number,
    Flag,
    Floats,
    Extra,
}

impl Kind {
    pub const fn is_payload(self) -> bool {
        matches!(self, Self::Json | Self::Object | Self::Array)
    }
}

pub trait Value: Clone + Default + PartialEq + Send + Sync + 'static {
    const KIND: Kind;
    const REQUIRED: bool = true;

    /// The error says what was expected. It copies what it keeps, so that a cached record does
    /// not hold on to a whole request.
    fn from_json(json: &Bytes) -> Result<Self, String>;
    /// `None` leaves the member out.
    fn to_json(&self) -> Option<Bytes>;
    fn encode(&self, out: &mut Vec<u8>);
    fn decode(input: &mut &[u8]) -> Option<Self>;

    /// The bytes that it has on the heap.
    fn weight(&self) -> usize {
        0
    }

    /// As ClickHouse's `toString` gives it. Only ids and counts can be part of a key.
    fn key_part(&self) -> String {
        String::new()
    }

    /// Why it cannot be stored.
    fn fault(&self, _required: bool) -> Option<String> {
        None
    }
}

/// A field of any type, for code that walks over all fields of a record.
pub trait AnyValue {
    /// Returns whether that changed it.
    fn set_json(&mut self, json: &Bytes) -> Result<bool, String>;
    fn json(&self) -> Option<Bytes>;
    fn write(&self, out: &mut Vec<u8>);
    fn read(&mut self, input: &mut &[u8]) -> Option<()>;
    fn heap_bytes(&self) -> usize;
    fn as_key_part(&self) -> String;
    fn check(&self) -> Option<String>;
}

impl<T: Value> AnyValue for T {
    fn set_json(&mut self, json: &Bytes) -> Result<bool, String> {
        let old = std::mem::replace(self, T::from_json(json)?);
        Ok(old != *self)
    }

    fn json(&self) -> Option<Bytes> {
        self.to_json()
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.encode(out);
    }

    fn read(&mut self, input: &mut &[u8]) -> Option<()> {
        T::decode(input).map(|value| *self = value)
    }

    fn heap_bytes(&self) -> usize {
        self.weight()
    }

    fn as_key_part(&self) -> String {
        self.key_part()
    }

    fn check(&self) -> Option<String> {
        self.fault(T::REQUIRED)
    }
}

pub fn take_string<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = prost::encoding::decode_varint(input).ok()?;
    input.split_off(..usize::try_from(len).ok()?)
}

fn parse_scalar<T: std::str::FromStr>(json: &[u8]) -> Option<T> {
    str::from_utf8(json).ok()?.parse().ok()
}

/// An optional payload keeps an explicit `null`, and is left out if it was never sent. Any other
/// empty field shows as `null`.
impl<T: Value> Value for Option<T> {
    const KIND: Kind = T::KIND;
    const REQUIRED: bool = false;

    fn from_json(json: &Bytes) -> Result<Self, String> {
        match *json == NULL && !T::KIND.is_payload() {
            true => Ok(None),
            false => T::from_json(json).map(Some),
        }
    }

    fn to_json(&self) -> Option<Bytes> {
        match self {
            Some(value) => value.to_json(),
            None => (!T::KIND.is_payload()).then_some(NULL),
        }
    }

    fn encode(&self, out: &mut Vec<u8>) {
        out.push(u8::from(self.is_none()));
        self.iter().for_each(|value| value.encode(out));
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        match input.try_get_u8().ok()? {
            1 => Some(None),
            _ => T::decode(input).map(Some),
        }
    }

    fn weight(&self) -> usize {
        self.as_ref().map_or(0, T::weight)
    }

    fn fault(&self, required: bool) -> Option<String> {
        self.as_ref()?.fault(required)
    }
}

impl Value for String {
    const KIND: Kind = Kind::Text;

    fn from_json(json: &Bytes) -> Result<Self, String> {
        json::string(json).ok_or_else(|| "must be a string".to_owned())
    }

    fn to_json(&self) -> Option<Bytes> {
        Some(json::to_json(self))
    }

    fn encode(&self, out: &mut Vec<u8>) {
        put_string(out, self.as_bytes());
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        Some(Self::from_utf8_lossy(take_string(input)?).into_owned())
    }

    fn weight(&self) -> usize {
        self.len()
    }
}

/// A string of bounded length that is matched exactly.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Id(String);

impl Id {
    pub fn random() -> Self {
        Self(uuid::Uuid::new_v4().to_string())
    }
}

impl From<&str> for Id {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl Deref for Id {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Id {
    fn as_ref(&self) -> &str {
        self
    }
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self)
    }
}

impl Value for Id {
    const KIND: Kind = Kind::Text;

    fn from_json(json: &Bytes) -> Result<Self, String> {
        let expected = |_| "must be a string without lone surrogates".to_owned();
        serde_json::from_slice(json).map(Self).map_err(expected)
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
        self.len()
    }

    fn key_part(&self) -> String {
        self.0.clone()
    }

    fn fault(&self, required: bool) -> Option<String> {
        match self.len() {
            0 if required => Some("must not be empty".to_owned()),
            0..=MAX_ID_BYTES => None,
            _ => Some(format!("must be at most {MAX_ID_BYTES} bytes long")),
        }
    }
}

/// JSON text that Mastra owns, kept as it was sent. `FIRST` is the byte that it must start with,
/// or zero for any JSON.
#[derive(Clone, Default, PartialEq)]
pub struct Raw<const FIRST: u8>(pub Bytes);

pub type Json = Raw<0>;
pub type JsonObject = Raw<b'{'>;
pub type JsonArray = Raw<b'['>;

impl<const FIRST: u8> Raw<FIRST> {
    pub const NULL: Self = Self(NULL);
}

impl<const FIRST: u8> Deref for Raw<FIRST> {
    type Target = Bytes;

    fn deref(&self) -> &Bytes {
        &self.0
    }
}

/// The members of a payload if it is an object, and otherwise none.
pub fn members<const FIRST: u8>(payload: &Option<Raw<FIRST>>) -> Object {
    Object::or_empty(payload.as_deref())
}

impl From<Object> for JsonObject {
    fn from(object: Object) -> Self {
        Self(object.to_json())
    }
}

impl<const FIRST: u8> Value for Raw<FIRST> {
    const KIND: Kind = match FIRST {
        b'{' => Kind::Object,
        b'[' => Kind::Array,
        _ => Kind::Json,
    };

    fn from_json(json: &Bytes) -> Result<Self, String> {
        let fits = *json == NULL || json.first() == Some(&FIRST);
        match Self::KIND {
            Kind::Object if !fits => Err("must be a JSON object".to_owned()),
            Kind::Array if !fits => Err("must be an array".to_owned()),
            _ => Ok(Self(Bytes::copy_from_slice(json))),
        }
    }

    fn to_json(&self) -> Option<Bytes> {
        Some(self.0.clone())
    }

    fn encode(&self, out: &mut Vec<u8>) {
        put_string(out, self);
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        Some(Self(Bytes::copy_from_slice(take_string(input)?)))
    }

    fn weight(&self) -> usize {
        self.len()
    }
}

/// The members that a caller sent and the record does not declare, so that none is lost.
/// A record without such a field refuses them.
#[derive(Clone, Default, PartialEq)]
pub struct Extra(Option<JsonObject>);

impl Value for Extra {
    const KIND: Kind = Kind::Extra;
    const REQUIRED: bool = false;

    fn from_json(json: &Bytes) -> Result<Self, String> {
        Value::from_json(json).map(Self)
    }

    fn to_json(&self) -> Option<Bytes> {
        self.0.to_json()
    }

    fn encode(&self, out: &mut Vec<u8>) {
        self.0.encode(out);
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        Value::decode(input).map(Self)
    }

    fn weight(&self) -> usize {
        self.0.weight()
    }
}

impl Value for Time {
    const KIND: Kind = Kind::Time;

    fn from_json(json: &Bytes) -> Result<Self, String> {
        let text = json::string(json).unwrap_or_else(|| String::from_utf8_lossy(json).into_owned());
        Self::parse(&text).ok_or_else(|| Self::EXPECTED.to_owned())
    }

    fn to_json(&self) -> Option<Bytes> {
        Some(json::to_json(self))
    }

    fn encode(&self, out: &mut Vec<u8>) {
        out.put_i64_le(self.0);
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        input.try_get_i64_le().ok().map(Self)
    }
}

pub fn parse_count(text: &[u8]) -> Result<u64, String> {
    let count = parse_scalar::<i64>(text).and_then(|count| u64::try_from(count).ok());
    let count = count.filter(|count| *count < COUNT_LIMIT);
    count.ok_or_else(|| "must be a whole number from 0".to_owned())
}

impl Value for u64 {
    const KIND: Kind = Kind::Count;

    fn from_json(json: &Bytes) -> Result<Self, String> {
        parse_count(json)
    }

    fn to_json(&self) -> Option<Bytes> {
        Some(json::to_json(self))
    }

    fn encode(&self, out: &mut Vec<u8>) {
        out.put_u64_le(*self);
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        input.try_get_u64_le().ok()
    }

    fn key_part(&self) -> String {
        self.to_string()
    }
}

impl Value for f64 {
    const KIND: Kind = Kind::Number;

    fn from_json(json: &Bytes) -> Result<Self, String> {
        let number = parse_scalar(json).filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| "must be a number".to_owned())
    }

    fn to_json(&self) -> Option<Bytes> {
        Some(json::to_json(self))
    }

    fn encode(&self, out: &mut Vec<u8>) {
        out.put_f64_le(*self);
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        input.try_get_f64_le().ok()
    }
}

pub fn parse_flag(text: &[u8]) -> Result<bool, String> {
    parse_scalar(text).ok_or_else(|| "must be true or false".to_owned())
}

impl Value for bool {
    const KIND: Kind = Kind::Flag;

    fn from_json(json: &Bytes) -> Result<Self, String> {
        parse_flag(json)
    }

    fn to_json(&self) -> Option<Bytes> {
        Some(json::to_json(self))
    }

    fn encode(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        Some(input.try_get_u8().ok()? != 0)
    }
}

/// An enum that is stored and shown as one of a few words. Declare one with `choice!`.
pub trait Choice: Copy + Default + PartialEq + Send + Sync + 'static {
    const ALL: &[Self];
    const WORDS: &[&str];

    fn word(self) -> &'static str;

    fn from_word(word: &[u8]) -> Option<Self> {
        let mut all = Self::ALL.iter().copied();
        all.find(|choice| choice.word().as_bytes() == word)
    }
}

pub fn expected_one_of(words: &[&str]) -> String {
    format!("must be one of {}", words.join(", "))
}

impl<T: Choice> Value for T {
    const KIND: Kind = Kind::Choice(T::WORDS);

    fn from_json(json: &Bytes) -> Result<Self, String> {
        let choice = json::string_bytes(json).and_then(|word| T::from_word(&word));
        choice.ok_or_else(|| expected_one_of(T::WORDS))
    }

    fn to_json(&self) -> Option<Bytes> {
        Some(json::to_json(self.word()))
    }

    fn encode(&self, out: &mut Vec<u8>) {
        put_string(out, self.word().as_bytes());
    }

    fn decode(input: &mut &[u8]) -> Option<Self> {
        match take_string(input)? {
            // A tombstone has nothing but its key.
            b"" => Some(T::default()),
            word => T::from_word(word),
        }
    }
}

/// Declares a [`Choice`], whose default is its first variant:
///
/// ```text
/// choice!(pub enum Source { Live = "LIVE", Test = "TEST" });
/// ```
macro_rules! choice {
    ($(#[$doc:meta])* $vis:vis enum $name:ident { $($variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        $vis enum $name { $($variant),+ }

        impl Default for $name {
            fn default() -> Self {
                <Self as $crate::state::Choice>::ALL[0]
            }
        }

        impl $crate::state::Choice for $name {
            const ALL: &[Self] = &[$(Self::$variant),+];
            const WORDS: &[&str] = &[$($word),+];

            fn word(self) -> &'static str {
                Self::WORDS[self as usize]
            }
        }
    };
}
pub(crate) use choice;
