//! A trace's spans in the order of their tree, and what follows from that tree.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use crate::signals::spans::StoredSpan;
use crate::signals::spans::query::TokenTotals;
use crate::support::tree::{self, Node};
use crate::ui::format;

const STATUS_ERROR: i32 = 2;

/// A start and an end, in Unix nanoseconds.
pub type Stretch = (u64, u64);

/// The spans that count as model calls, by their ids in hex.
pub type Calls = HashMap<String, TokenTotals>;

/// A place is a span's position in this order.
pub struct Outline<'a> {
    spans: &'a [StoredSpan],
    calls: &'a Calls,
    /// If not, a span's parent and descendants may be missing here.
    pub is_whole: bool,
    /// The trace's start, where that is known.
    pub origin: Option<u64>,
    /// The span in which the model's last word was logged, where no span has it.
    pub logged_reply: Option<String>,
    pub nodes: Vec<Node>,
    /// The place after each span's last descendant.
    ends: Vec<usize>,
}

pub fn failed(span: &StoredSpan) -> bool {
    span.status().0 == STATUS_ERROR
}

pub fn stretch(span: &StoredSpan) -> Stretch {
    let start = span.span.start_time_unix_nano;
    (start, start + span.duration_nanos())
}

impl<'a> Outline<'a> {
    pub fn whole(spans: &'a [StoredSpan], calls: &'a Calls) -> Self {
        let origin = spans.iter().map(|span| stretch(span).0).min();
        Self {
            is_whole: true,
            ..Self::partial(spans, calls, origin)
        }
    }

    pub fn partial(spans: &'a [StoredSpan], calls: &'a Calls, origin: Option<u64>) -> Self {
        let nodes = tree::order(&Vec::from_iter(spans.iter().map(StoredSpan::link)));
        let mut ends = Vec::from_iter(1..=nodes.len());
        for (place, node) in nodes.iter().enumerate().rev() {
            if let Some(parent) = node.parent {
                ends[parent] = ends[parent].max(ends[place]);
            }
        }
        Self {
            spans,
            calls,
            is_whole: false,
            origin,
            logged_reply: None,
            nodes,
            ends,
        }
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn span(&self, place: usize) -> &'a StoredSpan {
        &self.spans[self.nodes[place].index]
    }

    pub fn find(&self, span_id: &str) -> Option<usize> {
        let id = hex::decode(span_id).ok()?;
        (0..self.len()).find(|place| self.span(*place).span.span_id == id)
    }

    /// The span and its descendants.
    pub fn family(&self, place: usize) -> Range<usize> {
        place..self.ends[place]
    }

    /// It names a parent that is missing, or that is its own descendant.
    pub fn is_detached(&self, place: usize) -> bool {
        self.is_whole
            && self.nodes[place].parent.is_none()
            && !self.span(place).span.parent_span_id.is_empty()
    }

    pub fn extent(&self, places: Range<usize>) -> Stretch {
        let stretches = places.map(|place| stretch(self.span(place)));
        let extent = stretches.reduce(|(from, to), (start, end)| (from.min(start), to.max(end)));
        extent.unwrap_or_default()
    }

    /// Those of the places that `test` holds for, and for none of whose descendants it does.
    fn innermost(&self, places: Range<usize>, test: fn(&StoredSpan) -> bool) -> Vec<usize> {
        let found = Vec::from_iter(places.filter(|place| test(self.span(*place))));
        let next = found.iter().skip(1).chain([&usize::MAX]);
        let pairs = found.iter().zip(next);
        let innermost = pairs.filter(|(place, next)| **next >= self.ends[**place]);
        innermost.map(|(place, _)| *place).collect()
    }

    /// A span with usage below it only repeats that.
    fn model_calls(&self, places: Range<usize>) -> Vec<usize> {
        self.innermost(places, |span| span.genai.usage.is_some())
    }

    /// What someone most likely came for: where an error began, or the model's last word.
    pub fn most_telling(&self, places: Range<usize>) -> usize {
        let error = self.innermost(places.clone(), failed).first().copied();
        let answer = || {
            self.innermost(places.clone(), |span| span.record().has_reply())
                .pop()
        };
        let logged = || {
            self.find(self.logged_reply.as_ref()?)
                .filter(|it| places.contains(it))
        };
        let call = || self.model_calls(places.clone()).pop();
        let telling = error.or_else(answer).or_else(logged).or_else(call);
        telling.unwrap_or(places.start)
    }

    /// The last span that `test` holds for, and for none of whose ancestors it does.
    pub fn last_outermost(&self, test: fn(&StoredSpan) -> bool) -> Option<usize> {
        let (mut place, mut found) = (0, None);
        while place < self.len() {
            if test(self.span(place)) {
                (found, place) = (Some(place), self.ends[place]);
            } else {
                place += 1;
            }
        }
        found
    }

    /// The tokens of these spans and their cost, each with a label, as far as there are any.
    pub fn usage(&self, places: Range<usize>) -> Vec<(&'static str, String)> {
        if self.calls.is_empty() {
            return Vec::new();
        }
        let spans = places.map(|place| self.span(place));
        let calls = spans.filter_map(|span| self.calls.get(&hex::encode(&span.span.span_id)));
        format::usage(&TokenTotals::sum(calls))
    }

    /// For each place, when the span at `root` was waiting for that very span.
    pub fn critical_path(&self, root: usize) -> Vec<Vec<Stretch>> {
        let stretches = Vec::from_iter((0..self.len()).map(|place| stretch(self.span(place))));
        critical_path(&stretches, &self.ends, root)
    }
}

/// Walks back from each span's end: the child that finished last held it up, then the one that
/// was running when that child began or else finished last before it, and so on. The gaps are the span's own.
fn critical_path(stretches: &[Stretch], ends: &[usize], root: usize) -> Vec<Vec<Stretch>> {
    let mut own = vec![Vec::new(); stretches.len()];
    let mut waiting = vec![(root, stretches[root])];
    while let Some((place, (from, to))) = waiting.pop() {
        let mut children = Vec::new();
        let mut child = place + 1;
        while child < ends[place] {
            // A skewed clock or detached work may put a child beyond its parent.
            let (start, end) = stretches[child];
            children.push((child, start.max(from), end.min(to)));
            child = ends[child];
        }
        children.sort_by_key(|(.., end)| Reverse(*end));
        let mut cursor = to;
        for (child, start, end) in children {
            let end = end.min(cursor);
            if start < end {
                own[place].extend((end < cursor).then_some((end, cursor)));
                waiting.push((child, (start, end)));
                cursor = start;
            }
        }
        own[place].extend((from < cursor).then_some((from, cursor)));
    }
    own
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_critical_path_covers_the_root_once_and_skips_what_ran_alongside() {
        let root = (10, 100);
        let (early, alongside, slow, within, detached) =
            ((0, 30), (40, 50), (35, 90), (60, 95), (120, 130));
        let stretches = [root, early, alongside, slow, within, detached];
        let expected: [&[Stretch]; 6] = [
            &[(90, 100), (30, 35)],
            &[(10, 30)],
            &[],
            &[(35, 60)],
            &[(60, 90)],
            &[],
        ];
        assert_eq!(critical_path(&stretches, &[6, 2, 3, 5, 5, 6], 0), expected);
    }

    #[test]
    fn a_child_that_overlaps_the_next_is_on_the_path_until_that_begins() {
        let path = critical_path(&[(0, 1000), (0, 900), (850, 1000)], &[3, 2, 3], 0);
        assert_eq!(path, [vec![], vec![(0, 850)], vec![(850, 1000)]]);
    }
}
