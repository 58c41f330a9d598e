//! What a piece holds of each trace, as far as the counting of model calls needs it.

use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::rows::{BUCKET_SECONDS, MAX_START_NANOS};
use crate::genai::GenAi;
use crate::signals::spans::ids::{SpanId, TraceId};
use crate::support::clock::NANOS_PER_SECOND;
use crate::support::tree;

/// The characters of a service's name that the table of model calls keeps.
pub const MAX_SERVICE_CHARS: usize = 512;

/// A span without its payload.
#[derive(Clone)]
pub struct Outline {
    pub span_id: SpanId,
    pub parent_span_id: SpanId,
    pub start_nanos: u64,
    pub duration_nanos: u64,
    pub version: u64,
    pub facts: Option<Box<Facts>>,
}

#[derive(Clone)]
pub struct Facts {
    pub genai: GenAi,
    pub service: String,
}

impl Facts {
    /// `None` for a span that has no bearing on model calls.
    pub fn of(genai: GenAi, service: &str) -> Option<Box<Self>> {
        let service = match genai.is_report() {
            true => service.chars().take(MAX_SERVICE_CHARS).collect(),
            false if genai.is_context() => String::new(),
            false => return None,
        };
        Some(Box::new(Self { genai, service }))
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub enum Role {
    Plain,
    /// Some span names an agent, a tool, a user or a conversation.
    Context,
    /// Some span reports tokens or a cost.
    Calls,
}

impl Role {
    pub fn of(facts: Option<&Facts>) -> Self {
        match facts {
            None => Self::Plain,
            Some(facts) if facts.genai.is_report() => Self::Calls,
            Some(_) => Self::Context,
        }
    }
}

pub struct SeenTrace {
    pub trace_id: TraceId,
    pub role: Role,
    pub received_day: u16,
    /// From the first start to the last end.
    pub nanos: (u64, u64),
    /// Kept only if the role is [`Role::Calls`].
    pub spans: Vec<Outline>,
}

impl SeenTrace {
    /// The buckets in which spans that belong with these are most likely to lie.
    pub fn nearby_buckets(&self) -> RangeInclusive<u32> {
        let seconds = |nanos: u64| (nanos.min(MAX_START_NANOS) / NANOS_PER_SECOND) as u32;
        let (first, last) = (seconds(self.nanos.0), seconds(self.nanos.1));
        first.saturating_sub(2 * BUCKET_SECONDS)..=last + BUCKET_SECONDS
    }

    /// Whether every span that matters hangs from one point, so that no plain span that is stored
    /// elsewhere can lie between two of them.
    pub fn is_connected(&self) -> bool {
        let links = self.spans.iter();
        let links = Vec::from_iter(links.map(|span| (span.span_id, Some(span.parent_span_id))));
        let (mut top, mut tops) = ([0; 8], Vec::new());
        for node in tree::order(&links) {
            let span = &self.spans[node.index];
            if node.parent.is_none() {
                top = span.parent_span_id;
            }
            tops.extend(span.facts.is_some().then_some(top));
        }
        tops.windows(2).all(|pair| pair[0] == pair[1])
    }
}

#[derive(Default)]
pub struct Seen(HashMap<TraceId, SeenTrace>);

impl Seen {
    /// Notes that the piece has spans of this trace, which ran during `nanos`.
    pub fn note(&mut self, trace_id: TraceId, role: Role, day: u16, nanos: (u64, u64)) {
        let trace = self.0.entry(trace_id).or_insert(SeenTrace {
            trace_id,
            role,
            received_day: day,
            nanos,
            spans: Vec::new(),
        });
        trace.role = trace.role.max(role);
        trace.received_day = trace.received_day.max(day);
        trace.nanos = (trace.nanos.0.min(nanos.0), trace.nanos.1.max(nanos.1));
    }

    /// Where to keep the spans of a noted trace, if it has calls.
    pub fn spans_of(&mut self, trace_id: TraceId) -> Option<&mut Vec<Outline>> {
        let trace = self.0.get_mut(&trace_id)?;
        (trace.role == Role::Calls).then_some(&mut trace.spans)
    }

    pub fn into_traces(self) -> Vec<SeenTrace> {
        self.0.into_values().collect()
    }
}
