//! The flat, readable JSON of a trace. It borrows from the spans, which may be very many.

use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::trace::v1::span::{Event, Link};
use serde::Serialize;
use utoipa::ToSchema;

use crate::genai::GenAi;
use crate::signals::attributes::plain::Attributes;
use crate::signals::spans::{StoredSpan, TraceId};
use crate::support::clock::{millis, rfc3339};
use crate::wire::schema::{SPAN_KINDS, STATUS_CODES};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Trace)]
pub struct TraceView<'a> {
    trace_id: String,
    /// In the order of their start.
    spans: Vec<SpanView<'a>>,
    /// Only where `limit` or `cursor` was given. Null on the last part.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    next_cursor: Option<Option<String>>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Span)]
pub struct SpanView<'a> {
    trace_id: String,
    span_id: String,
    parent_span_id: Option<String>,
    name: &'a str,
    service: &'a str,
    /// `unspecified`, `internal`, `server`, `client`, `producer` or `consumer`.
    kind: String,
    /// `unset`, `ok` or `error`.
    status: String,
    status_message: &'a str,
    start_time: String,
    end_time: String,
    start_time_unix_nano: String,
    end_time_unix_nano: String,
    duration_ms: f64,
    #[schema(value_type = Object)]
    attributes: Attributes<'a>,
    /// The resource's attributes.
    #[schema(value_type = Object)]
    resource: Attributes<'a>,
    scope: ScopeView<'a>,
    events: Vec<EventView<'a>>,
    links: Vec<LinkView<'a>>,
    trace_state: &'a str,
    flags: u32,
    /// What the attributes say of a model call, an agent or a conversation, in any dialect.
    #[serde(skip_serializing_if = "Option::is_none")]
    gen_ai: Option<GenAiView<'a>>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Scope)]
pub struct ScopeView<'a> {
    name: &'a str,
    version: &'a str,
    #[schema(value_type = Object)]
    attributes: Attributes<'a>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Event)]
struct EventView<'a> {
    name: &'a str,
    time: String,
    #[schema(value_type = Object)]
    attributes: Attributes<'a>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Link)]
struct LinkView<'a> {
    trace_id: String,
    span_id: String,
    trace_state: &'a str,
    #[schema(value_type = Object)]
    attributes: Attributes<'a>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = GenAi)]
struct GenAiView<'a> {
    operation: Option<&'a str>,
    provider: Option<&'a str>,
    model: Option<&'a str>,
    agent: Option<&'a str>,
    tool: Option<&'a str>,
    thread_id: Option<&'a str>,
    user_id: Option<&'a str>,
    /// As this span reports them, also where it repeats its children's.
    input_tokens: Option<u32>,
    output_tokens: Option<u32>,
    cache_read_tokens: Option<u32>,
    cache_write_tokens: Option<u32>,
    reasoning_tokens: Option<u32>,
}

impl<'a> TraceView<'a> {
    pub fn new(
        trace_id: TraceId,
        spans: &'a [StoredSpan],
        next_cursor: Option<Option<String>>,
    ) -> Self {
        Self {
            trace_id: trace_id.to_string(),
            spans: spans.iter().map(SpanView::new).collect(),
            next_cursor,
        }
    }
}

impl<'a> SpanView<'a> {
    pub fn new(stored: &'a StoredSpan) -> Self {
        let (span, scope) = (&stored.span, &stored.scope.0);
        let (code, status_message) = stored.status();
        Self {
            trace_id: hex::encode(&span.trace_id),
            span_id: hex::encode(&span.span_id),
            parent_span_id: Some(hex::encode(&span.parent_span_id)).filter(|id| !id.is_empty()),
            name: &span.name,
            service: &stored.service,
            kind: name_or_number(SPAN_KINDS, span.kind),
            status: name_or_number(STATUS_CODES, code),
            status_message,
            start_time: rfc3339(span.start_time_unix_nano),
            end_time: rfc3339(span.end_time_unix_nano),
            start_time_unix_nano: span.start_time_unix_nano.to_string(),
            end_time_unix_nano: span.end_time_unix_nano.to_string(),
            duration_ms: millis(stored.duration_nanos()),
            attributes: Attributes(&span.attributes),
            resource: Attributes(&stored.resource.0.attributes),
            scope: ScopeView::new(scope),
            events: span.events.iter().map(EventView::new).collect(),
            links: span.links.iter().map(LinkView::new).collect(),
            trace_state: &span.trace_state,
            flags: span.flags,
            gen_ai: (stored.genai != GenAi::default()).then(|| GenAiView::new(&stored.genai)),
        }
    }
}

impl<'a> ScopeView<'a> {
    pub fn new(scope: &'a InstrumentationScope) -> Self {
        Self {
            name: &scope.name,
            version: &scope.version,
            attributes: Attributes(&scope.attributes),
        }
    }
}

impl<'a> EventView<'a> {
    fn new(event: &'a Event) -> Self {
        Self {
            name: &event.name,
            time: rfc3339(event.time_unix_nano),
            attributes: Attributes(&event.attributes),
        }
    }
}

impl<'a> LinkView<'a> {
    fn new(link: &'a Link) -> Self {
        Self {
            trace_id: hex::encode(&link.trace_id),
            span_id: hex::encode(&link.span_id),
            trace_state: &link.trace_state,
            attributes: Attributes(&link.attributes),
        }
    }
}

impl<'a> GenAiView<'a> {
    fn new(call: &'a GenAi) -> Self {
        let known = |text: &'a String| Some(&**text).filter(|text| !text.is_empty());
        Self {
            operation: known(&call.operation),
            provider: known(&call.provider),
            model: known(&call.model),
            agent: known(&call.agent),
            tool: known(&call.tool),
            thread_id: known(&call.thread_id),
            user_id: known(&call.user_id),
            input_tokens: call.usage.map(|usage| usage.input),
            output_tokens: call.usage.map(|usage| usage.output),
            cache_read_tokens: call.usage.map(|usage| usage.cache_read),
            cache_write_tokens: call.usage.map(|usage| usage.cache_write),
            reasoning_tokens: call.usage.map(|usage| usage.reasoning),
        }
    }
}

pub fn name_or_number(names: &[&str], number: i32) -> String {
    let name = usize::try_from(number).ok().and_then(|at| names.get(at));
    name.map_or_else(|| number.to_string(), |name| (*name).to_owned())
}
