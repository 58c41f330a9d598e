//! `/services`: the rate, errors and latency of services and their operations, and which calls
//! which.

use askama::Template;

use super::address::Address;
use super::chart::{self, Chart};
use super::format::{self, Service};
use super::graph::{self, Graph};
use super::page::{Notice, Page, Visit};
use super::period::{Period, Picker};
use crate::api::problem::Problem;
use crate::signals::spans::query::{self, Accuracy, Column, Filter, Measures, Paging, StatsKey};

const ROWS: Paging = Paging::busiest(200);

#[derive(Template)]
#[template(path = "services.html")]
struct Services<'a> {
    address: &'a Address,
    picker: Picker,
    search: Address,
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
    let (spans, address) = (visit.spans()?, &visit.address);
    let period = Period::of(&visit).await?;
    let all = Filter::during(period.range());
    let chosen = match address.get("service") {
        "" => all.clone(),
        service => all.clone().and(Column::Service.equals(service)),
    };
    let table = async |filter, keys: &[StatsKey]| {
        let spans = spans.measurable(filter, keys, Accuracy::BySize).await?;
        Ok::<_, Problem>((spans.measures(keys, 1, ROWS).await?, spans.is_approximate()))
    };
    let (charts, services, operations, calls) = tokio::join!(
        chart::health(spans, &chosen, period, address),
        table(&all, &[StatsKey::Service]),
        table(&chosen, &[StatsKey::Service, StatsKey::Name]),
        spans.dependencies(all.range, graph::CALLS, Accuracy::BySize),
    );
    let ((services, is_approximate), (operations, _)) = (services?, operations?);
    let graph = calls.map(|calls| Graph::new(calls.page, address));
    let search = Address::search().during(address);
    let page = Services {
        address,
        picker: Picker::new(address, "Latest hour"),
        search: search.with("service", address.get("service")),
        charts: charts?,
        graph: graph.map_err(|why| Notice::new("No graph", why)),
        is_approximate,
        tables: [
            Table::new(services, false, period, address),
            Table::new(operations, true, period, address),
        ],
    };
    Page::new("Services", &page)
}

impl Table {
    fn new(
        busiest: query::Page<Measures>,
        of_operations: bool,
        period: Period,
        address: &Address,
    ) -> Self {
        let (groups, is_cut) = (busiest.items, busiest.has_more);
        let p95 = |group: &Measures| group.percentiles.get(1).copied().unwrap_or(0);
        let slowest = groups.iter().map(p95).max().unwrap_or(0);
        let rows = groups.iter().map(|group| {
            let search = Address::search().during(address);
            let search = search.with("service", &group.service);
            let search = search.with("name", &group.name);
            Line {
                service: Service::new(&group.service),
                name: format::name(&group.name),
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
