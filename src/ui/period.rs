//! The stretch of time that a page is about, and the control that changes it.

use askama::Template;

use super::address::Address;
use super::page::Visit;
use crate::api::params::RangeParams;
use crate::api::problem::Problem;
use crate::signals::spans::query::{Filter, Summary, TimeRange};
use crate::support::clock::{self, NANOS_PER_SECOND};

const HOUR: u64 = 3600 * NANOS_PER_SECOND;
const PRESETS: [&str; 6] = ["15m", "1h", "6h", "24h", "7d", "30d"];

/// In Unix nanoseconds.
#[derive(Clone, Copy)]
pub struct Period {
    pub from: u64,
    pub to: u64,
}

impl Period {
    /// The range in the URL. Without one, the latest hour that has spans.
    pub async fn of(visit: &Visit) -> Result<Self, Problem> {
        let range = visit.query::<RangeParams>()?.read()?;
        if range.from.is_some() {
            return Ok(Self::around(range, &[]));
        }
        let filter = Filter::during(Self::around(range, &[]).until_end());
        let newest = visit.spans()?.search(&filter, 1, None).await?;
        Ok(Self::around(range, &newest.traces))
    }

    /// Fills in the missing ends of `range`, to cover at least an hour and all of `traces`, which
    /// are newest first.
    pub fn around(range: TimeRange, traces: &[Summary]) -> Self {
        let now = clock::now_micros() * 1000;
        let end = match traces.first().map(|newest| newest.end_nanos) {
            Some(end) if range.from.is_none() && end < now - HOUR => end + NANOS_PER_SECOND,
            _ => now,
        };
        let to = range.to.unwrap_or(end);
        let oldest = traces.last().map_or(to, |oldest| oldest.start_nanos);
        let from = range.from.unwrap_or(oldest.min(to.saturating_sub(HOUR)));
        let to = to.max(from);
        Self { from, to }
    }

    fn until_end(self) -> TimeRange {
        let (from, to) = (None, Some(self.to));
        TimeRange { from, to }
    }

    pub fn range(self) -> TimeRange {
        let (from, to) = (Some(self.from), Some(self.to));
        TimeRange { from, to }
    }

    pub fn seconds(self) -> f64 {
        (self.to - self.from).max(1) as f64 / 1e9
    }
}

#[derive(Template)]
#[template(path = "period.html")]
pub struct Picker {
    address: Address,
    /// Each with its address, and whether it is chosen.
    presets: Vec<(&'static str, Address, bool)>,
    is_custom: bool,
}

impl askama::filters::HtmlSafe for Picker {}

impl Picker {
    /// `open` names what the page shows when it is given no range.
    pub fn new(address: &Address, open: &'static str) -> Self {
        let choices = std::iter::once((open, "")).chain(PRESETS.map(|age| (age, age)));
        let presets = Vec::from_iter(choices.map(|(label, from)| {
            let is_chosen = address.get("from") == from && !address.has("to");
            (label, address.between(from, ""), is_chosen)
        }));
        Self {
            address: address.without("cursor"),
            is_custom: !presets.iter().any(|(.., is_chosen)| *is_chosen),
            presets,
        }
    }
}
