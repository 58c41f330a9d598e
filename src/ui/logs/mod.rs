//! `/logs`: a search of log records, their number over time, and those around one of them.

mod line;

use askama::Template;

use super::address::Address;
use super::chart::{Axis, Chart, Plot, Series, Shape};
use super::page::{self, Page};
use super::pager::Pager;
use super::period::{Period, Picker};
use super::visit::Visit;
use super::{attributes, format, pasted};
use crate::api::logs::LogParams;
use crate::api::problem::{Problem, Query};
use crate::signals::logs::{LogFilter, LogKey, StoredLog};
use line::Line;
pub use line::context_of;

const LOGS_PER_PAGE: usize = 100;
/// On either side of a record.
const CONTEXT: usize = 25;
/// Without a range, the chart goes back about so many records.
const MOST_COUNTED: u64 = 1_000_000;
const LEVELS: [&str; 6] = ["trace", "debug", "info", "warn", "error", "fatal"];
/// From the bottom of a column: each with its colour and its severities.
const BANDS: [(&str, &str, std::ops::Range<u8>); 4] = [
    ("error", "alarm", 17..25),
    ("warn", "hue2", 13..17),
    ("info", "calm", 9..13),
    ("other", "rest", 0..9),
];

#[derive(Template)]
#[template(path = "logs.html")]
struct Logs<'a> {
    address: &'a Address,
    picker: Picker,
    outcome: Result<Found, Problem>,
}

struct Found {
    lines: Vec<Line>,
    pager: Pager,
    /// Around a record: the links that go on to later and to earlier ones.
    later: Option<Address>,
    earlier: Option<Address>,
}

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"{{ chart }}<p class="caption">The chart counts the records that match, {{ period }}.</p>"#
)]
struct Histogram {
    chart: Chart,
    period: Period,
}

fn filter(visit: &Visit) -> Result<LogFilter, Problem> {
    let pasted = visit.read("traceId", pasted::ids)?;
    let others = attributes::tidied(&visit.address.without("traceId"));
    let mut filter = Query::<LogParams>::parse(&others.query())?.0.read(&None)?;
    filter.trace_id = pasted.map(|ids| ids.trace);
    Ok(filter)
}

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    visit.spans()?;
    let page = Logs {
        address: &visit.address,
        picker: Picker::new(&visit.address.without("around"), "Any time"),
        outcome: find(&visit).await,
    };
    Page::telling(page.outcome.as_ref().err(), "Logs", &page)
}

async fn find(visit: &Visit) -> Result<Found, Problem> {
    let (reader, filter, address) = (visit.logs(), filter(visit)?, &visit.address);
    let search = address.first_page().without("around");
    let lines = |logs: &[StoredLog]| Vec::from_iter(logs.iter().map(|log| Line::new(log, &search)));
    let Some(middle) = visit.read("around", str::parse::<LogKey>)? else {
        let found = reader
            .search(&filter, LOGS_PER_PAGE, visit.read("cursor", str::parse)?)
            .await?;
        let pager = Pager::by_cursor(address, found.next);
        return Ok(Found {
            lines: lines(&found.logs),
            pager,
            later: None,
            earlier: None,
        });
    };
    let (mut logs, before) = tokio::try_join!(
        reader.since(&filter, CONTEXT + 1, middle),
        reader.search(&filter, CONTEXT, Some(middle)),
    )?;
    let later = logs.first().filter(|_| logs.len() > CONTEXT);
    let later = later.map(|log| address.with("around", log.key));
    logs.extend(before.logs);
    Ok(Found {
        lines: lines(&logs),
        pager: Pager::default(),
        later,
        earlier: before.next.map(|key| address.with("around", key)),
    })
}

/// The list does not wait for it.
pub async fn histogram(visit: Visit) -> Result<String, Problem> {
    visit.spans()?;
    let (reader, mut filter) = (visit.logs(), filter(&visit)?);
    let extent = match filter.range.from {
        Some(_) => None,
        None => reader.extent(&filter, MOST_COUNTED).await?,
    };
    let period = Period::covering(filter.range, extent);
    filter.range = period.range();
    let axis = Axis::new(period);
    let counts = reader.count(&filter, axis.step).await?;
    let series = BANDS.map(|(name, colour, severities)| {
        let own = counts.iter().filter(|it| severities.contains(&it.severity));
        Series::new(
            name,
            colour,
            &axis,
            own.map(|it| (it.time_seconds, it.records as f64)),
        )
    });
    let plot = Plot {
        title: "Records",
        headline: format::count(counts.iter().map(|it| it.records).sum()),
        shape: Shape::StackedBars,
        series: series.into(),
        label: format::compact,
    };
    let chart = plot.draw(&axis, &visit.address.at(&["logs"]));
    page::render(&Histogram { chart, period })
}
