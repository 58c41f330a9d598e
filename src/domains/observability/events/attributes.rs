//! The members of a log or a metric as OTLP's attributes, and back. This is a stored format.
//!
//! The app's own values, which are a log's `data` and a metric's `labels`, keep their keys. Every
//! other member has a prefix. Objects become maps and not JSON text, so that masking looks inside.

use bytes::Bytes;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{
    AnyValue, ArrayValue, InstrumentationScope, KeyValue, KeyValueList,
};
use opentelemetry_proto::tonic::resource::v1::Resource;
use serde_json::{Map, Value as Json};

use crate::domains::observability::conventions::text_attribute;
use crate::domains::observability::fields::{self, text};
use crate::domains::observability::to_otlp::{NANOS_PER_MILLI, SCOPE, UNNAMED_SERVICE};
use crate::signals::attributes::plain;
use crate::signals::spans::MAX_START_NANOS;
use crate::state::json::{self, NULL, Object};
use crate::state::{Error, Result, Time};

/// OTLP's messages nest only so far. What lies deeper becomes JSON text.
const MAX_DEPTH: usize = 25;
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

pub struct Layout {
    pub prefix: &'static str,
    pub id: &'static str,
    /// The member that holds the app's own values.
    pub own: &'static str,
}

/// What logs and metrics have in common, checked and taken out of the members.
pub struct Envelope {
    pub id: String,
    pub service: String,
    pub nanos: u64,
    pub trace_id: Vec<u8>,
    pub span_id: Vec<u8>,
}

impl Layout {
    pub fn key(&self, member: &str) -> String {
        format!("{}{member}", self.prefix)
    }

    /// An id stays among the members unless its column spells it just so.
    pub fn take_envelope(&self, event: &mut Object) -> Result<Envelope> {
        let mut take_id = |name, to_bytes: fn(&str) -> Vec<u8>| {
            let Some(given) = text(event, name) else {
                return Vec::new();
            };
            let bytes = to_bytes(&given);
            if hex::encode(&bytes) == given {
                event.take(name);
            }
            bytes
        };
        Ok(Envelope {
            trace_id: take_id("traceId", |id| fields::trace_id(id).0.to_vec()),
            span_id: take_id("spanId", |id| fields::span_id(id).to_vec()),
            id: required_text(event, self.id)?,
            service: text(event, "serviceName").unwrap_or_else(|| UNNAMED_SERVICE.to_owned()),
            nanos: nanos(&event.take_required("timestamp")?)?,
        })
    }

    /// Takes the app's own values out of the members, but for those whose key has the prefix.
    pub fn take_own(&self, event: &mut Object) -> Vec<KeyValue> {
        let mut own = Object::or_empty(event.get(self.own));
        let is_free = |(key, _): &(&[u8], _)| !key.starts_with(self.prefix.as_bytes());
        let (keys, attributes): (Vec<_>, Vec<_>) = own
            .members()
            .filter(is_free)
            .map(|(key, json)| (key.to_vec(), attribute("", key, json, 0)))
            .unzip();
        if !keys.is_empty() {
            own.remove_all(&keys);
            event.set(self.own, if own.is_empty() { NULL } else { own.to_json() });
        }
        attributes
    }

    /// An attribute for each member that is not `null`.
    pub fn attributes(&self, event: &Object) -> Vec<KeyValue> {
        let present = event.members().filter(|(_, json)| **json != NULL);
        present
            .map(|(key, json)| attribute(self.prefix, key, json, 0))
            .collect()
    }

    /// Adds the members that `attributes` hold to `event`, over those that it has.
    pub fn read(&self, attributes: &[KeyValue], event: &mut Map<String, Json>) {
        let mut own = Map::new();
        for pair in attributes {
            let value = plain::value(pair);
            match pair.key.strip_prefix(self.prefix) {
                Some(member) if fits(member, &value) => event.insert(member.to_owned(), value),
                Some(_) => None,
                None => own.insert(pair.key.clone(), value),
            };
        }
        if own.is_empty() {
            return;
        }
        if let Some(Json::Object(prefixed)) = event.get_mut(self.own) {
            own.append(prefixed);
        }
        event.insert(self.own.to_owned(), own.into());
    }
}

/// Masking makes text of any value, and Mastra would refuse text in these.
fn fits(member: &str, value: &Json) -> bool {
    let typed = [
        "data",
        "labels",
        "tags",
        "scope",
        "metadata",
        "costMetadata",
        "estimatedCost",
    ];
    !(value.is_string() && typed.contains(&member))
}

pub fn required_text(event: &Object, name: &str) -> Result<String> {
    text(event, name).ok_or_else(|| Error::invalid(name, "must be a string that is not empty"))
}

/// OTLP takes a time of zero for none.
fn nanos(json: &Bytes) -> Result<u64> {
    let spelled = json::string(json).unwrap_or_else(|| String::from_utf8_lossy(json).into_owned());
    let millis = Time::parse(&spelled).and_then(|time| u64::try_from(time.0).ok());
    let nanos = millis.map(|millis| (millis * NANOS_PER_MILLI).max(1));
    let expected = "must be an RFC 3339 time or milliseconds, in the years 1970 to 2105";
    nanos
        .filter(|nanos| *nanos <= MAX_START_NANOS)
        .ok_or_else(|| Error::invalid("timestamp", expected))
}

pub fn time_json(nanos: u64) -> Json {
    Time((nanos / NANOS_PER_MILLI).cast_signed())
        .to_string()
        .into()
}

/// The items in runs of one service each, so that they keep their order.
pub fn by_service<T>(
    items: Vec<(String, T)>,
) -> impl Iterator<Item = (Resource, InstrumentationScope, Vec<T>)> {
    let mut runs: Vec<(String, Vec<T>)> = Vec::new();
    for (service, item) in items {
        match runs.last_mut() {
            Some((last, run)) if *last == service => run.push(item),
            _ => runs.push((service, vec![item])),
        }
    }
    runs.into_iter().map(|(service, run)| {
        let resource = Resource {
            attributes: vec![text_attribute("service.name", service)],
            ..Resource::default()
        };
        let scope = InstrumentationScope {
            name: SCOPE.to_owned(),
            ..InstrumentationScope::default()
        };
        (resource, scope, run)
    })
}

fn attribute(prefix: &str, key: &[u8], json: &Bytes, depth: usize) -> KeyValue {
    KeyValue {
        key: format!("{prefix}{}", String::from_utf8_lossy(key)),
        value: Some(any_value(json, depth)),
        ..KeyValue::default()
    }
}

fn any_value(json: &Bytes, depth: usize) -> AnyValue {
    let spelled = String::from_utf8_lossy(json);
    let value = match json.first() {
        None | Some(b'n') => None,
        Some(b'"') => json::string(json).map(Value::StringValue),
        Some(first @ (b't' | b'f')) => Some(Value::BoolValue(*first == b't')),
        Some(b'[' | b'{') if depth == MAX_DEPTH => Some(Value::StringValue(spelled.into_owned())),
        Some(b'[') => {
            let elements = json::elements(json).unwrap_or_default();
            let values = elements.iter().map(|it| any_value(it, depth + 1)).collect();
            Some(Value::ArrayValue(ArrayValue { values }))
        }
        Some(b'{') => {
            let object = Object::or_empty(Some(json));
            let member = |(key, json)| attribute("", key, json, depth + 1);
            let values = object.members().map(member).collect();
            Some(Value::KvlistValue(KeyValueList { values }))
        }
        Some(_) => match spelled.parse::<i64>() {
            Ok(int) if int.unsigned_abs() <= MAX_SAFE_INTEGER => Some(Value::IntValue(int)),
            _ => spelled.parse().ok().map(Value::DoubleValue),
        },
    };
    AnyValue { value }
}
