//! Sorts a conversation's messages and traces into turns.

use std::ops::Range;
use std::sync::Arc;

use crate::domains::memory::{Message, Role};
use crate::signals::spans::query::Summary;
use crate::ui::format::Moment;

/// A question that is this near to the start of a trace was asked as that began.
const NEAR_NANOS: u64 = 2_000_000_000;

/// A user's message and all that answers it.
pub struct Turn<'a> {
    pub start: Moment,
    pub messages: Vec<&'a Message>,
    pub traces: Vec<&'a Summary>,
}

/// A message that begins a turn.
struct Question {
    /// Among the messages.
    place: usize,
    nanos: u64,
    /// The trace that it began.
    trace: Option<usize>,
}

/// Both lists are oldest first. Only the messages at `shown` are kept, with the traces of their turns.
/// Without messages, each trace is a turn.
pub fn sort<'a>(
    messages: &'a [Arc<Message>],
    shown: Range<usize>,
    traces: &'a [Summary],
) -> Vec<Turn<'a>> {
    let alone = |trace: &'a Summary| Turn {
        start: Moment::from_nanos(trace.start_nanos),
        messages: Vec::new(),
        traces: vec![trace],
    };
    if messages.is_empty() {
        return traces.iter().map(alone).collect();
    }
    let named = Vec::from_iter(messages.iter().map(|message| {
        let id = message.trace_id()?;
        traces.iter().position(|trace| trace.trace_id == id)
    }));
    let questions = questions(messages, &named, traces);
    let mut turns = Vec::from_iter(questions.iter().map(|question| Turn {
        start: Moment::from_nanos(question.nanos),
        messages: Vec::new(),
        traces: Vec::new(),
    }));
    let begun_by = |trace: usize| questions.iter().position(|it| it.trace == Some(trace));
    let turn_of = |place: usize| {
        // Where turns overlap, a reply may come after a later turn's question.
        let asked = named[place].and_then(begun_by);
        asked.unwrap_or_else(|| {
            questions
                .partition_point(|it| it.place <= place)
                .saturating_sub(1)
        })
    };
    for place in shown {
        turns[turn_of(place)].messages.push(&messages[place]);
    }
    let mut unstored = Vec::new();
    for (index, trace) in traces.iter().enumerate() {
        let reply = named.iter().position(|it| *it == Some(index));
        let own = begun_by(index).or(reply.map(turn_of));
        let place = own.unwrap_or_else(|| last_before(trace, &questions));
        // Mastra saves no message of a turn that fails, whose trace is then not that of the turn before.
        let is_over = |other: usize| traces[other].end_nanos < trace.start_nanos;
        let is_lost =
            own.is_none() && trace.counts.errors > 0 && questions[place].trace.is_some_and(is_over);
        match is_lost {
            true => unstored.extend((!turns[place].messages.is_empty()).then(|| alone(trace))),
            false => turns[place].traces.push(trace),
        }
    }
    turns.retain(|turn| !turn.messages.is_empty());
    turns.extend(unstored);
    turns.sort_by_key(|turn| turn.start);
    turns
}

/// There is at least one. Only replies name their traces, so questions get theirs by time. Named
/// traces choose first. The closest pairs are made, and then each trace in turn takes the nearest free question.
fn questions(
    messages: &[Arc<Message>],
    named: &[Option<usize>],
    traces: &[Summary],
) -> Vec<Question> {
    let places =
        (0..messages.len()).filter(|place| *place == 0 || messages[*place].role == Role::User);
    let mut questions = Vec::from_iter(places.map(|place| Question {
        place,
        nanos: Moment::from(messages[place].created_at).nanos(),
        trace: None,
    }));
    let mut pairs = Vec::new();
    for (index, trace) in traces.iter().enumerate() {
        let reply = named.iter().position(|it| *it == Some(index));
        // A question may be dated a little before its trace, or at any time while that runs.
        let earliest = last_before(trace, &questions);
        for (at, question) in questions.iter().enumerate().skip(earliest) {
            if question.nanos <= trace.end_nanos && reply.is_none_or(|it| question.place <= it) {
                let distance = question.nanos.abs_diff(trace.start_nanos);
                pairs.push((
                    reply.is_none(),
                    distance.min(NEAR_NANOS),
                    index,
                    distance,
                    at,
                ));
            }
        }
    }
    pairs.sort_unstable();
    let mut is_paired = vec![false; traces.len()];
    for (_, _, index, _, at) in pairs {
        if !is_paired[index] && questions[at].trace.is_none() {
            (is_paired[index], questions[at].trace) = (true, Some(index));
        }
    }
    // One call of an agent may have several messages of the user in a row.
    let mut last_place = 0;
    questions.dedup_by(|next, first| {
        let follows = next.place == std::mem::replace(&mut last_place, next.place) + 1;
        let was_running = first
            .trace
            .is_some_and(|it| next.nanos <= traces[it].end_nanos);
        follows && was_running && next.trace.is_none()
    });
    questions
}

/// Or the first question, if all come later.
fn last_before(trace: &Summary, questions: &[Question]) -> usize {
    let earlier = questions.partition_point(|it| it.nanos < trace.start_nanos);
    earlier.saturating_sub(1)
}
