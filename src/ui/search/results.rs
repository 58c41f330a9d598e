//! The table of the traces that were found.

use askama::Template;

use super::filters::{self, OF_A_SPAN};
use crate::api::problem::Problem;
use crate::signals::spans::query::{
    Column, Cursor, Filter, Found, Listing, Summary, TimeRange, TraceOrder,
};
use crate::support::clock;
use crate::ui::address::Address;
use crate::ui::format;
use crate::ui::page;
use crate::ui::pager::Pager;
use crate::ui::trace_row::{self, TraceRow};
use crate::ui::visit::Visit;

const TRACES_PER_PAGE: usize = 50;
const MATCHES_PER_TRACE: usize = 10;
pub const LIVE_MINUTES: u64 = 15;
const ORDERS: [(&str, TraceOrder); 4] = [
    ("start", TraceOrder::Start),
    ("duration", TraceOrder::Duration),
    ("tokens", TraceOrder::Tokens),
    ("cost", TraceOrder::Cost),
];

#[derive(Template)]
#[template(path = "results.html")]
pub struct Results {
    address: Address,
    /// `None` in the live view, which has one order.
    order: Option<&'static str>,
    rows: Vec<(TraceRow, Option<Match>)>,
    has_matches: bool,
    pager: Pager,
}

impl askama::filters::HtmlSafe for Results {}

/// The span on which a result opens.
struct Match {
    name: String,
    duration: String,
    others: u64,
}

/// The part that the live view fetches again and again.
pub async fn live(visit: Visit) -> Result<String, Problem> {
    page::render(&Results::latest(&visit).await?)
}

impl Results {
    pub async fn page(visit: &Visit) -> Result<Self, Problem> {
        let (name, order) = visit.choice("orderBy", &ORDERS)?;
        let cursor: Option<Cursor> = visit.read("cursor", str::parse)?;
        if cursor.as_ref().is_some_and(|cursor| cursor.order != order) {
            return Err(Problem::invalid(
                "cursor",
                "is of a search in another order",
            ));
        }
        let found = find(visit, &filters::filter(visit)?, order, cursor).await?;
        Ok(Self {
            order: Some(name),
            pager: Pager::by_cursor(&visit.address, found.next),
            ..Self::new(visit, &found.traces, order)
        })
    }

    /// By the time of receipt, since a span is sent when it ends, however long ago it began.
    pub async fn latest(visit: &Visit) -> Result<Self, Problem> {
        let since = clock::now_micros() - LIVE_MINUTES * 60_000_000;
        let mut filter = filters::filter(visit)?.and(Column::ReceivedMicros.at_least(since));
        filter.range = TimeRange::default();
        let found = find(visit, &filter, TraceOrder::Start, None).await?;
        Ok(Self::new(visit, &found.traces, TraceOrder::Start))
    }

    fn new(visit: &Visit, traces: &[Summary], order: TraceOrder) -> Self {
        let (address, longest) = (&visit.address, trace_row::longest(traces));
        // An error passes up to the callers, so the shortest span that failed is where it began.
        let wants_origin = address.get("status") == "error" && order != TraceOrder::Duration;
        let rows = traces.iter().map(|trace| {
            let mut row = TraceRow::new(trace, longest);
            let matched = trace.matches.as_ref().and_then(|matches| {
                let last = matches.sets.first()?.spans.last();
                let span = if wants_origin {
                    last?
                } else {
                    matches.longest()?
                };
                row.link = row
                    .link
                    .with("span", hex::encode(span.span_id))
                    .with("find", address.get("q"));
                Some(Match {
                    name: format::title(&span.name),
                    duration: format::duration(span.duration_nanos),
                    others: matches.count.saturating_sub(1),
                })
            });
            (row, matched)
        });
        Self {
            address: filters::search_of(visit),
            order: None,
            rows: rows.collect(),
            has_matches: asks_for_spans(address),
            pager: Pager::default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }
}

/// A conversation or a user picks traces, in which no span matches more than another.
fn asks_for_spans(address: &Address) -> bool {
    OF_A_SPAN.iter().any(|name| address.has(name))
}

async fn find(
    visit: &Visit,
    filter: &Filter,
    order: TraceOrder,
    cursor: Option<Cursor>,
) -> Result<Found, Problem> {
    let listing = Listing {
        order,
        limit: TRACES_PER_PAGE,
        spans_per_set: MATCHES_PER_TRACE * usize::from(asks_for_spans(&visit.address)),
        shows_tested: false,
    };
    Ok(visit.spans()?.search_with(filter, listing, cursor).await?)
}
