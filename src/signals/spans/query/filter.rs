//! What a search or a statistic is about: a range of time, a predicate, and perhaps TraceQL.

use std::sync::Arc;

use super::predicate::{Column, Predicate};
use crate::signals::spans::block::MAX_START_NANOS;
use crate::support::clock::NANOS_PER_SECOND;
use crate::traceql::{self, Body, Pipeline, Query};

/// How far beyond the range a query looks for the other spans of a trace.
const MARGIN: u64 = 3600 * NANOS_PER_SECOND;

/// Of spans' starts, in Unix nanoseconds: from `from`, and before `to`.
#[derive(Clone, Copy, Default)]
pub struct TimeRange {
    pub from: Option<u64>,
    pub to: Option<u64>,
}

impl TimeRange {
    pub(super) fn between((from, to): (u64, u64)) -> Self {
        let (from, to) = (Some(from), Some(to));
        Self { from, to }
    }

    /// True in any of them.
    pub(super) fn any(ranges: impl IntoIterator<Item = Self>) -> Predicate {
        Predicate::simplest_any(ranges.into_iter().map(Self::predicate))
    }

    /// Clamped to what the table can hold.
    pub fn bounds(self) -> (u64, u64) {
        let within = |nanos: u64| nanos.min(MAX_START_NANOS + 1);
        (
            within(self.from.unwrap_or(0)),
            within(self.to.unwrap_or(u64::MAX)),
        )
    }

    /// Rounded outwards to whole seconds.
    pub(super) fn seconds(self) -> (u64, u64) {
        let (from, to) = self.bounds();
        (from / NANOS_PER_SECOND, to.div_ceil(NANOS_PER_SECOND))
    }

    pub fn horizon(self) -> Self {
        self.widened(MARGIN)
    }

    /// Widens the range in which some spans start to the calls that were logged in them, which start
    /// when they are logged unless the event has a duration.
    pub(super) fn with_logged_calls(self) -> Self {
        self.widened(15 * 60 * NANOS_PER_SECOND)
    }

    pub(super) fn widened(self, nanos: u64) -> Self {
        Self {
            from: self.from.map(|from| from.saturating_sub(nanos)),
            to: self.to.map(|to| to.saturating_add(nanos)),
        }
    }

    pub fn within(self, other: Self) -> Self {
        Self {
            from: self.from.max(other.from),
            to: self.to.into_iter().chain(other.to).min(),
        }
    }

    pub fn predicate(self) -> Predicate {
        let (from, to) = self.bounds();
        // With <, an end on a bucket's boundary would have ClickHouse read the next bucket too.
        let until = Column::StartNanos.at_most(to.cast_signed() - 1);
        Column::StartNanos.at_least(from).and(until)
    }
}

/// A span matches if it starts in the range, meets the predicate, and is a result of the query.
/// `SpanReader::span_predicate` makes one predicate of the three.
#[derive(Clone)]
pub struct Filter {
    pub range: TimeRange,
    pub(super) predicate: Predicate,
    /// Never one for metrics.
    pub(super) query: Option<Arc<Query>>,
    /// It is what `SpanReader::resolved` gave.
    pub(super) is_resolved: bool,
}

impl Filter {
    /// Every span of the range.
    pub fn during(range: TimeRange) -> Self {
        Self {
            range,
            predicate: Predicate::TRUE,
            query: None,
            is_resolved: false,
        }
    }

    pub fn and(self, other: Predicate) -> Self {
        Self {
            predicate: self.predicate.and(other),
            is_resolved: false,
            ..self
        }
    }

    /// A filter has one query, so this replaces any before it.
    pub fn and_query(self, text: &str) -> Result<Self, traceql::Error> {
        Ok(self.and_parsed(traceql::parse(text)?.for_spans()?))
    }

    pub(super) fn and_parsed(self, query: Query) -> Self {
        Self {
            query: Some(Arc::new(query)),
            is_resolved: false,
            ..self
        }
    }

    pub fn has_query(&self) -> bool {
        self.query.is_some()
    }

    /// Whether it asks for more than a range.
    pub fn is_selective(&self) -> bool {
        self.has_query() || !self.predicate.is_true()
    }

    pub(super) fn pipeline(&self) -> Option<&Pipeline> {
        match &self.query.as_deref()?.body {
            Body::Spans(pipeline) => Some(pipeline),
            Body::Metrics(_) => None,
        }
    }
}
