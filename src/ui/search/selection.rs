//! Some spans of a heat map, and what sets them apart from the rest.

use crate::api::problem::Problem;
use crate::api::{filter, params};
use crate::signals::spans::query::{Column, Comparison, Filter, Operator, Selection, TimeRange};
use crate::support::clock::rfc3339;
use crate::ui::address::Address;
use crate::ui::visit::Visit;
use crate::ui::{attributes, format};

/// A selection is a rectangle, or has a name in `select`.
const SELECTING: [&str; 5] = ["since", "until", "least", "below", "select"];
const SLOWEST_SHARE: f64 = 0.05;
const MAX_TRAITS: usize = 30;

pub struct Apart {
    pub selected: u64,
    pub others: u64,
    pub traces: Address,
    pub traits: Vec<Trait>,
}

pub struct Trait {
    pub key: String,
    pub value: String,
    /// In the selection and in the rest, each as text and as a length.
    pub shares: [(String, String); 2],
    pub link: Option<Address>,
}

/// Durations are in nanoseconds, from `least` and under `below`.
pub struct Rectangle {
    range: TimeRange,
    least: Option<u64>,
    below: Option<u64>,
}

pub fn unselected(address: &Address) -> Address {
    address.retaining(|name, _| !SELECTING.contains(&name))
}

/// As a duration's parameter takes it.
pub fn exactly(nanos: u64) -> String {
    format!("{}ms", nanos as f64 / 1e6)
}

/// With the search for its traces.
fn selection(
    visit: &Visit,
    among: &Filter,
    rectangle: Option<Rectangle>,
    list: &Address,
) -> Result<Option<(Selection, Address)>, Problem> {
    let all = Filter::during(among.range);
    let (filter, slowest, traces) = match (visit.address.get("select"), rectangle) {
        ("", None) => return Ok(None),
        ("", Some(rectangle)) => (
            rectangle.filter(),
            None,
            rectangle.search(among.range, list),
        ),
        ("slowest", _) => (all, Some(SLOWEST_SHARE), list.with("orderBy", "duration")),
        ("failed", _) => {
            let failed = filter::status("error").map_err(Problem::internal)?;
            (all.and(failed), None, list.with("status", "error"))
        }
        _ => return Err(Problem::invalid("select", "must be failed or slowest")),
    };
    Ok(Some((Selection { filter, slowest }, traces)))
}

impl Rectangle {
    pub fn read(visit: &Visit) -> Result<Option<Self>, Problem> {
        let rectangle = Self {
            range: TimeRange {
                from: visit.read("since", params::time)?,
                to: visit.read("until", params::time)?,
            },
            least: visit.read("least", params::duration)?,
            below: visit.read("below", params::duration)?,
        };
        let sides = [
            rectangle.range.from,
            rectangle.range.to,
            rectangle.least,
            rectangle.below,
        ];
        Ok(sides.iter().any(Option::is_some).then_some(rectangle))
    }

    pub fn holds(&self, start: u64, duration: u64) -> bool {
        let (from, to) = self.range.bounds();
        let durations = self.least.unwrap_or(0)..self.below.unwrap_or(u64::MAX);
        (from..to).contains(&start) && durations.contains(&duration)
    }

    fn filter(&self) -> Filter {
        let filter =
            Filter::during(self.range).and(Column::DurationNanos.at_least(self.least.unwrap_or(0)));
        match self.below {
            Some(below) => filter.and(Column::DurationNanos.compare(Operator::Less, below)),
            None => filter,
        }
    }

    /// `list`, narrowed to this. Its own limits stay where they are tighter.
    fn search(&self, range: TimeRange, list: &Address) -> Address {
        let own = |name| params::duration(list.get(name)).ok();
        let most = self.below.map(|below| below.saturating_sub(1));
        let most = most.into_iter().chain(own("maxDuration")).min();
        let (from, to) = self.range.within(range).bounds();
        list.between(&rfc3339(from), &rfc3339(to.max(from)))
            .with(
                "minDuration",
                self.least
                    .max(own("minDuration"))
                    .map(exactly)
                    .unwrap_or_default(),
            )
            .with("maxDuration", most.map(exactly).unwrap_or_default())
    }
}

impl Apart {
    /// `None` if nothing is selected. `list` is the search for the traces of all spans `among`.
    pub async fn find(
        visit: &Visit,
        among: &Filter,
        rectangle: Option<Rectangle>,
        list: &Address,
    ) -> Result<Option<Self>, Problem> {
        let Some((selection, traces)) = selection(visit, among, rectangle, list)? else {
            return Ok(None);
        };
        let found = visit.spans()?.compare(among, &selection).await?;
        Ok(Some(Self::new(&found, traces)))
    }

    fn new(found: &Comparison, mut traces: Address) -> Self {
        if let Some(least) = found.min_duration_nanos {
            traces = traces.with("minDuration", exactly(least));
        }
        let traits = found.differences.iter().take(MAX_TRAITS).map(|difference| {
            let it = &difference.counts;
            let sides = [(it.selected, found.selection), (it.others, found.baseline)];
            let link = match &*it.scope {
                "intrinsic" => Some(traces.with(&it.key, &it.text)),
                _ => attributes::test_for(&it.key, &it.text).map(|test| traces.plus("attr", test)),
            };
            Trait {
                key: format::name(&it.key),
                value: format::label(Some(&it.text), "empty"),
                shares: sides.map(|(count, side)| {
                    (
                        format::percent(count, side.sampled),
                        format::share(count, side.sampled),
                    )
                }),
                link: link.filter(|_| !it.text.ends_with('…')),
            }
        });
        Self {
            selected: found.selection.spans,
            others: found.baseline.spans,
            traits: traits.collect(),
            traces,
        }
    }
}
