//! The filters of a search, as its page and its parts read them.

use crate::api::filter::FilterParams;
use crate::api::problem::Problem;
use crate::signals::spans::query::Filter;
use crate::ui::address::Address;
use crate::ui::period::Period;
use crate::ui::visit::Visit;

/// Those that one span must meet.
pub const OF_A_SPAN: [&str; 10] = [
    "query",
    "service",
    "name",
    "status",
    "minDuration",
    "q",
    "kind",
    "maxDuration",
    "model",
    "attr",
];
/// Those that are folded away until one is used.
pub const RARE: [&str; 6] = ["kind", "maxDuration", "model", "threadId", "userId", "attr"];

pub fn filter(visit: &Visit) -> Result<Filter, Problem> {
    visit.query::<FilterParams>()?.read(&visit.query()?)
}

/// For figures about the spans that match: within a closed range, and ready for several queries.
pub async fn closed(visit: &Visit) -> Result<(Filter, Period), Problem> {
    let (spans, mut filter) = (visit.spans()?, filter(visit)?);
    let period = Period::of_search(spans, &filter).await?;
    filter.range = period.range();
    Ok((spans.resolved(&filter).await?, period))
}

/// The first page of the search that a part belongs to.
pub fn search_of(visit: &Visit) -> Address {
    visit.address.at(&[""]).first_page().without("key")
}
