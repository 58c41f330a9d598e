//! A span of another format, as OTLP.

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span, Status};
use prost::Message;

use crate::wire::Json;
use crate::wire::schema::{SPAN_KINDS, STATUS_CODES};

/// Each error is why one span is left out.
pub type Spans<'a> = Box<dyn Iterator<Item = Result<Converted, String>> + 'a>;
pub type Reader = for<'a> fn(Json<'a>) -> Spans<'a>;

#[derive(Default)]
pub struct Converted {
    pub resource: Vec<KeyValue>,
    /// The resource's.
    pub schema_url: String,
    pub scope: InstrumentationScope,
    pub span: Span,
}

impl Converted {
    /// Unless the resource has a service already.
    pub fn name_service(&mut self, service: &str) {
        add_text(&mut self.resource, "service.name", service);
    }

    pub fn into_protobuf(self) -> Vec<u8> {
        let resource_spans = vec![ResourceSpans {
            resource: Some(Resource {
                attributes: self.resource,
                ..Resource::default()
            }),
            scope_spans: vec![ScopeSpans {
                scope: Some(self.scope),
                spans: vec![self.span],
                schema_url: String::new(),
            }],
            schema_url: self.schema_url,
        }];
        ExportTraceServiceRequest { resource_spans }.encode_to_vec()
    }
}

pub fn attribute(key: String, value: Option<Value>) -> KeyValue {
    KeyValue {
        key,
        value: Some(AnyValue { value }),
        ..KeyValue::default()
    }
}

/// Unless the text is empty, or the key is there.
pub fn add_text(attributes: &mut Vec<KeyValue>, key: &str, text: &str) {
    if !text.is_empty() && attributes.iter().all(|pair| pair.key != key) {
        attributes.push(attribute(key.into(), Some(Value::StringValue(text.into()))));
    }
}

/// Zero for an unknown name.
pub fn kind(name: &str) -> i32 {
    number(SPAN_KINDS, name)
}

pub fn status(code: &str, message: String) -> Option<Status> {
    let code = number(STATUS_CODES, code);
    Some(Status { message, code })
}

/// From a number, or a name in any case and with any prefix, such as `SpanKind.SERVER`.
fn number(names: &[&str], name: &str) -> i32 {
    let word = name.rsplit(['.', '_']).next().unwrap_or(name);
    let found = names
        .iter()
        .position(|known| known.eq_ignore_ascii_case(word));
    found.map_or_else(|| name.parse().unwrap_or(0), |at| at as i32)
}
