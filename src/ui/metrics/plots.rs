//! The charts that suit each kind of metric.

use indexmap::IndexMap;

use crate::signals::metrics::query::{Exemplar, Figures, Group};
use crate::support::clock;
use crate::ui::address::Address;
use crate::ui::chart::{Axis, Chart, Dot, Plot, Series, Shape};
use crate::ui::format;

type Figure = fn(&Figures) -> Option<f64>;

/// Each with its title, and whether it is in the metric's unit. A kind has only some of them.
const FIGURES: [(&str, Figure, bool); 5] = [
    ("Value", |it| it.value, true),
    ("95th percentile", |it| it.p95, true),
    ("Median", |it| it.p50, true),
    ("99th percentile", |it| it.p99, true),
    ("Per second", |it| it.rate, false),
];

pub fn draw(
    groups: &[(Group, Vec<Figures>)],
    exemplars: &[Exemplar],
    axis: &Axis,
    address: &Address,
) -> Vec<Chart> {
    // Series in different units have no common scale.
    let mut by_unit = IndexMap::<&str, Vec<usize>>::new();
    for (place, (group, _)) in groups.iter().enumerate() {
        by_unit.entry(&group.unit_name).or_default().push(place);
    }
    let mut charts = Vec::new();
    for (unit, places) in &by_unit {
        let first_chart = charts.len();
        for (title, figure, is_in_unit) in FIGURES {
            let series = places.iter().map(|place| {
                let (group, points) = &groups[*place];
                let points = points
                    .iter()
                    .filter_map(|it| Some((it.time_seconds, figure(it)?)));
                Series::new(&name(group, groups), &format!("hue{place}"), axis, points)
            });
            let series = Vec::from_iter(series.filter(|it| it.values.iter().any(Option::is_some)));
            if series.is_empty() {
                continue;
            }
            let known = labeller(unit).filter(|_| is_in_unit);
            let dots = exemplars
                .iter()
                .filter(|it| charts.len() == first_chart && it.unit_name == *unit)
                .filter_map(|it| {
                    Some(Dot {
                        column: axis.column(it.time_seconds)?,
                        value: is_in_unit.then_some(it.value),
                        label: labeller(unit).unwrap_or(format::compact)(it.value),
                        link: Address::trace(&it.its_trace).with("span", &it.its_span),
                    })
                });
            let is_count = !is_in_unit && groups[places[0]].0.kind_name != "sum";
            let plot = Plot {
                title,
                headline: match (known, is_count) {
                    (None, false) => format::name(unit),
                    (None, true) => "measurements".to_owned(),
                    (Some(_), _) => String::new(),
                },
                shape: Shape::Lines,
                series,
                label: known.unwrap_or(format::compact),
            };
            let chart = plot.draw_with(dots.collect(), axis, address);
            charts.push(chart);
        }
    }
    charts
}

/// For the units that people read in several sizes.
fn labeller(unit: &str) -> Option<fn(f64) -> String> {
    Some(match unit {
        "s" => |seconds| clock::duration(seconds * 1e3),
        "ms" => clock::duration,
        "By" => |bytes| format!("{}B", format::compact(bytes)),
        _ => return None,
    })
}

/// By what tells it from the others.
fn name(group: &Group, all: &[(Group, Vec<Figures>)]) -> String {
    let is_common =
        |has: &dyn Fn(&Group) -> bool| all.len() > 1 && all.iter().all(|(other, _)| has(other));
    let service =
        Some(&group.service_name).filter(|name| !is_common(&|it| it.service_name == **name));
    let pairs = group
        .pairs
        .iter()
        .filter(|pair| !is_common(&|it| it.pairs.contains(pair)));
    let words = service.into_iter().chain(pairs.map(|(_, value)| value));
    let words = Vec::from_iter(
        words
            .filter(|word| !word.is_empty())
            .map(|word| format::cut(word, 60)),
    );
    format::label(
        Some(&words.join(", ")),
        if all.len() > 1 { "other" } else { "all" },
    )
}
