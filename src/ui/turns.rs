//! Sorts a conversation's messages and traces into turns.

use std::sync::Arc;

use super::format::Moment;
use crate::domains::memory::{Message, Role};
use crate::signals::spans::query::Summary;

/// A user's message and all that answers it.
pub struct Turn<'a> {
    pub start: Moment,
    pub messages: Vec<&'a Message>,
    pub traces: Vec<&'a Summary>,
    /// The trace that the user's message seems to have begun.
    began: Option<usize>,
}

impl Turn<'_> {
    fn new(start: Moment, began: Option<usize>) -> Self {
        Self {
            start,
            messages: Vec::new(),
            traces: Vec::new(),
            began,
        }
    }
}

fn start(trace: &Summary) -> Moment {
    Moment::from_nanos(trace.start_nanos)
}

/// Both lists are oldest first. Without messages, each trace is a turn.
pub fn sort<'a>(messages: &'a [Arc<Message>], traces: &'a [Summary]) -> Vec<Turn<'a>> {
    if messages.is_empty() {
        let alone = |trace| Turn {
            traces: vec![trace],
            ..Turn::new(start(trace), None)
        };
        return traces.iter().map(alone).collect();
    }
    let place_of = |message: &Arc<Message>| {
        let id = message.trace_id()?;
        traces.iter().position(|trace| trace.trace_id == id)
    };
    let named = Vec::from_iter(messages.iter().map(place_of));
    let is_named = Vec::from_iter((0..traces.len()).map(|it| named.contains(&Some(it))));
    let mut turns: Vec<Turn> = Vec::new();
    for (message, trace) in messages.iter().zip(named) {
        if message.role == Role::User || turns.is_empty() {
            let time = Moment::from(message.created_at);
            let began = trace.or_else(|| begun_at(time, traces, &is_named, &turns));
            turns.push(Turn::new(time, began));
        }
        // Where turns overlap, a reply may come after a later turn's question.
        let asked = trace.and_then(|_| turns.iter().rposition(|turn| turn.began == trace));
        let place = asked.unwrap_or(turns.len() - 1);
        let turn = &mut turns[place];
        turn.messages.push(message);
        if let Some(trace) = trace.map(|place| &traces[place])
            && !turn.traces.iter().any(|it| it.trace_id == trace.trace_id)
        {
            turn.traces.push(trace);
        }
    }
    for (trace, _) in traces.iter().zip(is_named).filter(|(_, named)| !named) {
        let place = place_by_time(trace, &turns);
        turns[place].traces.push(trace);
    }
    turns
}

/// Only replies name their traces. A question goes with the first named trace that was running and
/// has none yet, or else with the last that was running.
fn begun_at(time: Moment, traces: &[Summary], is_named: &[bool], turns: &[Turn]) -> Option<usize> {
    let was_running = |place: &usize| {
        let trace = &traces[*place];
        is_named[*place] && (start(trace).nanos()..=trace.end_nanos).contains(&time.nanos())
    };
    let running = Vec::from_iter((0..traces.len()).filter(was_running));
    let is_unasked = |place: &&usize| turns.iter().all(|turn| turn.began != Some(**place));
    running.iter().find(is_unasked).or(running.last()).copied()
}

/// The first turn without a trace that began while this one ran, or else the last that began before it.
fn place_by_time(trace: &Summary, turns: &[Turn]) -> usize {
    let next = turns.partition_point(|turn| turn.start < start(trace));
    let mut within = (next..turns.len()).filter(|it| turns[*it].start.nanos() <= trace.end_nanos);
    let first = within.clone().next();
    let free = within.find(|it| turns[*it].traces.is_empty());
    free.or(first).unwrap_or(next.saturating_sub(1))
}
