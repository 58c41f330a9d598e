//! Which log events only repeat a call that a span or another event reports.
//!
//! Senders rarely give the two an id in common. Coding agents log a call with the same tokens at
//! the moment that it ends, and that is all there is to go by.

use foldhash::{HashMap, HashSet};

use super::call::{fill, same_id};
use crate::genai::derive::GenAi;
use crate::support::clock::NANOS_PER_SECOND;

/// How far an event may lie outside its twin.
pub const TWIN_SLACK: u64 = 2 * NANOS_PER_SECOND;
/// An event is compared with this many reports before it and after it, for each of its keys.
const NEIGHBOURS: usize = 32;

/// One report of a call, by a span or by an event.
pub struct Sighting {
    /// Empty for a span.
    pub event_name: String,
    pub trace_id: Option<[u8; 16]>,
    /// Of the span, or of the one in which the event was logged.
    pub span_id: [u8; 8],
    pub start: u64,
    pub end: u64,
    pub service: String,
    pub counts: bool,
    pub call: GenAi,
}

/// What twins have in common, one at least.
#[derive(PartialEq, Eq, Hash)]
pub enum TwinKey {
    Span([u8; 16], [u8; 8]),
    Trace([u8; 16]),
    Input(u32),
}

impl Sighting {
    pub fn keys(&self) -> impl Iterator<Item = TwinKey> + use<> {
        let usage = self.call.usage.unwrap_or_default();
        let cached = usage.cache_read.saturating_add(usage.cache_write);
        let uncached = (cached > 0).then(|| usage.input.saturating_sub(cached));
        let inputs = std::iter::once(usage.input).chain(uncached);
        let span_id = self.span_id;
        let places = move |id| [TwinKey::Span(id, span_id), TwinKey::Trace(id)];
        let places = self.trace_id.into_iter().flat_map(places);
        inputs.map(TwinKey::Input).chain(places)
    }

    fn is_event(&self) -> bool {
        !self.event_name.is_empty()
    }

    fn is_logged_in(&self, span: &Self) -> bool {
        let is_same_trace = self.trace_id.is_some() && self.trace_id == span.trace_id;
        is_same_trace && self.span_id == span.span_id && !span.is_event()
    }

    fn has_tokens_of(&self, other: &Self) -> bool {
        self.call.accounts_for(&other.call) || other.call.accounts_for(&self.call)
    }

    /// For an event. Of two events, the one whose name sorts first stands for both.
    fn repeats(&self, other: &Self) -> bool {
        let (own, others) = (&self.call, &other.call);
        if other.event_name >= self.event_name || differ(&own.response_id, &others.response_id) {
            return false;
        }
        if self.is_logged_in(other) {
            return self.has_tokens_of(other)
                || others.is_model_call()
                || others.tokens() == [0, 0];
        }
        let is_near = other.start <= self.end.saturating_add(TWIN_SLACK)
            && self.end <= other.end.saturating_add(TWIN_SLACK);
        let is_related = match (self.trace_id, other.trace_id) {
            _ if same_id(own, others) => true,
            (Some(own), Some(others)) => own == others,
            _ => {
                self.service == other.service
                    && !differ(&own.thread_id, &others.thread_id)
                    && !differ(&own.user_id, &others.user_id)
            }
        };
        is_near && is_related && self.has_tokens_of(other)
    }

    /// For an event, in a span that has the total of several calls and counts for them.
    fn is_part_of(&self, span: &Self) -> bool {
        let (own, total) = (self.call.tokens(), span.call.tokens());
        self.is_logged_in(span)
            && span.counts
            && !differ(&self.call.response_id, &span.call.response_id)
            && own[0] <= total[0]
            && own[1] <= total[1]
    }
}

fn differ(one: &str, other: &str) -> bool {
    !one.is_empty() && !other.is_empty() && one != other
}

/// Stops counting each event that repeats another report, which learns what only the event knows.
/// A report stands for one event of each name, so two calls with equal tokens stay two.
pub fn merge_twins(all: &mut [Sighting]) {
    let mut pairs = neighbours(all);
    pairs.sort_by_cached_key(|&(event, other)| {
        let (event, other) = (&all[event], &all[other]);
        let doubts = [
            other.is_event(),
            !other.counts,
            !event.is_logged_in(other),
            !event.has_tokens_of(other),
        ];
        (doubts, event.end.abs_diff(other.end), event.end, other.end)
    });
    let (mut merged, mut taken) = (HashSet::default(), HashSet::default());
    for &(event, other) in &pairs {
        if merged.contains(&event)
            || !all[event].repeats(&all[other])
            || !taken.insert((other, all[event].event_name.clone()))
        {
            continue;
        }
        merged.insert(event);
        all[event].counts = false;
        let (twin, call) = (all[event].call.clone(), &mut all[other].call);
        call.learn_from(&twin);
        fill(&mut call.operation, &twin.operation);
        call.inherit(&twin.agent, &twin.thread_id, &twin.user_id);
    }
    for (event, span) in pairs {
        all[event].counts &= !all[event].is_part_of(&all[span]);
    }
}

/// Each event with the reports that it may repeat.
fn neighbours(all: &[Sighting]) -> Vec<(usize, usize)> {
    let mut by_end = Vec::from_iter(0..all.len());
    by_end.sort_by_key(|at| all[*at].end);
    let mut by_key = HashMap::<_, Vec<usize>>::default();
    for at in by_end {
        for key in all[at].keys() {
            by_key.entry(key).or_default().push(at);
        }
    }
    let mut pairs = Vec::new();
    for (key, group) in by_key {
        // A span's own events may be many, and far from its end.
        let own_span = match key {
            TwinKey::Span(..) => group.iter().find(|at| !all[**at].is_event()),
            _ => None,
        };
        for (place, &event) in group.iter().enumerate() {
            if !all[event].is_event() {
                continue;
            }
            let near = place.saturating_sub(NEIGHBOURS)..group.len().min(place + NEIGHBOURS + 1);
            let may_repeat = |other: &&usize| {
                all[event].repeats(&all[**other]) || all[event].is_part_of(&all[**other])
            };
            let others = group[near].iter().chain(own_span).filter(may_repeat);
            pairs.extend(others.map(|other| (event, *other)));
        }
    }
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}
