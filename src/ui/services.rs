//! `/services`: the rate, errors and latency of services and their operations, and which calls
//! which.

use askama::Template;

use super::address::Address;
use super::chart::Chart;
use super::format::{self, Service};
use super::graph::{self, Graph};
use super::health;
use super::page::{Notice, Page};
use super::period::{Period, Picker};
use super::visit::Visit;
use crate::api::problem::Problem;
use crate::signals::spans::query::{
    self, Accuracy, Column, Filter, Measurable, Measures, StatsKey, StatsRank,
};

const ROWS: u32 = 200;
const ORDERS: [(&str, StatsRank); 5] = [
    ("spans", StatsRank::Spans),
    ("errors", StatsRank::ErrorShare),
    ("p50", StatsRank::Percentile(0)),
    ("p95", StatsRank::Percentile(1)),
    ("p99", StatsRank::Percentile(2)),
];

#[derive(Template)]
#[template(path = "services.html")]
struct Services<'a> {
    address: &'a Address,
    picker: Picker,
    outcome: Result<Figures, Problem>,
}

struct Figures {
    /// This page, with the range that it shows.
    pinned: Address,
    order: &'static str,
    charts: [Chart; 3],
    graph: Result<Option<Graph>, Notice>,
    is_approximate: bool,
    tables: [Table; 2],
}

struct Table {
    of_operations: bool,
    rows: Vec<Line>,
    is_cut: bool,
}

struct Line {
    service: Service,
    name: String,
    link: Address,
    failures: Address,
    is_chosen: bool,
    spans: String,
    rate: String,
    errors: Option<String>,
    percentiles: Vec<String>,
    /// Its 95th percentile as a share of the table's highest.
    share: String,
}

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    visit.spans()?;
    let page = Services {
        address: &visit.address,
        picker: Picker::new(&visit.address, "Latest hour"),
        outcome: figures(&visit).await,
    };
    let pinned = page.outcome.as_ref().ok().map(|figures| &figures.pinned);
    Ok(Page::telling(page.outcome.as_ref().err(), "Services", &page)?.during(pinned))
}

async fn figures(visit: &Visit) -> Result<Figures, Problem> {
    let (spans, (order, rank)) = (visit.spans()?, visit.choice("orderBy", &ORDERS)?);
    let period = Period::of(visit).await?;
    let address = &period.pin(&visit.address);
    let all = Filter::during(period.range());
    let chosen = match address.get("service") {
        "" => all.clone(),
        service => all.clone().and(Column::Service.equals(service)),
    };
    let table = async |filter, keys: &[StatsKey]| {
        let spans = spans.measurable(filter, keys, Accuracy::BySize).await?;
        Ok::<_, Problem>((rows(&spans, keys, rank).await?, spans.is_approximate()))
    };
    let (charts, services, operations, calls) = tokio::join!(
        health::charts(spans, &chosen, period, address),
        table(&all, &[StatsKey::Service]),
        table(&chosen, &[StatsKey::Service, StatsKey::Name]),
        spans.dependencies(all.range, graph::CALLS, Accuracy::BySize),
    );
    let ((services, is_approximate), (operations, _)) = (services?, operations?);
    let graph = calls.map(|calls| Graph::new(calls.page, address));
    Ok(Figures {
        pinned: address.clone(),
        order,
        charts: charts?,
        graph: graph.map_err(|why| Notice::new("No graph", why)),
        is_approximate,
        tables: [
            Table::new(services, false, period, address),
            Table::new(operations, true, period, address),
        ],
    })
}

/// The top of the list, and below it those that were cut off although they have errors.
async fn rows(
    spans: &Measurable<'_>,
    keys: &[StatsKey],
    rank: StatsRank,
) -> Result<query::Page<Measures>, Problem> {
    let mut top = spans.top(keys, rank, ROWS).await?;
    if top.has_more {
        let mut failing = spans.top(keys, StatsRank::Errors, ROWS).await?.items;
        let is_listed = |group: &Measures| {
            top.items
                .iter()
                .any(|it| (&it.service, &it.name) == (&group.service, &group.name))
        };
        failing.retain(|group| group.errors > 0 && !is_listed(group));
        top.items.extend(failing);
    }
    Ok(top)
}

impl Table {
    fn new(
        top: query::Page<Measures>,
        of_operations: bool,
        period: Period,
        address: &Address,
    ) -> Self {
        let (groups, is_cut) = (top.items, top.has_more);
        let p95 = |group: &Measures| group.percentiles.get(1).copied().unwrap_or(0);
        let slowest = groups.iter().map(p95).max().unwrap_or(0);
        let rows = groups.iter().map(|group| {
            let search = Address::search().during(address);
            let search = match of_operations {
                true => search.of_operation(&group.service, &group.name),
                false => search.with("service", &group.service),
            };
            Line {
                service: Service::new(&group.service),
                name: format::title(&group.name),
                failures: search.with("status", "error"),
                link: match of_operations {
                    true => search,
                    false => address.with("service", &group.service),
                },
                is_chosen: !of_operations && group.service == address.get("service"),
                spans: format::count(group.spans),
                rate: format::compact(60.0 * group.spans as f64 / period.seconds()),
                errors: (group.errors > 0).then(|| format::percent(group.errors, group.spans)),
                percentiles: Vec::from_iter(
                    group.percentiles.iter().copied().map(format::duration),
                ),
                share: format::share(p95(group), slowest),
            }
        });
        Self {
            of_operations,
            rows: rows.collect(),
            is_cut,
        }
    }
}
