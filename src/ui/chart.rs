//! Charts over time. Each column is a link to its own stretch of time.

use std::fmt::Write;

use askama::Template;

use super::address::Address;
use super::format::Moment;
use super::period::Period;
use crate::support::clock::NANOS_PER_SECOND;

const MAX_COLUMNS: u64 = 75;
const DAY: u64 = 86_400;
const STEPS: [u64; 14] = [
    1, 2, 5, 15, 30, 60, 120, 300, 600, 1800, 3600, 10_800, 21_600, 43_200,
];

/// In Unix seconds.
pub struct Axis {
    first: u64,
    pub step: u64,
    pub columns: usize,
}

impl Axis {
    pub fn new(period: Period) -> Self {
        Self::with_least_step(period, 1)
    }

    pub fn with_least_step(period: Period, seconds: u64) -> Self {
        let from = period.from / NANOS_PER_SECOND;
        let to = period.to.div_ceil(NANOS_PER_SECOND).max(from + 1);
        let least = (to - from).div_ceil(MAX_COLUMNS).max(seconds);
        let step = STEPS.into_iter().find(|step| *step >= least);
        let step = step.unwrap_or(least.next_multiple_of(DAY));
        let first = from - from % step;
        let columns = (to - first).div_ceil(step) as usize;
        Self {
            first,
            step,
            columns,
        }
    }

    pub fn column(&self, second: u64) -> Option<usize> {
        let column = (second.checked_sub(self.first)? / self.step) as usize;
        (column < self.columns).then_some(column)
    }

    pub fn start(&self, column: usize) -> Moment {
        Moment::from_millis(1000 * (self.first + column as u64 * self.step) as i64)
    }
}

pub struct Series {
    pub name: String,
    /// The class that colours it.
    pub colour: String,
    /// One for each column.
    pub values: Vec<Option<f64>>,
}

impl Series {
    /// Adds up the values, each with its time in Unix seconds, that fall in one column.
    pub fn new(
        name: &str,
        colour: &str,
        axis: &Axis,
        points: impl Iterator<Item = (u64, f64)>,
    ) -> Self {
        let mut values = vec![None; axis.columns];
        for (second, value) in points.filter(|(_, value)| value.is_finite()) {
            if let Some(column) = axis.column(second) {
                *values[column].get_or_insert(0.0) += value;
            }
        }
        Self {
            name: name.to_owned(),
            colour: colour.to_owned(),
            values,
        }
    }
}

/// A single measurement, which leads to its trace.
pub struct Dot {
    pub column: usize,
    /// `None` where it is not on the chart's scale. It then lies on the axis.
    pub value: Option<f64>,
    pub label: String,
    pub link: Address,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    StackedBars,
    Lines,
}

pub struct Plot {
    pub title: &'static str,
    pub headline: String,
    pub shape: Shape,
    pub series: Vec<Series>,
    pub label: fn(f64) -> String,
}

#[derive(Template)]
#[template(path = "chart.html")]
pub struct Chart {
    plot: Plot,
    /// One for each series, in a box that is 100 high and as wide as there are columns.
    paths: Vec<String>,
    /// For each line, the points that have no neighbour, which it cannot show.
    lone_points: Vec<String>,
    /// The values at the top, half way up and at the bottom.
    marks: [String; 3],
    /// Each with its path.
    dots: Vec<(Dot, String)>,
    ends: [Moment; 2],
    step: String,
    columns: Vec<Column>,
}

impl askama::filters::HtmlSafe for Chart {}

struct Column {
    link: Address,
    start: String,
    values: String,
}

impl Plot {
    pub fn draw(self, axis: &Axis, address: &Address) -> Chart {
        self.draw_with(Vec::new(), axis, address)
    }

    pub fn draw_with(self, dots: Vec<Dot>, axis: &Axis, address: &Address) -> Chart {
        let at = |column: usize| {
            let series = self.series.iter();
            series.filter_map(move |series| Some((&series.name, series.values[column]?)))
        };
        let heights = (0..axis.columns).map(|column| match self.shape {
            Shape::StackedBars => at(column).map(|(_, value)| value).sum(),
            Shape::Lines => at(column).map(|(_, value)| value).fold(0.0, f64::max),
        });
        let of_dots = || dots.iter().filter_map(|dot| dot.value);
        let values = self
            .series
            .iter()
            .flat_map(|it| it.values.iter().flatten().copied());
        let least = values.chain(of_dots()).fold(0.0, f64::min);
        let bottom = if least < 0.0 { -round_up(-least) } else { 0.0 };
        let top = round_up(heights.chain(of_dots()).fold(0.0, f64::max));
        let y = |value: f64| 100.0 * (top - value) / (top - bottom);
        let dots = dots.into_iter().map(|dot| {
            let path = format!("M{}.5 {:.1}h0", dot.column, dot.value.map_or(100.0, y));
            (dot, path)
        });
        let columns = (0..axis.columns).map(|column| {
            let [start, end] = [column, column + 1].map(|column| axis.start(column).rfc3339());
            let values = at(column).map(|(name, value)| format!("{name} {}", (self.label)(value)));
            Column {
                link: address.between(&start, &end),
                values: Vec::from_iter(values).join(" · "),
                start,
            }
        });
        let mut floors = vec![0.0; axis.columns];
        let paths = self.series.iter().map(|series| match self.shape {
            Shape::StackedBars => bars(&series.values, top, &mut floors),
            Shape::Lines => line(&series.values, y),
        });
        Chart {
            paths: paths.collect(),
            lone_points: Vec::from_iter(self.series.iter().map(|series| match self.shape {
                Shape::StackedBars => String::new(),
                Shape::Lines => lone_points(&series.values, y),
            })),
            marks: [top, top.midpoint(bottom), bottom].map(|mark| match mark {
                0.0 => "0".to_owned(),
                _ => (self.label)(mark),
            }),
            dots: dots.collect(),
            ends: [0, axis.columns].map(|column| axis.start(column)),
            step: humantime::format_duration(std::time::Duration::from_secs(axis.step)).to_string(),
            columns: columns.collect(),
            plot: self,
        }
    }
}

/// Rounds up to a number whose half is round too.
fn round_up(value: f64) -> f64 {
    if value <= 0.0 || value == 1.0 {
        return 2.0;
    }
    let unit = 10f64.powf(value.log10().floor());
    let mut round = [1.0, 2.0, 4.0, 6.0, 8.0].into_iter().map(|n| n * unit);
    round.find(|top| *top >= value).unwrap_or(10.0 * unit)
}

fn bars(values: &[Option<f64>], top: f64, floors: &mut [f64]) -> String {
    let mut path = String::new();
    for (column, (value, floor)) in values.iter().zip(floors).enumerate() {
        if let Some(value) = value.filter(|value| *value > 0.0) {
            // One error beside a thousand must still be seen.
            let height = (100.0 * value / top).max(1.0);
            write!(
                path,
                "M{column}.1 {:.1}h.8v-{height:.1}h-.8z",
                100.0 - *floor
            )
            .ok();
            *floor += height;
        }
    }
    path
}

fn line(values: &[Option<f64>], y: impl Fn(f64) -> f64) -> String {
    let (mut path, mut pen) = (String::new(), 'M');
    for (column, value) in values.iter().enumerate() {
        if let Some(value) = value {
            write!(path, "{pen}{column}.5 {:.1}", y(*value)).ok();
        }
        pen = if value.is_some() { 'L' } else { 'M' };
    }
    path
}

fn lone_points(values: &[Option<f64>], y: impl Fn(f64) -> f64) -> String {
    let (mut path, mut column) = (String::new(), 0);
    for run in values.split(Option::is_none) {
        if let [Some(value)] = run {
            write!(path, "M{column}.5 {:.1}h0", y(*value)).ok();
        }
        column += run.len() + 1;
    }
    path
}
