//! `/`: the search for traces.

use askama::Template;
use axum::http::StatusCode;

use super::address::{Address, Pager};
use super::chart::{self, Chart};
use super::format::{self, Moment, Service};
use super::page::{self, Page, Visit};
use super::period::{Period, Picker};
use crate::api::filter::FilterParams;
use crate::api::params;
use crate::api::problem::Problem;
use crate::signals::spans::query::{Column, Filter, Found, Paging, Summary, TimeRange};
use crate::support::clock::rfc3339;
use crate::wire::schema::{SPAN_KINDS, STATUS_CODES};

const TRACES_PER_PAGE: usize = 50;
const SERVICES_PER_ROW: usize = 4;
const SUGGESTIONS: Paging = Paging::busiest(500);
/// Any other parameter is a filter that is folded away until it is used.
const IN_VIEW: [&str; 8] = [
    "service",
    "name",
    "status",
    "minDuration",
    "q",
    "from",
    "to",
    "cursor",
];

#[derive(Template)]
#[template(path = "search.html")]
struct Search<'a> {
    address: &'a Address,
    picker: Picker,
    has_rare_filter: bool,
    outcome: Result<Results, Problem>,
}

struct Results {
    /// The charts are fetched after the list, which is far quicker to query.
    overview: Address,
    rows: Vec<TraceRow>,
    pager: Pager,
}

/// A trace in one line.
pub struct TraceRow {
    pub link: Address,
    pub name: String,
    /// A prefix of the trace id, long enough to tell the rows apart.
    id: String,
    pub has_root: bool,
    pub start: Moment,
    pub duration: String,
    /// Its duration as a share of the longest in the list.
    pub share: String,
    pub spans: String,
    pub errors: Option<String>,
    pub tokens: String,
    pub cost: String,
    services: Vec<Service>,
    other_services: usize,
}

#[derive(Template)]
#[template(path = "welcome.html")]
struct Welcome<'a> {
    otlp_url: &'a str,
    needs_token: bool,
}

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    charts: [Chart; 3],
    services: Vec<String>,
    names: Vec<String>,
}

impl TraceRow {
    pub fn new(trace: &Summary, longest: u64) -> Self {
        let others = trace.services.keys();
        let others = others.filter(|service| **service != trace.root_service);
        let services = std::iter::once(&trace.root_service).chain(others);
        let (nanos, errors) = (trace.end_nanos - trace.start_nanos, trace.counts.errors);
        Self {
            link: Address::trace(&trace.trace_id.to_string()),
            name: format::name(&trace.root_name),
            id: hex::encode(&trace.trace_id.0[..4]),
            has_root: trace.has_root,
            start: Moment::from_nanos(trace.start_nanos),
            duration: format::duration(nanos),
            share: format::share(nanos, longest),
            spans: format::count(trace.counts.spans),
            errors: (errors > 0).then(|| format::counted(errors, "error")),
            tokens: format::tokens(trace.usage.input, trace.usage.output),
            cost: format::cost(&trace.usage),
            services: Vec::from_iter(
                services
                    .take(SERVICES_PER_ROW)
                    .map(|name| Service::new(name)),
            ),
            other_services: trace.services.len().saturating_sub(SERVICES_PER_ROW),
        }
    }
}

pub fn longest(traces: &[Summary]) -> u64 {
    let durations = traces
        .iter()
        .map(|trace| trace.end_nanos - trace.start_nanos);
    durations.max().unwrap_or(0)
}

fn filter(visit: &Visit) -> Result<Filter, Problem> {
    visit.query::<FilterParams>()?.read(&visit.query()?)
}

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    let (spans, address) = (visit.spans()?, &visit.address);
    let outcome = find(&visit).await;
    if outcome.as_ref().is_ok_and(|found| found.rows.is_empty()) {
        let any = spans
            .search(&Filter::during(TimeRange::default()), 1, None)
            .await?;
        if any.traces.is_empty() {
            let welcome = Welcome {
                otlp_url: &visit.site.otlp_url,
                needs_token: visit.site.app.access.gate.needs_token(),
            };
            return Page::new("Traces", &welcome);
        }
    }
    let status = outcome.as_ref().err();
    let status = status.map_or(StatusCode::OK, Problem::status_code);
    let search = Search {
        address,
        picker: Picker::new(address, "Any time"),
        has_rare_filter: address.pairs().any(|(name, _)| !IN_VIEW.contains(&name)),
        outcome,
    };
    Page::with_status(status, "Traces", &search)
}

async fn find(visit: &Visit) -> Result<Results, Problem> {
    let (filter, address) = (filter(visit)?, &visit.address);
    let cursor = params::read("cursor", &Some(address.get("cursor").into()), str::parse)?;
    let found = visit.spans()?.search(&filter, TRACES_PER_PAGE, cursor);
    let Found { traces, next } = found.await?;
    let (period, longest) = (Period::around(filter.range, &traces), longest(&traces));
    let overview = address.at(&["parts", "overview"]);
    let rows = traces.iter().map(|trace| {
        let row = TraceRow::new(trace, longest);
        let link = row.link.with("find", address.get("q"));
        TraceRow { link, ..row }
    });
    Ok(Results {
        overview: overview.between(&rfc3339(period.from), &rfc3339(period.to)),
        rows: rows.collect(),
        pager: Pager::by_cursor(address, next),
    })
}

/// The charts of a search, and the names that its form suggests.
pub async fn overview(visit: Visit) -> Result<String, Problem> {
    let (spans, mut filter) = (visit.spans()?, filter(&visit)?);
    let period = Period::around(filter.range, &[]);
    filter.range = period.range();
    let search = visit.address.at(&[""]);
    let names = async {
        if !visit.address.has("service") {
            return Ok(Vec::new());
        }
        let of_service = Column::Service.equals(visit.address.get("service"));
        let of_service = Filter::during(filter.range).and(of_service);
        let found = spans.operations(&of_service, SUGGESTIONS).await?;
        Ok(Vec::from_iter(
            found.items.into_iter().map(|found| found.name),
        ))
    };
    let (charts, mut services, mut names) = tokio::try_join!(
        chart::health(spans, &filter, period, &search),
        async { Ok(spans.services(filter.range, SUGGESTIONS).await?.items) },
        names,
    )?;
    services.sort();
    names.sort();
    names.dedup();
    page::render(&Overview {
        charts,
        services,
        names,
    })
}
