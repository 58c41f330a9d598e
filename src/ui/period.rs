//! The stretch of time that a page is about, and the control that changes it.

use askama::Template;

use super::address::Address;
use super::format::Moment;
use super::visit::Visit;
use crate::api::params::{self, RangeParams};
use crate::api::problem::Problem;
use crate::signals::spans::SpanReader;
use crate::signals::spans::query::{Filter, Summary, TimeRange};
use crate::support::clock::{self, NANOS_PER_SECOND, rfc3339};

const HOUR: u64 = 3600 * NANOS_PER_SECOND;
const NEWEST_TRACES: usize = 50;
const PRESETS: [&str; 6] = ["15m", "1h", "6h", "24h", "7d", "30d"];

/// In Unix nanoseconds.
#[derive(Clone, Copy, Template)]
#[template(
    ext = "html",
    source = "from {{ Moment::from_nanos(*from) }} to {{ Moment::from_nanos(*to) }}"
)]
pub struct Period {
    pub from: u64,
    pub to: u64,
}

impl askama::filters::HtmlSafe for Period {}

impl Period {
    /// The range in the URL. Without one, the latest hour that has spans.
    pub async fn of(visit: &Visit) -> Result<Self, Problem> {
        let range = visit.query::<RangeParams>()?.read()?;
        if range.from.is_some() {
            return Ok(Self::covering(range, None));
        }
        let to = Some(Self::covering(range, None).to);
        let filter = Filter::during(TimeRange { from: None, to });
        let newest = visit.spans()?.search(&filter, 1, None).await?;
        Ok(Self::around(range, &newest.traces))
    }

    /// The range of a search. Where it has no start, that of all spans that match, or in a large
    /// store, which would take long to scan, that of the newest.
    pub async fn of_search(spans: &SpanReader, filter: &Filter) -> Result<Self, Problem> {
        if filter.range.from.is_some() {
            return Ok(Self::covering(filter.range, None));
        }
        if spans.recent_range().await?.from.is_none() {
            return Ok(Self::covering(filter.range, spans.extent(filter).await?));
        }
        let newest = spans.search(filter, NEWEST_TRACES, None).await?;
        Ok(Self::around(filter.range, &newest.traces))
    }

    /// `traces` are newest first.
    fn around(range: TimeRange, traces: &[Summary]) -> Self {
        let ends = traces.last().zip(traces.first());
        Self::covering(
            range,
            ends.map(|(old, new)| (old.start_nanos, new.end_nanos)),
        )
    }

    /// Fills in the missing ends of `range` with whole seconds, to cover at least an hour and the
    /// times of `extent`.
    pub fn covering(range: TimeRange, extent: Option<(u64, u64)>) -> Self {
        let whole = |nanos: u64| nanos - nanos % NANOS_PER_SECOND;
        let now = clock::now_micros() * 1000;
        let end = match extent {
            Some((_, last)) if range.from.is_none() && !(now - HOUR..now).contains(&last) => last,
            _ => now,
        };
        let to = range
            .to
            .unwrap_or(whole(end).saturating_add(NANOS_PER_SECOND));
        let first = extent.map_or(to, |(first, _)| whole(first));
        let from = range.from.unwrap_or(first.min(to.saturating_sub(HOUR)));
        let to = to.max(from);
        Self { from, to }
    }

    /// `address` with this range, unless it has a start. Other pages fill in an open range in other ways.
    pub fn pin(self, address: &Address) -> Address {
        match address.has("from") {
            true => address.clone(),
            false => address.between(&rfc3339(self.from), &rfc3339(self.to)),
        }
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
    /// What is wrong with the range that was typed.
    mistake: Option<String>,
}

impl askama::filters::HtmlSafe for Picker {}

impl Picker {
    /// `open` names what the page shows when it is given no range.
    pub fn new(address: &Address, open: &'static str) -> Self {
        let end = |name| Some(address.get(name).to_owned());
        let range = params::range(&end("from"), &end("to"));
        let choices = std::iter::once((open, "")).chain(PRESETS.map(|age| (age, age)));
        let presets = Vec::from_iter(choices.map(|(label, from)| {
            let is_chosen = address.get("from") == from && !address.has("to");
            (label, address.between(from, ""), is_chosen)
        }));
        Self {
            address: address.first_page(),
            mistake: range.err().map(|problem| problem.detail),
            is_custom: !presets.iter().any(|(.., is_chosen)| *is_chosen),
            presets,
        }
    }
}
