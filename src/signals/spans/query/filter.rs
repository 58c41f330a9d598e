//! What a search or a statistic is about: a range of time, and a predicate.

use super::predicate::{Column, Predicate};
use crate::signals::spans::block::MAX_START_NANOS;
use crate::support::clock::NANOS_PER_SECOND;

/// Of spans' starts, in Unix nanoseconds: from `from`, and before `to`.
#[derive(Clone, Copy, Default)]
pub struct TimeRange {
    pub from: Option<u64>,
    pub to: Option<u64>,
}

impl TimeRange {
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

    /// Widens the range in which some spans start to the calls that were logged in them, which start
    /// when they are logged unless the event has a duration.
    pub(super) fn with_logged_calls(self) -> Self {
        const MARGIN: u64 = 15 * 60 * NANOS_PER_SECOND;
        Self {
            from: self.from.map(|from| from.saturating_sub(MARGIN)),
            to: self.to.map(|to| to.saturating_add(MARGIN)),
        }
    }

    pub(super) fn predicate(self) -> Predicate {
        let (from, to) = self.bounds();
        // With <, an end on a bucket's boundary would have ClickHouse read the next bucket too.
        let until = Column::StartNanos.at_most(to.cast_signed() - 1);
        Column::StartNanos.at_least(from).and(until)
    }
}

/// The range is kept apart because a search scans it in windows.
#[derive(Clone)]
pub struct Filter {
    pub range: TimeRange,
    pub predicate: Predicate,
}

impl Filter {
    /// Every span of the range.
    pub fn during(range: TimeRange) -> Self {
        let predicate = Predicate::TRUE;
        Self { range, predicate }
    }

    pub fn and(self, other: Predicate) -> Self {
        let predicate = self.predicate.and(other);
        Self { predicate, ..self }
    }

    pub(super) fn with_range(&self) -> Predicate {
        self.range.predicate().and(self.predicate.clone())
    }
}
