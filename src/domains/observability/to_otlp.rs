//! A Mastra span as the OTLP that the journal keeps.

use bytes::Bytes;
use indexmap::IndexMap;
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span, TracesData};
use prost::Message;

use super::conventions::{self, text_attribute};
use super::fields::{self, DETAILS, OTHER, PAYLOADS, SpanKey, TERMS, TEXTS, text};
use crate::signals::spans::MAX_START_NANOS;
use crate::signals::spans::REMOTE_PARENT;
use crate::state::json::{self, NULL, Object, to_json};
use crate::state::{Error, Result, Time};

/// As Mastra's OTLP exporter names an app that gave no name.
pub const UNNAMED_SERVICE: &str = "mastra-service";
pub const SCOPE: &str = "mastra";
pub const NANOS_PER_MILLI: u64 = 1_000_000;

/// A span whose required fields have been checked.
pub struct MastraSpan {
    pub fields: Object,
    pub key: SpanKey,
    /// In milliseconds.
    pub start: u64,
    end: Option<u64>,
}

impl MastraSpan {
    pub fn check(mut fields: Object) -> Result<Self> {
        let key = SpanKey::of(&fields)?;
        for name in ["name", "spanType"] {
            if fields
                .get(name)
                .and_then(|text| json::string(text))
                .is_none()
            {
                return Err(Error::invalid(name, "must be a string"));
            }
        }
        if fields.get("parentSpanId").is_some() && text(&fields, "parentSpanId").is_none() {
            let reason = "must be null or a string that is not empty";
            return Err(Error::invalid("parentSpanId", reason));
        }
        fields.take("updatedAt");
        let start = time(&fields, "startedAt")?;
        Ok(Self {
            start: start.ok_or_else(|| Error::invalid("startedAt", "is required"))?,
            end: time(&fields, "endedAt")?,
            key,
            fields,
        })
    }

    /// The same test as in the stored copy's version, in which an event counts as ended.
    pub fn has_ended(&self) -> bool {
        self.end.is_some() || is_event(&self.fields)
    }

    pub fn weight(&self) -> usize {
        self.fields.members().map(|(_, json)| json.len()).sum()
    }

    fn into_span(self) -> Span {
        let mut span = Span {
            trace_id: self.key.trace_id.0.to_vec(),
            span_id: self.key.span_id.to_vec(),
            name: text(&self.fields, "name").unwrap_or_default(),
            start_time_unix_nano: self.start * NANOS_PER_MILLI,
            ..Span::default()
        };
        conventions::apply(&self.fields, &mut span);
        let terms = terms(&self.fields);
        let mut rest = self.fields;
        take_if_equal(&mut rest, "traceId", &self.key.trace_id.to_string());
        take_if_equal(&mut rest, "spanId", &hex::encode(self.key.span_id));
        take_if_equal(&mut rest, "name", &span.name);
        move_parent(&mut rest, &mut span);
        move_times(&mut rest, self.start, self.end, &mut span);
        move_attributes(&mut rest, &mut span);
        if !terms.is_empty() {
            span.attributes.push(text_attribute(TERMS, terms));
        }
        if !rest.is_empty() {
            let other = json_text(&rest.to_json());
            span.attributes.push(text_attribute(OTHER, other));
        }
        span
    }
}

/// The bytes of an OTLP request, in which each service's spans keep their order.
pub fn encode(records: Vec<MastraSpan>) -> Bytes {
    let mut services: IndexMap<String, Vec<Span>> = IndexMap::new();
    for record in records {
        let service = text(&record.fields, "serviceName");
        let service = service.unwrap_or_else(|| UNNAMED_SERVICE.to_owned());
        services
            .entry(service)
            .or_default()
            .push(record.into_span());
    }
    let of_service = |(service, spans)| ResourceSpans {
        resource: Some(Resource {
            attributes: vec![text_attribute("service.name", service)],
            ..Resource::default()
        }),
        scope_spans: vec![ScopeSpans {
            scope: Some(InstrumentationScope {
                name: SCOPE.to_owned(),
                ..InstrumentationScope::default()
            }),
            spans,
            ..ScopeSpans::default()
        }],
        ..ResourceSpans::default()
    };
    let resource_spans = services.into_iter().map(of_service).collect();
    TracesData { resource_spans }.encode_to_vec().into()
}

fn time(fields: &Object, name: &str) -> Result<Option<u64>> {
    let Some(spelled) = fields.get(name) else {
        return Ok(None);
    };
    let text = json::string(spelled).unwrap_or_else(|| json_text(spelled));
    let millis = Time::parse(&text).and_then(|time| u64::try_from(time.0).ok());
    let millis = millis.filter(|millis| *millis <= MAX_START_NANOS / NANOS_PER_MILLI);
    let expected = "must be an RFC 3339 time or milliseconds, in the years 1970 to 2105";
    millis
        .map(Some)
        .ok_or_else(|| Error::invalid(name, expected))
}

fn is_event(span: &Object) -> bool {
    span.get("isEvent").is_some_and(|flag| flag == "true")
}

fn json_text(json: &[u8]) -> String {
    String::from_utf8_lossy(json).into_owned()
}

fn terms(span: &Object) -> String {
    let mut terms = json::element_terms(span.get("tags"));
    for name in ["metadata", "scope"] {
        terms.extend(fields::member_terms(
            name,
            &Object::or_empty(span.get(name)),
        ));
    }
    terms.join(" ")
}

/// Removes a field from `rest` if its column already holds exactly that value.
fn take_if_equal(rest: &mut Object, name: &str, stored: &str) {
    let sent = rest.get(name).and_then(|json| json::string_bytes(json));
    if sent.is_none_or(|sent| sent == stored.as_bytes()) {
        rest.take(name);
    }
}

fn move_parent(rest: &mut Object, span: &mut Span) {
    let own = text(rest, "parentSpanId");
    let Some(parent) = own.clone().or_else(|| text(rest, "externalParentSpanId")) else {
        rest.take("parentSpanId");
        return;
    };
    span.parent_span_id = fields::span_id(&parent).to_vec();
    span.flags = if own.is_none() { REMOTE_PARENT } else { 0 };
    take_if_equal(rest, "parentSpanId", &hex::encode(&span.parent_span_id));
}

/// Mastra gives an event no end time, which in OTLP would mean a span that is still running.
fn move_times(rest: &mut Object, start: u64, end: Option<u64>, span: &mut Span) {
    let stored_end = end.or(is_event(rest).then_some(start));
    // An end at the Unix epoch must not be stored as zero, which means no end.
    span.end_time_unix_nano = stored_end.map_or(0, |end| (end * NANOS_PER_MILLI).max(1));
    rest.take("startedAt");
    rest.take("endedAt");
    if stored_end.map(|end| end.max(start)) != end {
        let exact = end.map_or(NULL, |end| to_json(Time(end.cast_signed())));
        rest.set("endedAt", exact);
    }
}

fn move_attributes(rest: &mut Object, span: &mut Span) {
    for name in TEXTS {
        if let Some(text) = rest.get(name).and_then(|json| json::string(json)) {
            take_if_equal(rest, name, &text);
            span.attributes
                .push(text_attribute(&fields::attribute(name), text));
        }
    }
    for name in TEXTS.iter().chain(DETAILS) {
        if rest.get(name).is_none() {
            rest.take(name);
        }
    }
    for name in PAYLOADS {
        if let Some(json) = rest.take(name) {
            span.attributes
                .push(text_attribute(&fields::attribute(name), json_text(&json)));
        }
    }
    if rest.get("isEvent") == Some(&to_json(false)) {
        rest.take("isEvent");
    }
}
