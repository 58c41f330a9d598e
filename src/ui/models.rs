//! `/models`: tokens and their cost, over time.

use askama::Template;

use super::address::Address;
use super::chart::{Axis, Chart, Plot, Series, Shape};
use super::format;
use super::page::{Page, Visit};
use super::period::{Period, Picker};
use crate::api::problem::Problem;
use crate::genai::PRICE_LIST_DATE;
use crate::signals::spans::query::{Paging, TokenTotals, UsageFilter, UsageKey};
use crate::support::money;

const ROWS: Paging = Paging::first(200);
const POINTS: Paging = Paging::first(50_000);
/// The colours of the largest groups. The rest are drawn as one.
const COLOURS: [&str; 6] = ["hue0", "hue1", "hue2", "hue3", "hue4", "hue5"];
const REST: &str = "rest";

struct Grouping {
    /// As the API's `groupBy` has it.
    name: &'static str,
    label: &'static str,
    key: UsageKey,
    of: fn(&TokenTotals) -> &str,
    /// The parameter of a search that finds a group's traces.
    filter: &'static str,
}

#[rustfmt::skip]
const GROUPINGS: [Grouping; 5] = [
    Grouping { name: "model", label: "Model", key: UsageKey::Model, of: |of| &of.model, filter: "model" },
    Grouping { name: "agent", label: "Agent", key: UsageKey::Agent, of: |of| &of.agent, filter: "q" },
    Grouping { name: "service", label: "Service", key: UsageKey::Service, of: |of| &of.service, filter: "service" },
    Grouping { name: "user", label: "User", key: UsageKey::User, of: |of| &of.user_id, filter: "userId" },
    Grouping { name: "thread", label: "Conversation", key: UsageKey::Thread, of: |of| &of.thread_id, filter: "threadId" },
];

#[derive(Template)]
#[template(path = "models.html")]
struct Models<'a> {
    address: &'a Address,
    picker: Picker,
    grouping: &'a Grouping,
    charts: Vec<Chart>,
    rows: Vec<Line>,
    total: Line,
    unpriced_calls: Option<String>,
    is_cut: bool,
    is_recounting: bool,
    /// `None` if the list is not used, since the currency is another.
    price_list_date: Option<&'static str>,
}

struct Line {
    name: String,
    link: Address,
    colour: &'static str,
    counts: [String; 5],
    cost: String,
    /// Of all tokens.
    share: String,
}

fn tokens(totals: &TokenTotals) -> u64 {
    totals.input + totals.output
}

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    let (spans, address) = (visit.spans()?, &visit.address);
    let known = Vec::from_iter(GROUPINGS.iter().map(|grouping| (grouping.name, grouping)));
    let asked = [address.get("groupBy").to_owned()];
    let grouping = crate::api::params::keys(&asked, &known, known[0].1)?[0];
    let period = Period::of(&visit).await?;
    let axis = Axis::new(period);
    let filter = UsageFilter {
        range: period.range(),
        ..UsageFilter::default()
    };
    let keys = [grouping.key, UsageKey::Time];
    let ((total, groups), (_, points)) = tokio::try_join!(
        spans.usage(&filter, &keys[..1], axis.step, ROWS),
        spans.usage(&filter, &keys, axis.step, POINTS),
    )?;

    let names = Vec::from_iter(groups.items.iter().map(grouping.of));
    let chart = |title, headline, label, value: fn(&TokenTotals) -> f64| {
        let plot = Plot {
            title,
            headline,
            shape: Shape::StackedBars,
            series: series(grouping, &names, &points.items, &axis, value),
            label,
        };
        plot.draw(&axis, address)
    };
    let used = format::tokens(total.input, total.output);
    let mut charts = vec![chart("Tokens", used, format::compact, |of| {
        tokens(of) as f64
    })];
    if total.known_cost().is_some() {
        charts.push(chart("Cost", format::cost(&total), money::amount, |of| {
            of.cost
        }));
    }
    let calls = format::count(total.calls);
    charts.push(chart("Calls", calls, format::compact, |of| of.calls as f64));

    let line = |(rank, group): (usize, &TokenTotals)| {
        let name = (grouping.of)(group);
        let (read, reasoning) = (group.cache_read, group.reasoning);
        Line {
            name: format::name(name),
            link: match grouping.key {
                UsageKey::Thread => Address::conversation(name),
                _ => Address::search()
                    .during(address)
                    .with(grouping.filter, name),
            },
            colour: COLOURS.get(rank).unwrap_or(&REST),
            counts: [group.calls, group.input, read, group.output, reasoning]
                .map(format::count_if_any),
            cost: format::cost(group),
            share: format::share(tokens(group), tokens(&total)),
        }
    };
    let unpriced = total.unpriced_calls;
    let page = Models {
        address,
        picker: Picker::new(address, "Latest hour"),
        grouping,
        charts,
        rows: groups.items.iter().enumerate().map(line).collect(),
        total: line((0, &total)),
        unpriced_calls: (unpriced > 0).then(|| format::counted(unpriced, "call")),
        is_cut: groups.has_more || points.has_more,
        is_recounting: visit.site.app.recount.progress().is_running,
        price_list_date: (spans.prices().currency == "USD").then_some(PRICE_LIST_DATE),
    };
    Page::new("Models", &page)
}

/// `names` has the largest group first.
fn series(
    grouping: &Grouping,
    names: &[&str],
    points: &[TokenTotals],
    axis: &Axis,
    value: fn(&TokenTotals) -> f64,
) -> Vec<Series> {
    let mut labels = Vec::from_iter(names.iter().copied().zip(COLOURS));
    labels.extend((names.len() > COLOURS.len()).then_some(("others", REST)));
    let mut series = Vec::from_iter(labels.into_iter().map(|(name, colour)| Series {
        name: format::cut(if name.is_empty() { "not named" } else { name }, 40),
        colour: colour.to_owned(),
        values: vec![None; axis.columns],
    }));
    for point in points {
        let mut largest = names.iter().take(COLOURS.len());
        let rank = largest.position(|name| *name == (grouping.of)(point));
        let series = series.get_mut(rank.unwrap_or(COLOURS.len()));
        if let Some((series, column)) = series.zip(axis.column(point.time_seconds)) {
            *series.values[column].get_or_insert(0.0) += value(point);
        }
    }
    series
}
