//! Attributes as plain JSON, without OTLP's type tags.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue};
use serde::{Serialize, Serializer};

use crate::wire::write_double;

/// JavaScript rounds integers beyond this.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

pub fn value(pair: &KeyValue) -> serde_json::Value {
    pair.value.as_ref().map(of_any).unwrap_or_default()
}

pub fn of_any(any: &AnyValue) -> serde_json::Value {
    serde_json::to_value(Plain(Some(any))).unwrap_or_default()
}

pub struct Attributes<'a>(pub &'a [KeyValue]);

impl Serialize for Attributes<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(
            self.0
                .iter()
                .map(|pair| (&pair.key, Plain(pair.value.as_ref()))),
        )
    }
}

/// A value as plain JSON. What JSON cannot hold exactly becomes a string.
pub struct Plain<'a>(pub Option<&'a AnyValue>);

impl Serialize for Plain<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0.and_then(|any| any.value.as_ref()) {
            None | Some(Value::StringValueStrindex(_)) => out.serialize_none(),
            Some(Value::StringValue(text)) => out.serialize_str(text),
            Some(Value::BoolValue(flag)) => out.serialize_bool(*flag),
            Some(Value::IntValue(n)) if n.unsigned_abs() > MAX_SAFE_INTEGER => out.collect_str(n),
            Some(Value::IntValue(n)) => out.serialize_i64(*n),
            Some(Value::DoubleValue(double)) if double.is_finite() => out.serialize_f64(*double),
            Some(Value::DoubleValue(double)) => {
                let mut word = Vec::new();
                write_double(&mut word, *double, b"");
                out.serialize_str(&String::from_utf8_lossy(&word))
            }
            Some(Value::BytesValue(bytes)) => out.serialize_str(&BASE64_STANDARD.encode(bytes)),
            Some(Value::ArrayValue(array)) => {
                out.collect_seq(array.values.iter().map(|item| Plain(Some(item))))
            }
            Some(Value::KvlistValue(map)) => Attributes(&map.values).serialize(out),
        }
    }
}
