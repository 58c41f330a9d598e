//! Mastra's payloads, read member by member: one may be huge, or be JSON that serde refuses.

use bytes::Bytes;
use serde_json::Value;

use super::format::Moment;
use crate::state::{Object, Time, json};
use crate::support::work::sized_work;

/// A larger payload is shown as the start of its text.
const MAX_PARSED_BYTES: usize = 4 << 20;
const MAX_MENDED_DEPTH: usize = 16;

/// A JSON object. What is missing, or of another type, reads as empty.
#[derive(Default)]
pub struct Payload(Object);

impl Payload {
    pub fn of(json: &Bytes) -> Self {
        Self(sized_work(json.len(), || Object::or_empty(Some(json))))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.get(name).is_some()
    }

    pub fn text(&self, name: &str) -> String {
        let text = self.0.get(name).and_then(|json| json::string(json));
        text.unwrap_or_default()
    }

    /// From RFC 3339, or from milliseconds.
    pub fn time(&self, name: &str) -> Option<Moment> {
        let millis = serde_json::from_slice::<f64>(self.0.get(name)?).ok();
        let time = millis.map(|millis| Time(millis as i64));
        time.or_else(|| Time::parse(&self.text(name)))
            .map(Moment::from)
    }

    pub fn object(&self, name: &str) -> Self {
        self.0.get(name).map(Self::of).unwrap_or_default()
    }

    pub fn list(&self, name: &str) -> Vec<Self> {
        let items = self.0.get(name);
        let items = items.and_then(|json| sized_work(json.len(), || json::elements(json)));
        items.iter().flatten().map(Self::of).collect()
    }

    pub fn members(&self) -> impl Iterator<Item = (String, Self)> {
        let members = self.0.members();
        members.map(|(name, json)| (String::from_utf8_lossy(name).into(), Self::of(json)))
    }

    pub fn value(&self, name: &str) -> Value {
        value(self.0.get(name))
    }
}

impl From<Time> for Moment {
    fn from(time: Time) -> Self {
        Self::from_millis(time.0)
    }
}

pub fn value(json: Option<&Bytes>) -> Value {
    json.map_or(Value::Null, |json| mend(json, 0))
}

/// The value of JSON text, also where a string in it was cut within a surrogate pair.
pub fn parse(text: &str) -> Option<Value> {
    let is_json = text.starts_with(['[', '{'])
        && serde_json::from_str::<&serde_json::value::RawValue>(text).is_ok();
    let value = is_json.then(|| mend(&Bytes::copy_from_slice(text.as_bytes()), 0));
    value.filter(|value| !value.is_string())
}

/// JSON that serde rejects is parsed level by level, and only the faulty value is kept as text.
fn mend(json: &Bytes, depth: usize) -> Value {
    let raw = || Value::from(String::from_utf8_lossy(json));
    if json.len() > MAX_PARSED_BYTES || depth > MAX_MENDED_DEPTH {
        return raw();
    }
    serde_json::from_slice(json).unwrap_or_else(|_| match json.first() {
        Some(b'{') => Object::or_empty(Some(json))
            .members()
            .map(|(name, member)| (String::from_utf8_lossy(name), mend(member, depth + 1)))
            .collect(),
        Some(b'[') => {
            let items = json::elements(json).unwrap_or_default();
            items.iter().map(|item| mend(item, depth + 1)).collect()
        }
        _ => json::string(json).map_or_else(raw, Value::from),
    })
}
