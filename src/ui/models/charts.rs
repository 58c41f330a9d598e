//! Cost, tokens and calls over time, with a colour for each group at the top of the table.

use super::grouping::Grouping;
use crate::api::problem::Problem;
use crate::signals::spans::SpanReader;
use crate::signals::spans::query::{Paging, TokenTotals, UsageFilter, UsageKey};
use crate::support::money;
use crate::ui::address::Address;
use crate::ui::chart::{Axis, Chart, Plot, Series, Shape};
use crate::ui::format;
use crate::ui::period::Period;

pub const COLOURS: [&str; 6] = ["hue0", "hue1", "hue2", "hue3", "hue4", "hue5"];
/// Of all other groups, which are drawn as one.
pub const REST: &str = "rest";

/// `names` are those of the table.
pub async fn draw(
    spans: &SpanReader,
    (grouping, names): (&Grouping, &[String]),
    period: Period,
    address: &Address,
) -> Result<Vec<Chart>, Problem> {
    let (axis, top) = (Axis::new(period), &names[..names.len().min(COLOURS.len())]);
    let all = UsageFilter {
        range: period.range(),
        ..UsageFilter::default()
    };
    let of_top = UsageFilter {
        among: Some((grouping.key, top.to_vec())),
        ..all.clone()
    };
    let (keys, paging) = (
        [UsageKey::Time, grouping.key],
        Paging::first((axis.columns * COLOURS.len()) as u32),
    );
    let ((total, sums), (_, points)) = tokio::try_join!(
        spans.usage(&all, &keys[..1], axis.step, paging),
        spans.usage(&of_top, &keys, axis.step, paging),
    )?;
    let chart = |title, headline, label, value: fn(&TokenTotals) -> f64| {
        let mut series = Vec::from_iter(top.iter().zip(COLOURS).map(|(name, colour)| {
            let own = points.items.iter().filter(|it| (grouping.of)(it) == name);
            let name = format::cut(&format::label(Some(name), "not named"), 40);
            Series::new(
                &name,
                colour,
                &axis,
                own.map(|it| (it.time_seconds, value(it))),
            )
        }));
        if names.len() > top.len() {
            let rest = sums.items.iter().filter_map(|sum| {
                let within = points
                    .items
                    .iter()
                    .filter(|it| it.time_seconds == sum.time_seconds);
                let within = TokenTotals::sum(within);
                (within.calls < sum.calls)
                    .then(|| (sum.time_seconds, (value(sum) - value(&within)).max(0.0)))
            });
            series.push(Series::new("others", REST, &axis, rest));
        }
        let shape = Shape::StackedBars;
        Plot {
            title,
            headline,
            shape,
            series,
            label,
        }
        .draw(&axis, address)
    };
    let mut charts = Vec::new();
    if total.known_cost().is_some() {
        charts.push(chart("Cost", format::cost(&total), money::amount, |of| {
            of.cost
        }));
    }
    let (used, calls) = (
        format::tokens(total.input, total.output),
        format::count(total.calls),
    );
    charts.push(chart("Tokens", used, format::compact, |of| {
        (of.input + of.output) as f64
    }));
    charts.push(chart("Calls", calls, format::compact, |of| of.calls as f64));
    Ok(charts)
}
