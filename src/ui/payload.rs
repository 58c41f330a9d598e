//! Mastra's payloads, read member by member: one may be huge, or be JSON that serde refuses.

use bytes::Bytes;
use serde_json::Value;

use super::format::{self, Moment};
use crate::state::json_tree::Budget;
use crate::state::{Object, Time, json};
use crate::support::work::sized_work;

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
    json.map_or(Value::Null, |json| Budget::default().tree(json))
}

/// Text as it is, and JSON indented, also where it was sent as text.
pub fn readable(value: &Value) -> String {
    let parsed = value.as_str().and_then(|it| Budget::default().parse(it));
    match parsed.as_ref().unwrap_or(value) {
        Value::Null => String::new(),
        Value::String(text) => format::long_text(text),
        other => format::long_text(&format!("{other:#}")),
    }
}
