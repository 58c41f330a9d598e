//! `/charts`: the metrics, and one of them over time.

mod plots;

use askama::Template;

use super::address::Address;
use super::chart::{Axis, Chart};
use super::format::{self, Moment};
use super::page::Page;
use super::pager::Pager;
use super::period::{Period, Picker};
use super::visit::Visit;
use crate::api::metrics::{MetricParams, grouping};
use crate::api::problem::Problem;
use crate::signals::metrics::query::{Filter, Listed, Question};
use crate::signals::spans::query::{Paging, TimeRange};

const METRICS_PER_PAGE: u32 = 1000;
/// A name may have been sent as several kinds, or in several units.
const KINDS: Paging = Paging::first(20);
/// Most senders report once a minute.
const LEAST_STEP_SECONDS: u64 = 60;

#[derive(Template)]
#[template(path = "metrics.html")]
struct List<'a> {
    address: &'a Address,
    picker: Picker,
    outcome: Result<(Vec<Listed>, Pager), Problem>,
}

#[derive(Template)]
#[template(path = "metric.html")]
struct Metric<'a> {
    address: &'a Address,
    name: &'a str,
    picker: Picker,
    outcome: Result<Drawn, Problem>,
}

struct Drawn {
    /// This page, with the range that it shows.
    pinned: Address,
    description: String,
    charts: Vec<Chart>,
    /// The attributes that its series have, to group by.
    keys: Vec<String>,
    has_exemplars: bool,
    pager: Pager,
}

pub async fn list(visit: Visit) -> Result<Page, Problem> {
    visit.spans()?;
    let find = async {
        let (filter, paging) = (
            visit.query::<MetricParams>()?.read(None)?,
            visit.paging(METRICS_PER_PAGE)?,
        );
        let found = visit.site.app.metric_reader.list(&filter, paging).await?;
        Ok((
            found.items,
            Pager::new(&visit.address, paging.page.into(), found.has_more),
        ))
    };
    let page = List {
        address: &visit.address,
        picker: Picker::new(&visit.address, "Any time"),
        outcome: find.await,
    };
    Page::telling(page.outcome.as_ref().err(), "Metrics", &page)
}

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    visit.spans()?;
    let page = Metric {
        address: &visit.address,
        name: visit.id(0),
        picker: Picker::new(&visit.address, "Latest hour"),
        outcome: draw(&visit).await,
    };
    let pinned = page.outcome.as_ref().ok().map(|drawn| &drawn.pinned);
    Ok(Page::telling(
        page.outcome.as_ref().err(),
        &format::title(page.name),
        &page,
    )?
    .during(pinned))
}

async fn draw(visit: &Visit) -> Result<Drawn, Problem> {
    let (reader, address) = (&visit.site.app.metric_reader, &visit.address);
    let mut filter = visit
        .query::<MetricParams>()?
        .read(Some(visit.id(0).to_owned()))?;
    let until_end = Filter {
        range: TimeRange {
            from: None,
            ..filter.range
        },
        ..filter.clone()
    };
    let kinds = reader.list(&until_end, KINDS).await?.items;
    let last = kinds.iter().map(|kind| kind.last_nanos).max();
    let period = Period::covering(filter.range, last.map(|last| (last, last)));
    filter.range = period.range();
    let axis = Axis::with_least_step(period, LEAST_STEP_SECONDS);
    let question = Question {
        filter: filter.clone(),
        grouping: grouping(&[address.get("groupBy").to_owned()])?,
        step_seconds: Some(axis.step),
        paging: visit.paging(format::HUES as u32)?,
    };
    let page = question.paging.page.into();
    let (answer, exemplars) = tokio::try_join!(
        reader.series(question),
        reader.exemplars(&filter, axis.step)
    )?;
    let (groups, pinned) = (answer.groups.items, period.pin(address));
    let pairs = groups.iter().flat_map(|(group, _)| &group.pairs);
    let mut keys = Vec::from_iter(pairs.map(|(key, _)| key.clone()));
    keys.sort();
    keys.dedup();
    Ok(Drawn {
        description: kinds
            .first()
            .map(|it| format::long_text(&it.last_description))
            .unwrap_or_default(),
        charts: plots::draw(&groups, &exemplars, &axis, &pinned),
        keys,
        has_exemplars: !exemplars.is_empty(),
        pager: Pager::new(address, page, answer.groups.has_more),
        pinned,
    })
}
