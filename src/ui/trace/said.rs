//! What was said in a span, or in the turn that a trace is.

use std::collections::HashSet;

use super::outline::{Calls, Outline};
use crate::api::problem::Problem;
use crate::api::traces::not_found;
use crate::genai::exchange::{Message, Part, Role};
use crate::signals::logs::{LogFilter, LogPage, LogReader, StoredLog};
use crate::signals::spans::query::TimeRange;
use crate::signals::spans::{self, SpanId, StoredSpan, TraceId};
use crate::support::work::blocking;
use crate::ui::attributes::MAX_ITEMS;
use crate::ui::visit::Visit;

/// A trace with more spans is shown in parts.
pub const MAX_SHOWN_WHOLE: usize = 50_000;

/// The newest of the span's records, oldest first.
pub async fn logs(span: &StoredSpan, reader: &LogReader) -> Result<LogPage, spans::Error> {
    let filter = LogFilter {
        trace_id: Some(span.trace_id),
        span_id: SpanId::try_from(&*span.span.span_id).ok(),
        ..LogFilter::default()
    };
    let mut found = reader.search(&filter, MAX_ITEMS, None).await?;
    found.logs.reverse();
    Ok(found)
}

/// A sender may write a message both ways, so a kind of event that the span has is not added.
pub fn exchange(span: &StoredSpan, logs: &[StoredLog]) -> Vec<Message> {
    let mut record = span.record();
    let known: HashSet<_> = record.events.iter().map(|event| event.name).collect();
    let events = logs.iter().map(StoredLog::event);
    let events = events.filter(|event| event.is_of_its_span() && !known.contains(event.name));
    record.events.extend(events);
    record.exchange()
}

/// The last question of a span's exchange, and all that follows it.
pub struct Turn {
    pub span: StoredSpan,
    pub messages: Vec<Message>,
    /// As any span of the trace names them.
    pub thread_id: String,
    pub user_id: String,
}

impl Turn {
    /// Of the given span, or else of the one that has the trace's answer.
    pub async fn read(
        visit: &Visit,
        id: TraceId,
        span_id: Option<SpanId>,
    ) -> Result<Self, Problem> {
        let reader = visit.spans()?;
        let mut spans = match (reader.trace(id, MAX_SHOWN_WHOLE).await?, span_id) {
            (Some(spans), _) if spans.is_empty() => return Err(not_found(id)),
            (Some(spans), _) => spans,
            (None, Some(span_id)) => {
                Vec::from_iter(reader.span(id, span_id, TimeRange::default()).await?)
            }
            (None, None) => return Err(Problem::invalid("span", "is needed in so large a trace")),
        };
        let named = |name: fn(&StoredSpan) -> &String| {
            let found = spans.iter().map(name).find(|name| !name.is_empty());
            found.cloned().unwrap_or_default()
        };
        let (thread_id, user_id) = (
            named(|it| &it.genai.thread_id),
            named(|it| &it.genai.user_id),
        );
        let chosen = blocking(move || {
            let (index, asked) = match span_id {
                Some(id) => (spans.iter().position(|it| it.span.span_id == id), None),
                None => {
                    let calls = Calls::new();
                    let outline = Outline::whole(&spans, &calls);
                    let place = answering(&outline);
                    (
                        Some(outline.nodes[place].index),
                        asked_above(&outline, place),
                    )
                }
            };
            Ok(index.map(|index| (spans.swap_remove(index), asked)))
        });
        let chosen = chosen.await.map_err(Problem::internal)?;
        let (span, asked) =
            chosen.ok_or_else(|| Problem::not_found("the trace has no such span"))?;
        let logs = logs(&span, visit.logs()).await?.logs;
        let turn = blocking(move || {
            let mut messages = exchange(&span, &logs);
            match messages.iter().rposition(is_question) {
                Some(last) => drop(messages.drain(..last)),
                None => drop(messages.splice(..0, asked)),
            }
            Ok(Self {
                span,
                messages,
                thread_id,
                user_id,
            })
        });
        turn.await.map_err(Problem::internal)
    }

    pub fn question(&self) -> String {
        let asked = self.messages.first().filter(|it| is_question(it));
        asked.map(words).unwrap_or_default()
    }

    pub fn answer(&self) -> String {
        let is_reply = |it: &&Message| matches!(it.role, Role::Assistant | Role::Output);
        let mut replies = self.messages.iter().rev().filter(is_reply).map(words);
        replies.find(|text| !text.is_empty()).unwrap_or_default()
    }
}

/// An outer span is an agent's, whose model calls may also make a title or a summary. One that only
/// wraps a function has arguments, and nothing that a user said.
fn answering(outline: &Outline) -> usize {
    let has_reply = |span: &StoredSpan| span.record().has_reply();
    let answers_a_user = |span: &StoredSpan| {
        let record = span.record();
        record.has_reply()
            && record
                .exchange()
                .iter()
                .any(|it| matches!(it.role, Role::User))
    };
    let found = outline.last_outermost(answers_a_user);
    let found = found.or_else(|| outline.last_outermost(has_reply));
    found.unwrap_or_else(|| outline.most_telling(0..outline.len()))
}

fn is_question(message: &Message) -> bool {
    matches!(message.role, Role::User | Role::Input) && !words(message).is_empty()
}

/// Some senders note the question only on a span above the model's calls.
fn asked_above(outline: &Outline, place: usize) -> Option<Message> {
    let parent = |place: &usize| outline.nodes[*place].parent;
    let mut above = std::iter::successors(parent(&place), parent);
    above.find_map(|it| {
        exchange(outline.span(it), &[])
            .into_iter()
            .rfind(is_question)
    })
}

/// Its text and its data, without calls of tools and the like.
fn words(message: &Message) -> String {
    let texts = message.parts.iter().filter_map(|part| match part {
        Part::Text(text) => Some(text.clone()),
        Part::Data(data) => Some(format!("{data:#}")),
        _ => None,
    });
    Vec::from_iter(texts).join("\n\n")
}
