//! The spans of one trace that a search matched.

use std::cmp::Reverse;

use crate::signals::spans::ids::SpanId;
use crate::traceql::{Field, Value};

pub const MAX_SPANS_PER_SET: usize = 100;
/// Of one trace. Those with the longest spans are kept.
pub(super) const MAX_SETS: usize = 100;

pub struct Matches {
    /// Of all sets, each span once.
    pub count: u64,
    /// At least one, in the order of their first spans.
    pub sets: Vec<SpanSet>,
}

pub struct SpanSet {
    /// At least one, the longest first. They may be fewer than `count`.
    pub spans: Vec<MatchedSpan>,
    pub count: u64,
    /// The set's groups and aggregates, named as the query wrote them: `by(name)`, `count()`.
    pub attributes: Vec<(String, Value)>,
}

#[derive(Clone)]
pub struct MatchedSpan {
    pub span_id: SpanId,
    pub service: String,
    pub name: String,
    pub start_nanos: u64,
    pub duration_nanos: u64,
    /// Those that were asked for, and that the span has.
    pub fields: Vec<(Field, Value)>,
}

/// The least comes first in a set.
pub(super) fn rank(duration_nanos: u64, span_id: SpanId) -> impl Ord {
    (Reverse(duration_nanos), span_id)
}

impl Matches {
    pub fn longest(&self) -> Option<&MatchedSpan> {
        self.sets.first()?.spans.first()
    }
}
