//! Records one made-up trace, on a clock of its own.

use bytes::Bytes;
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue};
use opentelemetry_proto::tonic::logs::v1::{
    LogRecord, LogsData, ResourceLogs, ScopeLogs, SeverityNumber,
};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::span::{Event, SpanKind};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span, Status, TracesData};
use prost::Message;
use serde_json::{Value, json};

use crate::signals::spans::TraceId;

pub struct Recorder {
    pub trace_id: TraceId,
    now: u64,
    /// Outermost first, each with its service.
    open: Vec<(&'static str, Span)>,
    ended: Vec<(&'static str, Span)>,
    logs: Vec<(&'static str, LogRecord)>,
}

impl Recorder {
    pub fn new(start_nanos: u64) -> Self {
        Self {
            trace_id: TraceId(fastrand::u128(1..).to_be_bytes()),
            now: start_nanos,
            open: Vec::new(),
            ended: Vec::new(),
            logs: Vec::new(),
        }
    }

    /// Starts a span within the one that is open. `attributes` is a JSON object.
    pub fn start(&mut self, service: &'static str, kind: SpanKind, name: &str, attributes: Value) {
        self.work(0.1);
        let parent = self.open.last().map(|(_, parent)| parent.span_id.clone());
        let span = Span {
            trace_id: self.trace_id.0.into(),
            span_id: fastrand::u64(1..).to_be_bytes().into(),
            parent_span_id: parent.unwrap_or_default(),
            name: name.to_owned(),
            kind: kind.into(),
            start_time_unix_nano: self.now,
            attributes: key_values(attributes),
            ..Span::default()
        };
        self.open.push((service, span));
    }

    /// Lets about this long pass, and now and then three times as long.
    pub fn work(&mut self, millis: f64) {
        let factor = 0.7 + 0.6 * fastrand::f64() + 2.0 * fastrand::f64().powi(16);
        self.now += (millis * factor * 1e6) as u64;
    }

    pub fn end(&mut self, attributes: Value) {
        self.work(0.2);
        if let Some((service, mut span)) = self.open.pop() {
            span.end_time_unix_nano = self.now;
            span.attributes.extend(key_values(attributes));
            self.ended.push((service, span));
        }
    }

    /// A span with no children.
    pub fn step(
        &mut self,
        service: &'static str,
        kind: SpanKind,
        name: &str,
        millis: f64,
        attributes: Value,
    ) {
        self.start(service, kind, name, attributes);
        self.work(millis);
        self.end(json!({}));
    }

    /// Logs a message in the open span.
    pub fn log(&mut self, severity: SeverityNumber, message: &str, attributes: Value) {
        let Some((service, span)) = self.open.last() else {
            return;
        };
        let record = LogRecord {
            time_unix_nano: self.now,
            observed_time_unix_nano: self.now,
            severity_number: severity.into(),
            severity_text: severity.as_str_name().replace("SEVERITY_NUMBER_", ""),
            body: Some(AnyValue {
                value: Some(Any::StringValue(message.to_owned())),
            }),
            attributes: key_values(attributes),
            trace_id: span.trace_id.clone(),
            span_id: span.span_id.clone(),
            ..LogRecord::default()
        };
        self.logs.push((service, record));
    }

    /// Marks the open span as failed.
    pub fn fail(&mut self, exception: &str, message: &str) {
        if let Some((_, span)) = self.open.last_mut() {
            span.status = Some(Status {
                message: message.to_owned(),
                code: StatusCode::Error.into(),
            });
            span.events.push(Event {
                time_unix_nano: self.now,
                name: "exception".into(),
                attributes: key_values(
                    json!({"exception.type": exception, "exception.message": message}),
                ),
                dropped_attributes_count: 0,
            });
        }
    }

    pub fn now_millis(&self) -> u64 {
        self.now / 1_000_000
    }

    /// Those that have ended, each with its service.
    pub fn spans(&self) -> &[(&'static str, Span)] {
        &self.ended
    }

    pub fn log_count(&self) -> usize {
        self.logs.len()
    }

    pub fn len(&self) -> usize {
        self.ended.len()
    }

    /// The protobuf of its spans, and that of its logs.
    pub fn into_requests(self) -> (Bytes, Bytes) {
        let resource_spans = self.ended.into_iter().map(|(service, span)| ResourceSpans {
            resource: Some(resource(service)),
            scope_spans: vec![ScopeSpans {
                scope: Some(scope()),
                spans: vec![span],
                schema_url: String::new(),
            }],
            schema_url: String::new(),
        });
        let resource_logs = self.logs.into_iter().map(|(service, record)| ResourceLogs {
            resource: Some(resource(service)),
            scope_logs: vec![ScopeLogs {
                scope: Some(scope()),
                log_records: vec![record],
                schema_url: String::new(),
            }],
            schema_url: String::new(),
        });
        let spans = TracesData {
            resource_spans: resource_spans.collect(),
        };
        let logs = LogsData {
            resource_logs: resource_logs.collect(),
        };
        (spans.encode_to_vec().into(), logs.encode_to_vec().into())
    }
}

pub fn resource(service: &str) -> Resource {
    let attributes = key_values(json!({
        "service.name": service,
        "service.version": "2.4.1",
        "deployment.environment.name": "demo",
        "host.name": format!("{service}-1"),
    }));
    Resource {
        attributes,
        ..Resource::default()
    }
}

pub fn scope() -> InstrumentationScope {
    InstrumentationScope {
        name: "spanhouse-demo".into(),
        ..InstrumentationScope::default()
    }
}

/// Lists and objects become JSON text, as agent frameworks send them.
pub fn key_values(object: Value) -> Vec<KeyValue> {
    let mut pairs = Vec::new();
    for (key, value) in object.as_object().into_iter().flatten() {
        let value = match value {
            Value::String(text) => Some(Any::StringValue(text.clone())),
            Value::Bool(flag) => Some(Any::BoolValue(*flag)),
            Value::Number(number) => number
                .as_i64()
                .map(Any::IntValue)
                .or(number.as_f64().map(Any::DoubleValue)),
            other => Some(Any::StringValue(other.to_string())),
        };
        pairs.push(KeyValue {
            key: key.clone(),
            value: Some(AnyValue { value }),
            ..KeyValue::default()
        });
    }
    pairs
}
