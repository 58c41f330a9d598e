//! The one walk over a request before it is acknowledged.

use bytes::Bytes;

use super::fields::{Fields, Value};
use super::schema::{ANY_VALUE, Kind, Message, REQUEST, SPAN, span};
use super::{DecodeError, MAX_DEPTH, attributes, repair};

/// An `ExportTraceServiceRequest` in which every span has valid ids, all text is UTF-8, a single
/// message field occurs at most once, and a value has at most one member.
pub struct Request {
    pub bytes: Bytes,
    pub spans: u64,
    /// With repeats, though not from one span to the next.
    pub trace_ids: Vec<[u8; 16]>,
    pub findings: Findings,
}

/// What the sender should be told.
#[derive(Default)]
pub struct Findings {
    pub rejected_spans: u64,
    /// Why the first few were rejected.
    reasons: Vec<String>,
    pub replaced_texts: u64,
    profiling_indexes: u64,
}

const MAX_REASONS: usize = 5;

impl Findings {
    /// Empty if there is nothing to say.
    pub fn message(&self) -> String {
        let mut parts = Vec::new();
        if self.rejected_spans > 0 {
            let (count, reasons) = (self.rejected_spans, self.reasons.join("; "));
            parts.push(format!("Rejected {count} span(s): {reasons}."));
        }
        if self.replaced_texts > 0 {
            let count = self.replaced_texts;
            parts.push(format!(
                "Stored {count} text(s) with U+FFFD in place of invalid UTF-8."
            ));
        }
        if self.profiling_indexes > 0 {
            let count = self.profiling_indexes;
            parts.push(format!(
                "Ignored {count} *_strindex field(s), which are for profiles."
            ));
        }
        parts.join(" ")
    }
}

impl Request {
    pub fn check(bytes: Bytes) -> Result<Self, DecodeError> {
        let mut walk = Walk::default();
        walk.message(&REQUEST, &bytes, 0)?;
        let found = &walk.findings;
        let faults = found.rejected_spans + found.replaced_texts + found.profiling_indexes;
        Ok(Self {
            bytes: match faults > 0 || walk.irregular {
                true => repair::rewrite(&bytes).into(),
                false => bytes,
            },
            spans: walk.spans,
            trace_ids: walk.trace_ids,
            findings: walk.findings,
        })
    }
}

#[derive(Default)]
struct Walk {
    spans: u64,
    trace_ids: Vec<[u8; 16]>,
    findings: Findings,
    /// Legal protobuf that no encoder writes, and that later readers need not know.
    irregular: bool,
}

impl Walk {
    fn message(
        &mut self,
        message: &Message,
        bytes: &[u8],
        depth: usize,
    ) -> Result<(), DecodeError> {
        if depth > MAX_DEPTH {
            return Err(DecodeError::TooDeep);
        }
        let invalid = |why| DecodeError::Protobuf {
            message: message.name,
            why,
        };
        let (mut fields, mut seen, mut ids) = (Fields(bytes), 0u32, SpanIds::default());
        // The members of a value exclude each other, so they count as one field.
        let is_choice = message.is(&ANY_VALUE);
        let is_span = message.is(&SPAN);
        while let Some((number, value)) = fields.try_next().map_err(invalid)? {
            if is_span && number == span::ATTRIBUTES && attributes::is_plain(value.bytes()) {
                continue;
            }
            let Some(field) = message.field(number) else {
                self.irregular |= is_choice;
                continue;
            };
            if !field.repeated {
                let bit = if is_choice { 1 } else { 1 << number };
                self.irregular |= seen & bit != 0;
                seen |= bit;
            }
            match (field.kind, value) {
                (Kind::Text, Value::Delimited(text)) => {
                    let is_valid = text.is_ascii() || simdutf8::basic::from_utf8(text).is_ok();
                    self.findings.replaced_texts += u64::from(!is_valid);
                }
                (Kind::Message(inner), Value::Delimited(bytes)) => {
                    self.message(inner, bytes, depth + 1)?;
                }
                (Kind::Id(_), Value::Delimited(id)) => ids.note(number, id),
                (Kind::ProfilingIndex, Value::Varint(_)) => self.findings.profiling_indexes += 1,
                (Kind::Bytes, Value::Delimited(_))
                | (Kind::Bool | Kind::Uint32 | Kind::Int64 | Kind::Enum(..), Value::Varint(_))
                | (Kind::Fixed64 | Kind::Double, Value::Fixed64(_))
                | (Kind::Fixed32, Value::Fixed32(_))
                | (Kind::Retired, _) => {}
                _ => return Err(invalid("a field has the wrong wire type")),
            }
        }
        if is_span {
            self.span(&ids, bytes);
        }
        Ok(())
    }

    fn span(&mut self, ids: &SpanIds, bytes: &[u8]) {
        match ids.trace_id() {
            Ok(trace_id) => {
                self.spans += 1;
                if self.trace_ids.last() != Some(&trace_id) {
                    self.trace_ids.push(trace_id);
                }
            }
            Err(why) => self.reject(bytes, why),
        }
    }

    #[cold]
    fn reject(&mut self, bytes: &[u8], why: &str) {
        let found = &mut self.findings;
        found.rejected_spans += 1;
        if found.reasons.len() < MAX_REASONS {
            let place = self.spans + found.rejected_spans;
            let name = Fields(bytes).get(span::NAME);
            let name = String::from_utf8_lossy(&name[..name.len().min(80)]);
            found.reasons.push(format!("span {place} ({name:?}) {why}"));
        }
    }
}

#[derive(Default)]
pub(super) struct SpanIds<'a> {
    trace: &'a [u8],
    span: &'a [u8],
    parent: &'a [u8],
}

impl<'a> SpanIds<'a> {
    #[inline]
    pub fn note(&mut self, number: u32, id: &'a [u8]) {
        match number {
            span::TRACE_ID => self.trace = id,
            span::SPAN_ID => self.span = id,
            span::PARENT_SPAN_ID => self.parent = id,
            _ => {}
        }
    }

    /// The trace's id, or why the span cannot be stored.
    #[inline]
    pub fn trace_id(&self) -> Result<[u8; 16], &'static str> {
        let trace = <[u8; 16]>::try_from(self.trace)
            .ok()
            .filter(|id| *id != [0; 16]);
        let trace = trace.ok_or("needs a trace id of 16 bytes (32 hex digits), not all zero")?;
        if self.span.len() != 8 || self.span == [0; 8] {
            return Err("needs a span id of 8 bytes (16 hex digits), not all zero");
        }
        if self.parent.len() != 8 && self.parent.iter().any(|byte| *byte != 0) {
            return Err("needs a parent span id of 8 bytes (16 hex digits), or none");
        }
        Ok(trace)
    }
}
