//! A JSON object's members, read as the ids, times and attributes of a span.

use chrono::DateTime;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, KeyValue, KeyValueList};

use super::converted::attribute;
use crate::wire::{Json, JsonType};

pub const TRACE_ID: usize = 16;
pub const SPAN_ID: usize = 8;
pub const MICROS: u64 = 1000;
pub const MILLIS: u64 = 1_000_000;

pub struct Object<'a>(pub Vec<(String, Json<'a>)>);

impl<'a> Object<'a> {
    pub fn of(json: Json<'a>) -> Self {
        Self(json.members().collect())
    }

    /// `null` if there is no such member.
    pub fn get(&self, key: &str) -> Json<'a> {
        let found = self.0.iter().find(|(name, _)| name == key);
        found.map_or(Json::NULL, |(_, value)| *value)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).json_type() != JsonType::Null
    }

    pub fn text(&self, key: &str) -> String {
        self.get(key).text()
    }

    pub fn object(&self, key: &str) -> Self {
        Self::of(self.get(key))
    }

    /// Reads each object of a list, which may be absent.
    pub fn each<T>(
        &self,
        key: &str,
        read: impl Fn(Self) -> Result<T, String>,
    ) -> Result<Vec<T>, String> {
        let list = self.typed(key, JsonType::List, "a list")?;
        list.items().map(Self::of).map(read).collect()
    }

    /// From an object of plain values, which may be absent.
    pub fn attributes(&self, key: &str) -> Result<Vec<KeyValue>, String> {
        self.typed(key, JsonType::Object, "an object")
            .map(attributes)
    }

    fn typed(&self, key: &str, wanted: JsonType, name: &str) -> Result<Json<'a>, String> {
        let value = self.get(key);
        match [wanted, JsonType::Null].contains(&value.json_type()) {
            true => Ok(value),
            false => Err(format!("{key} must be {name}")),
        }
    }

    /// Empty if it is absent. Leading zeros may be left out.
    pub fn id(&self, key: &str, len: usize) -> Result<Vec<u8>, String> {
        let (text, width) = (self.text(key), 2 * len);
        let digits = text.strip_prefix("0x").unwrap_or(&text);
        if digits.is_empty() {
            return Ok(Vec::new());
        }
        let id = hex::decode(format!("{digits:0>width$}")).ok();
        let id = id.filter(|id| id.len() == len);
        id.ok_or_else(|| format!("{key} must be at most {width} hex digits"))
    }

    /// From a count of `unit` nanoseconds, which may have a fraction.
    pub fn nanos(&self, key: &str, unit: u64) -> Result<u64, String> {
        let nanos = scale(&self.text(key), unit);
        nanos.ok_or_else(|| {
            format!("{key} must be a number, not negative, in the format's unit of time")
        })
    }

    /// Like [`Self::nanos`], but zero if it is absent.
    pub fn optional_nanos(&self, key: &str, unit: u64) -> Result<u64, String> {
        if self.has(key) {
            self.nanos(key, unit)
        } else {
            Ok(0)
        }
    }

    /// Unix nanoseconds.
    pub fn time(&self, key: &str) -> Result<u64, String> {
        let time = DateTime::parse_from_rfc3339(&self.text(key)).ok();
        let nanos = time.and_then(|time| u64::try_from(time.timestamp_nanos_opt()?).ok());
        nanos.ok_or_else(|| format!("{key} must be a time in RFC 3339"))
    }

    /// Puts the span's name, which is the member `key`, before a complaint.
    pub fn blame(&self, key: &str, why: String) -> String {
        let name = String::from_iter(self.text(key).chars().take(80));
        format!("Rejected the span {name:?}: {why}.")
    }
}

/// The whole part never passes through a float, which cannot hold a time to the nanosecond.
fn scale(number: &str, unit: u64) -> Option<u64> {
    let (whole, fraction) = match number.contains(['e', 'E']) {
        true => ("0", number),
        false => number.split_at(number.find('.').unwrap_or(number.len())),
    };
    let fraction = if fraction.is_empty() {
        0.0
    } else {
        fraction.parse::<f64>().ok()?
    };
    let fraction = u64::try_from((fraction * unit as f64).round() as i128).ok()?;
    whole
        .parse::<u64>()
        .ok()?
        .checked_mul(unit)?
        .checked_add(fraction)
}

pub fn attributes(object: Json) -> Vec<KeyValue> {
    let pairs = object.members();
    pairs
        .map(|(key, json)| attribute(key, value(json)))
        .collect()
}

pub fn value(json: Json) -> Option<Value> {
    Some(match json.json_type() {
        JsonType::Null => return None,
        JsonType::Text => Value::StringValue(json.text()),
        JsonType::Bare => bare(json.text()),
        JsonType::Object => Value::KvlistValue(KeyValueList {
            values: attributes(json),
        }),
        JsonType::List => {
            let values = json
                .items()
                .map(|item| AnyValue { value: value(item) })
                .collect();
            Value::ArrayValue(ArrayValue { values })
        }
    })
}

/// An integer beyond 64 bits stays text, so that it keeps its digits.
fn bare(text: String) -> Value {
    let is_integer = text
        .bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b'-');
    let typed = match is_integer {
        true => text.parse().ok().map(Value::IntValue),
        false => text.parse().ok().map(Value::DoubleValue),
    };
    let typed = typed.or_else(|| text.parse().ok().map(Value::BoolValue));
    typed.unwrap_or(Value::StringValue(text))
}
