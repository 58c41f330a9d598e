//! What a piece holds of each trace, as far as the counting of model calls needs it.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use foldhash::HashMap;

use super::rows::{BUCKET_SECONDS, MAX_START_NANOS};
use crate::genai::{GenAi, Member};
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

impl Outline {
    pub fn member(&self) -> Member<'_> {
        static NO_FACTS: LazyLock<GenAi> = LazyLock::new(GenAi::default);
        Member {
            id: self.span_id,
            parent: self.parent_span_id,
            start: self.start_nanos,
            end: self.start_nanos.saturating_add(self.duration_nanos),
            genai: self.facts.as_ref().map_or(&*NO_FACTS, |facts| &facts.genai),
        }
    }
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

pub struct SeenTrace {
    pub trace_id: TraceId,
    pub role: Role,
    /// The id of its one span that has facts, if it has exactly one.
    pub only_span: Option<SpanId>,
    pub received_day: u16,
    /// From the first start to the last end.
    pub nanos: (u64, u64),
    /// Kept only if the role is [`Role::Calls`], and plain spans only if they could link others.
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
        if self.only_span.is_some() {
            return true;
        }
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
pub struct Seen {
    pub traces: HashMap<TraceId, SeenTrace>,
    /// Of all its spans.
    pub span_ids: Vec<SpanId>,
}

impl Seen {
    /// Notes that the piece has spans of this trace, which ran during `nanos`.
    pub fn note(&mut self, trace_id: TraceId, day: u16, nanos: (u64, u64)) {
        let trace = self.traces.entry(trace_id).or_insert(SeenTrace {
            trace_id,
            role: Role::Plain,
            only_span: None,
            received_day: day,
            nanos,
            spans: Vec::new(),
        });
        trace.received_day = trace.received_day.max(day);
        trace.nanos = (trace.nanos.0.min(nanos.0), trace.nanos.1.max(nanos.1));
    }

    /// Notes that one span of a noted trace has facts.
    pub fn note_facts(&mut self, trace_id: TraceId, span_id: SpanId, facts: &Facts) {
        let Some(trace) = self.traces.get_mut(&trace_id) else {
            return;
        };
        trace.only_span = (trace.role == Role::Plain).then_some(span_id);
        trace.role = match facts.genai.is_report() {
            true => Role::Calls,
            false => trace.role.max(Role::Context),
        };
    }

    /// Keeps those of a trace's spans that are needed. Call it once all is noted.
    pub fn keep(&mut self, trace_id: TraceId, spans: impl Iterator<Item = Outline>) {
        let trace = self.traces.get_mut(&trace_id);
        let Some(trace) = trace.filter(|trace| trace.role == Role::Calls) else {
            return;
        };
        let may_link = trace.only_span.is_none();
        trace
            .spans
            .extend(spans.filter(|span| may_link || span.facts.is_some()));
    }
}
