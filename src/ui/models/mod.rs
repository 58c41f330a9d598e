//! `/models`: what was spent on models, over time and by whom.

mod charts;
mod grouping;

use askama::Template;

use super::address::Address;
use super::chart::Chart;
use super::format;
use super::page::Page;
use super::period::{Period, Picker};
use super::visit::Visit;
use crate::api::problem::Problem;
use crate::genai::PRICE_LIST_DATE;
use crate::signals::spans::query::{Paging, TokenTotals, UsageFilter, UsageKey, UsageRank};
use crate::support::money;
use charts::{COLOURS, REST};
use grouping::{GROUPINGS, Grouping};

const ROWS: Paging = Paging::first(200);
/// Of a group and a model.
const PRICED_PAIRS: Paging = Paging::first(20_000);
const ORDERS: [(&str, UsageRank); 6] = [
    ("cost", UsageRank::Cost),
    ("calls", UsageRank::Calls),
    ("input", UsageRank::Input),
    ("cached", UsageRank::CacheRead),
    ("output", UsageRank::Output),
    ("reasoning", UsageRank::Reasoning),
];

#[derive(Template)]
#[template(path = "models.html")]
struct Models<'a> {
    address: &'a Address,
    picker: Picker,
    grouping: &'a Grouping,
    is_recounting: bool,
    outcome: Result<Spend, Problem>,
}

struct Spend {
    /// This page, with the range that it shows.
    pinned: Address,
    order: &'static str,
    charts: Vec<Chart>,
    rows: Vec<Line>,
    total: Line,
    has_costs: bool,
    unpriced_calls: Option<String>,
    is_cut: bool,
    /// `None` if the list is not used, since the currency is another.
    price_list_date: Option<&'static str>,
}

struct Line {
    name: String,
    link: Address,
    colour: &'static str,
    counts: [String; 5],
    cost: String,
    saved: String,
    /// Of all cost, or where nothing has a price of all tokens.
    share: String,
}

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    visit.spans()?;
    let (_, grouping) = visit.choice("groupBy", &GROUPINGS)?;
    let page = Models {
        address: &visit.address,
        picker: Picker::new(&visit.address, "Latest hour"),
        grouping,
        is_recounting: visit.site.app.recount.progress().is_running,
        outcome: spend(&visit, grouping).await,
    };
    let pinned = page.outcome.as_ref().ok().map(|spend| &spend.pinned);
    Ok(Page::telling(page.outcome.as_ref().err(), "Models", &page)?.during(pinned))
}

async fn spend(visit: &Visit, grouping: &Grouping) -> Result<Spend, Problem> {
    let (spans, (order, rank)) = (visit.spans()?, visit.choice("orderBy", &ORDERS)?);
    let period = Period::of(visit).await?;
    let pinned = period.pin(&visit.address);
    let all = UsageFilter {
        range: period.range(),
        rank,
        ..UsageFilter::default()
    };
    let keys = [grouping.key, UsageKey::Provider, UsageKey::Model];
    let (total, groups) = spans.usage(&all, &keys[..1], 1, ROWS).await?;
    let names = Vec::from_iter(groups.items.iter().map(grouping.of).map(str::to_owned));
    let listed = UsageFilter {
        among: Some((grouping.key, names.clone())),
        ..all.clone()
    };
    let by_model = async |filter, keys| match total.cache_read + total.cache_write {
        0 => Ok::<_, Problem>(Vec::new()),
        _ => Ok(spans.usage(filter, keys, 1, PRICED_PAIRS).await?.1.items),
    };
    let (charts, of_groups, of_all) = tokio::try_join!(
        charts::draw(spans, (grouping, &names), period, &pinned),
        by_model(&listed, &keys[..]),
        by_model(&all, &keys[1..]),
    )?;

    let has_costs = total.cost > 0.0;
    let line = |place: usize, group: &TokenTotals, models: Vec<&TokenTotals>| {
        let name = (grouping.of)(group);
        let savings = models
            .iter()
            .filter_map(|it| it.saved_by_cache(spans.prices(), period.to));
        let counts = [
            group.calls,
            group.input,
            group.cache_read,
            group.output,
            group.reasoning,
        ];
        let size = |of: &TokenTotals| {
            if has_costs {
                (of.cost * 1e9) as u64
            } else {
                of.input + of.output
            }
        };
        Line {
            name: format::name(name),
            link: grouping.link(name, &pinned),
            colour: COLOURS.get(place).unwrap_or(&REST),
            counts: counts.map(format::count_if_any),
            cost: format::cost(group),
            saved: saved(savings.sum(), group),
            share: format::share(size(group), size(&total)),
        }
    };
    let rows = groups.items.iter().enumerate().map(|(place, group)| {
        let own = of_groups
            .iter()
            .filter(|it| (grouping.of)(it) == names[place]);
        line(place, group, own.collect())
    });
    let unpriced = total.unpriced_calls;
    Ok(Spend {
        order,
        charts,
        rows: rows.collect(),
        total: line(0, &total, of_all.iter().collect()),
        has_costs,
        unpriced_calls: (unpriced > 0).then(|| format::counted(unpriced, "call")),
        is_cut: groups.has_more,
        price_list_date: (spans.prices().currency == "USD").then_some(PRICE_LIST_DATE),
        pinned,
    })
}

/// With its share of what the calls would have cost without the cache. Writes that nobody reads are a loss.
fn saved(amount: f64, spent: &TokenTotals) -> String {
    if amount.abs() < 1e-10 || spent.cost + amount <= 0.0 {
        return String::new();
    }
    let sign = if amount < 0.0 { "−" } else { "" };
    let share = format::digits(100.0 * amount.abs() / (spent.cost + amount));
    format!(
        "{sign}{} · {sign}{share}%",
        money::total(Some(amount.abs()), &spent.currency, 0)
    )
}
