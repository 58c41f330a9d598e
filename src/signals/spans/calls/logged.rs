//! Model calls that log events report, as rows beside those of spans.

use super::row::CallRow;
use crate::genai::{self, GenAi, Logged};
use crate::signals::spans::block::{Facts, MAX_SERVICE_CHARS, Outline, Seen, received_day};
use crate::signals::spans::ids::{SpanId, TraceId};

pub struct LoggedCall {
    pub logged: Logged,
    pub event_name: String,
    /// The same in every copy of the record, and not zero.
    pub event_hash: u64,
    pub trace_id: Option<TraceId>,
    pub span_id: SpanId,
    pub time: u64,
    pub service: String,
    pub received_micros: u64,
}

impl From<LoggedCall> for CallRow {
    fn from(event: LoggedCall) -> Self {
        let start = event.time.saturating_sub(event.logged.duration_nanos);
        let mut row = Self::of_no_call(event.trace_id, event.span_id, start);
        row.duration_ns = event.time - start;
        row.counts = true;
        row.service = event.service.chars().take(MAX_SERVICE_CHARS).collect();
        row.event_name = event.event_name;
        row.event_hash = event.event_hash;
        row.span_version = event.received_micros;
        row.with_call(event.logged.call)
    }
}

/// The traces in which `events` were logged, as if a piece of spans had calls in them.
pub fn traces_of(events: &[CallRow]) -> Seen {
    let mut seen = Seen::default();
    for row in events {
        let (Some(trace_id), Some(facts)) = (row.trace_id, Facts::of(row.call(), "")) else {
            continue;
        };
        let nanos = (row.start_time as u64, row.end());
        seen.note(trace_id, received_day(row.span_version), nanos);
        seen.note_facts(trace_id, row.span_id, &facts);
    }
    // Any plain span may lie between an event and its agent.
    for trace in seen.traces.values_mut() {
        trace.only_span = None;
    }
    seen
}

/// Those of a trace's `events` that gain an agent, a conversation or a user from its `spans`.
pub fn charge(mut events: Vec<CallRow>, spans: &[Outline]) -> Vec<CallRow> {
    events.retain(|row| row.counts);
    if events.is_empty() {
        return events;
    }
    let mut calls: Vec<(SpanId, GenAi)> = Vec::new();
    calls.extend(events.iter().map(|row| (row.span_id, row.call())));
    genai::charge_events(
        &Vec::from_iter(spans.iter().map(Outline::member)),
        &mut calls,
    );
    let pairs = events.into_iter().zip(calls);
    let changed = pairs.filter(|(row, (_, call))| row.call() != *call);
    changed
        .map(|(row, (_, call))| row.with_call(call))
        .collect()
}
