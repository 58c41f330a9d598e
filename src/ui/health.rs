//! The three charts that sum up some spans.

use super::address::Address;
use super::chart::{Axis, Chart, Plot, Series, Shape};
use super::format;
use super::period::Period;
use crate::api::problem::Problem;
use crate::signals::spans::SpanReader;
use crate::signals::spans::query::{Accuracy, Filter, Measures, Paging, StatsKey};
use crate::support::clock;

/// The rate, the errors and the latency of the spans that meet `filter`.
pub async fn charts(
    spans: &SpanReader,
    filter: &Filter,
    period: Period,
    address: &Address,
) -> Result<[Chart; 3], Problem> {
    let axis = Axis::new(period);
    let paging = Paging::first(axis.columns as u32);
    let found = spans.statistics(
        filter,
        (&[StatsKey::Time], Some(axis.step)),
        paging,
        Accuracy::BySize,
    );
    let found = found.await?;
    let series = |name: &str, colour: &str, value: &dyn Fn(&Measures) -> Option<f64>| {
        let groups = found.groups.items.iter();
        let points = groups.filter_map(|group| Some((group.time_seconds, value(group)?)));
        Series::new(name, colour, &axis, points)
    };
    let total = &found.total;
    let bars = |title, count: u64, gloss: String, series: Series| Plot {
        title,
        headline: format!("{} · {gloss}", format::count(count)),
        shape: Shape::StackedBars,
        series: vec![series],
        label: format::compact,
    };
    let rate = format::compact(total.spans as f64 / period.seconds());
    let of_spans = series("spans", "calm", &|at| Some(at.spans as f64));
    let spans = bars("Spans", total.spans, format!("{rate}/s"), of_spans);
    let share = format::percent(total.errors, total.spans);
    let of_errors = series("errors", "alarm", &|at| Some(at.errors as f64));
    let errors = bars("Errors", total.errors, share, of_errors);
    let percentiles = ["p50", "p95", "p99"].into_iter().enumerate();
    let percentiles = percentiles.map(|(place, name)| {
        series(name, name, &|at| {
            at.percentiles.get(place).copied().map(clock::millis)
        })
    });
    let p95 = total.percentiles.get(1).map(|p95| format::duration(*p95));
    let latency = Plot {
        title: if found.is_approximate {
            "Latency, within 2%"
        } else {
            "Latency"
        },
        headline: p95.map(|p95| format!("p95 {p95}")).unwrap_or_default(),
        shape: Shape::Lines,
        series: percentiles.collect(),
        label: clock::duration,
    };
    Ok([spans, errors, latency].map(|plot| plot.draw(&axis, address)))
}
