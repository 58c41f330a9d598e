//! The parts of a span that are stored as JSON text: its resource, scope, events and links.
//! A data point's attributes and exemplars are stored in the same way.
//!
//! As nested columns they would be some thirty more files in every part, which each insert, merge
//! and lookup pays for. `docs/storage.md` shows the shape; members with default values are left out.

use opentelemetry_proto::tonic::common::v1::{EntityRef, InstrumentationScope, KeyValue};
use opentelemetry_proto::tonic::metrics::v1::{Exemplar, exemplar};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::span::{Event, Link};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::values::{self, write_list};
use crate::wire::schema::{self, Kind, Message};
use crate::wire::{Fields, write_double, write_json_string};

/// Writes a checked message of `table`, followed by its `schema_url` if it has one.
pub fn write(out: &mut Vec<u8>, table: &Message, message: &[u8], schema_url: &[u8]) {
    out.push(b'{');
    for field in table.fields {
        let found = Fields(message).filter(|(number, _)| *number == field.number);
        let Some((_, value)) = found.last() else {
            continue;
        };
        let is_default = value.bytes().is_empty() && value.number() == 0;
        if is_default && !field.repeated && !field.is_choice {
            continue;
        }
        let items = Fields(message).each(field.number);
        write_name(out, field.name);
        match field.kind {
            Kind::Message(inner) if inner.is(&schema::KEY_VALUE) => {
                write_attributes(out, message, field.number);
            }
            Kind::Message(inner) => write_all(out, inner, items),
            Kind::Text if field.repeated => write_list(out, *b"[]", items, write_json_string),
            Kind::Text => write_json_string(out, value.bytes()),
            Kind::Id(_) => write_json_string(out, hex::encode(value.bytes()).as_bytes()),
            Kind::Fixed64 => out.extend(itoa::Buffer::new().format(value.number()).as_bytes()),
            Kind::Sfixed64 => {
                out.extend(itoa::Buffer::new().format(value.number() as i64).as_bytes());
            }
            Kind::Double => write_double(out, f64::from_bits(value.number()), b"\""),
            _ => out.extend(itoa::Buffer::new().format(value.number() as u32).as_bytes()),
        }
    }
    if !schema_url.is_empty() {
        write_name(out, "schemaUrl");
        write_json_string(out, schema_url);
    }
    out.push(b'}');
}

pub fn write_all<'a>(out: &mut Vec<u8>, table: &Message, messages: impl Iterator<Item = &'a [u8]>) {
    write_list(out, *b"[]", messages, |out, message| {
        write(out, table, message, &[])
    });
}

fn write_name(out: &mut Vec<u8>, name: &str) {
    if out.last() != Some(&b'{') {
        out.push(b',');
    }
    write_json_string(out, name.as_bytes());
    out.push(b':');
}

fn write_attributes(out: &mut Vec<u8>, message: &[u8], number: u32) {
    let (mut scratch, mut types) = (Vec::new(), Vec::new());
    let attributes = values::attributes_of(message, number);
    write_list(out, *b"{}", attributes, |out, (key, value)| {
        write_json_string(out, key);
        out.push(b':');
        write_json_string(out, values::text(value, &mut scratch, &mut types));
    });
    write_name(out, "types");
    write_json_string(out, &types);
}

/// The fields that few spans have, and the values that their columns cannot hold.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Extra {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace_state: Option<String>,
    /// Of attributes, events and links.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped: Option<[u32; 3]>,
    /// Start and end, where the start is after 2106 or the end is before the start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub times: Option<[u64; 2]>,
    /// Numbers that OTLP has no name for yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<i32>,
    /// Also the code that was sent, where the column says `error` because the attributes do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<i32>,
}

/// Reads a stored document, which is empty text if it has nothing.
pub fn parse<T: DeserializeOwned + Default>(json: &str) -> serde_json::Result<T> {
    match json {
        "" => Ok(T::default()),
        _ => serde_json::from_str(json),
    }
}

/// Any of the documents, read back.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Document {
    #[serde(alias = "filteredAttributes")]
    attributes: Map<String, Json>,
    types: String,
    dropped_attributes_count: u32,
    schema_url: String,
    name: String,
    version: String,
    entity_refs: Vec<Document>,
    r#type: String,
    id_keys: Vec<String>,
    description_keys: Vec<String>,
    time_unix_nano: u64,
    trace_id: String,
    span_id: String,
    trace_state: String,
    flags: u32,
    as_int: Option<i64>,
    /// A number, or a word such as `NaN`.
    as_double: Option<Json>,
}

impl Document {
    pub fn take_attributes(&mut self) -> Vec<KeyValue> {
        let texts = std::mem::take(&mut self.attributes).into_iter();
        let texts = texts.map(|(key, value)| match value {
            Json::String(text) => (key, text),
            other => (key, other.to_string()),
        });
        values::read(texts, &self.types)
    }

    /// With its schema URL.
    pub fn into_resource(mut self) -> (Resource, String) {
        let entity_ref = |entity: Document| EntityRef {
            schema_url: entity.schema_url,
            r#type: entity.r#type,
            id_keys: entity.id_keys,
            description_keys: entity.description_keys,
        };
        let resource = Resource {
            attributes: self.take_attributes(),
            dropped_attributes_count: self.dropped_attributes_count,
            entity_refs: self.entity_refs.into_iter().map(entity_ref).collect(),
        };
        (resource, self.schema_url)
    }

    /// With its schema URL.
    pub fn into_scope(mut self) -> (InstrumentationScope, String) {
        let scope = InstrumentationScope {
            attributes: self.take_attributes(),
            name: self.name,
            version: self.version,
            dropped_attributes_count: self.dropped_attributes_count,
        };
        (scope, self.schema_url)
    }

    pub fn into_event(mut self) -> Event {
        Event {
            attributes: self.take_attributes(),
            time_unix_nano: self.time_unix_nano,
            name: self.name,
            dropped_attributes_count: self.dropped_attributes_count,
        }
    }

    pub fn into_exemplar(mut self) -> Exemplar {
        let read = |json: Json| json.as_f64().or_else(|| json.as_str()?.parse().ok());
        let double = self.as_double.take().and_then(read);
        let int = self.as_int.map(exemplar::Value::AsInt);
        Exemplar {
            filtered_attributes: self.take_attributes(),
            time_unix_nano: self.time_unix_nano,
            trace_id: hex::decode(self.trace_id).unwrap_or_default(),
            span_id: hex::decode(self.span_id).unwrap_or_default(),
            value: int.or(double.map(exemplar::Value::AsDouble)),
        }
    }

    pub fn into_link(mut self) -> Link {
        Link {
            attributes: self.take_attributes(),
            trace_id: hex::decode(self.trace_id).unwrap_or_default(),
            span_id: hex::decode(self.span_id).unwrap_or_default(),
            trace_state: self.trace_state,
            dropped_attributes_count: self.dropped_attributes_count,
            flags: self.flags,
        }
    }
}
