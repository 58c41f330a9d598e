//! OTLP's trace service.

use super::protocol::{Ids, Protocol};
use super::schema::{Message, REQUEST, SPAN, span};
use super::shape::Shape;

pub struct Traces;

impl Protocol for Traces {
    type Ids = SpanIds;

    const REQUEST: &'static Message = &REQUEST;
    const SHAPE: Shape = Shape::Otlp;
    const ITEM: &'static Message = &SPAN;
    const ITEM_NAME: u32 = span::NAME;
    const ITEM_ATTRIBUTES: u32 = span::ATTRIBUTES;
    const NOUN: &'static str = "span";

    const HTTP_PATH: &'static str = "/v1/traces";
    const GRPC_PATH: &'static str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
    const REJECTED_KEY: &'static str = "rejectedSpans";
}

#[derive(Default)]
pub struct SpanIds {
    /// All zero unless it is valid.
    trace: [u8; 16],
    has_span: bool,
    has_bad_parent: bool,
}

impl Ids for SpanIds {
    #[inline]
    fn note(&mut self, number: u32, id: &[u8]) {
        match number {
            span::TRACE_ID => self.trace = id.try_into().unwrap_or_default(),
            span::SPAN_ID => self.has_span = id.len() == 8 && id != [0; 8],
            span::PARENT_SPAN_ID => {
                self.has_bad_parent = id.len() != 8 && id.iter().any(|byte| *byte != 0);
            }
            _ => {}
        }
    }

    #[inline]
    fn trace_id(&self) -> Result<[u8; 16], &'static str> {
        if self.trace == [0; 16] {
            return Err("needs a trace id of 16 bytes (32 hex digits), not all zero");
        }
        if !self.has_span {
            return Err("needs a span id of 8 bytes (16 hex digits), not all zero");
        }
        if self.has_bad_parent {
            return Err("needs a parent span id of 8 bytes (16 hex digits), or none");
        }
        Ok(self.trace)
    }
}
