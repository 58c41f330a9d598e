//! Turns the points of a group's series into figures for each step of time.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Serialize;
use utoipa::ToSchema;

use super::distribution::Distribution;
use super::reading::Reading;
use crate::signals::metrics::point::HAS_SUM;
use crate::support::clock::{NANOS_PER_SECOND, rfc3339};

const LEVELS: [f64; 4] = [0.5, 0.9, 0.95, 0.99];

/// How the points of a series are to be read.
#[derive(Clone, Copy, PartialEq)]
pub enum Nature {
    Gauge,
    /// A cumulative sum that may fall.
    Level,
    /// Any other sum.
    Counter,
    Histogram,
    Exponential,
    Summary,
}

/// In Unix nanoseconds.
#[derive(Clone, Copy)]
pub struct Window {
    /// The points since then were read, so that the first step has one to subtract.
    pub read_from: u64,
    pub from: u64,
    pub step: u64,
}

/// One step of a series. Which members it has depends on the metric's kind.
#[derive(Default, Serialize, ToSchema)]
#[schema(as = MetricStep)]
pub struct Figures {
    /// When the step begins.
    time: String,
    #[serde(skip)]
    pub time_seconds: u64,
    /// The mean of the senders' last values for a gauge, and their total for a sum that may fall.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<f64>,
    /// How much a counter grew.
    #[serde(skip_serializing_if = "Option::is_none")]
    increase: Option<f64>,
    /// How many values a histogram or a summary saw.
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<u64>,
    /// `increase` or `count`, per second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<f64>,
    /// Of the values that were counted, or of a gauge's last values.
    #[serde(skip_serializing_if = "Option::is_none")]
    sum: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p50: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    p90: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p95: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p99: Option<f64>,
}

/// What some points add up to.
#[derive(Default)]
struct Amount {
    int: i128,
    double: f64,
    count: i128,
    lacks_sum: bool,
    buckets: Distribution,
}

#[derive(Default)]
struct Step {
    amount: Amount,
    extremes: Option<(f64, f64)>,
    /// How many last values were added, and the quantiles of one of them.
    lasts: u32,
    quantiles: [Option<f64>; LEVELS.len()],
}

/// The steps of one group.
pub struct Steps {
    nature: Nature,
    window: Window,
    steps: BTreeMap<u64, Step>,
}

impl Steps {
    pub fn new(nature: Nature, window: Window) -> Self {
        let steps = BTreeMap::new();
        Self {
            nature,
            window,
            steps,
        }
    }

    /// Takes all the points of one series, by time, start and twin, and then by value.
    pub fn add_series(&mut self, points: &[Reading]) {
        let is_number = matches!(self.nature, Nature::Gauge | Nature::Level | Nature::Counter);
        let usable = points
            .iter()
            .filter(|it| !is_number || it.value().is_some());
        let mut points = Vec::from_iter(usable);
        if points.first().is_some_and(|first| first.is_delta != 0) {
            return points
                .chunks(1)
                .for_each(|point| self.add_growth(point, &[]));
        }
        // Of a sender's two reports within one tick of its clock, the greater is the later.
        points.reverse();
        points.dedup_by_key(|it| (it.nanos, it.start_nanos, it.twin));
        points.reverse();
        if matches!(self.nature, Nature::Gauge | Nature::Level | Nature::Summary) {
            self.add_lasts(&points);
        }
        if !matches!(self.nature, Nature::Gauge | Nature::Level) {
            self.add_cumulative(&points);
        }
    }

    fn step(&mut self, nanos: u64) -> Option<&mut Step> {
        let Window { from, step, .. } = self.window;
        (nanos >= from).then(|| self.steps.entry(nanos / step * step).or_default())
    }

    fn add_lasts(&mut self, points: &[&Reading]) {
        let (length, nature) = (self.window.step, self.nature);
        for points in points.chunk_by(|a, b| a.nanos / length == b.nanos / length) {
            let nanos = points[points.len() - 1].nanos;
            let Some(step) = self.step(nanos) else {
                continue;
            };
            for last in points.iter().filter(|it| it.nanos == nanos) {
                step.lasts += 1;
                if nature != Nature::Summary {
                    step.amount.double += last.value().unwrap_or_default();
                    continue;
                }
                step.quantiles = LEVELS.map(|level| {
                    let at = last.bounds.iter().position(|it| *it == level)?;
                    last.quantile_values.get(at).copied()
                });
            }
        }
    }

    /// Each start time is a count of its own: a process that began anew, or one of several that
    /// cannot be told apart.
    fn add_cumulative(&mut self, points: &[&Reading]) {
        let mut lasts: HashMap<u64, &[&Reading]> = HashMap::default();
        for now in points.chunk_by(|a, b| (a.nanos, a.start_nanos) == (b.nanos, b.start_nanos)) {
            let (start, nanos) = (now[0].start_nanos, now[0].nanos);
            let has_start = (1..nanos).contains(&start);
            // A sender that does not know the start leaves it out, or gives the point's own time.
            // Its later points then name that time, or again their own.
            let before = match has_start {
                true => lasts.insert(start, now),
                false => {
                    lasts.insert(nanos, now);
                    lasts.insert(0, now)
                }
            };
            match before {
                Some(before) => self.add_growth(now, before),
                None if has_start && start >= self.window.read_from => self.add_growth(now, &[]),
                None => {}
            }
        }
    }

    /// A count that fell has begun again at zero.
    fn add_growth(&mut self, now: &[&Reading], before: &[&Reading]) {
        let nature = self.nature;
        let Some(step) = self.step(now[0].nanos) else {
            return;
        };
        let mut growth = Amount::between(nature, now, before);
        let has_fallen = match nature {
            Nature::Counter => growth.total() < 0.0,
            _ => growth.count < 0 || growth.buckets.has_shrunk(),
        };
        if has_fallen && !before.is_empty() {
            growth = Amount::between(nature, now, &[]);
        }
        for (min, max) in now
            .iter()
            .filter(|_| growth.count > 0)
            .map(|it| it.extremes())
        {
            let (low, high) = step.extremes.unwrap_or((min, max));
            step.extremes = Some((low.min(min), high.max(max)));
        }
        step.amount.merge(growth);
    }

    pub fn finish(self) -> Vec<Figures> {
        let seconds = (self.window.step / NANOS_PER_SECOND) as f64;
        let figures = self.steps.into_iter().map(|(nanos, step)| Figures {
            time: rfc3339(nanos),
            time_seconds: nanos / NANOS_PER_SECOND,
            ..step.figures(self.nature, seconds)
        });
        figures.collect()
    }
}

impl Step {
    fn figures(self, nature: Nature, seconds: f64) -> Figures {
        let (mut figures, total) = (Figures::default(), self.amount.total());
        match nature {
            Nature::Gauge => {
                (figures.value, figures.sum) = (Some(total / f64::from(self.lasts)), Some(total));
            }
            Nature::Level => figures.value = Some(total),
            Nature::Counter => {
                (figures.increase, figures.rate) = (Some(total), Some(total / seconds))
            }
            Nature::Histogram | Nature::Exponential | Nature::Summary => {
                figures.count = Some(u64::try_from(self.amount.count).unwrap_or(u64::MAX));
                figures.rate = Some(self.amount.count as f64 / seconds);
                figures.sum = Some(total).filter(|sum| !self.amount.lacks_sum && sum.is_finite());
                [figures.p50, figures.p90, figures.p95, figures.p99] = self.quantiles();
            }
        }
        figures
    }

    fn quantiles(&self) -> [Option<f64>; LEVELS.len()] {
        // The quantiles of several summaries cannot be merged.
        if self.lasts == 1 {
            return self.quantiles;
        }
        let (min, max) = self.extremes.unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
        let found = self.amount.buckets.quantiles(LEVELS);
        found.map(|quantile| quantile.map(|it| it.max(min).min(max)))
    }
}

impl Amount {
    fn between(nature: Nature, now: &[&Reading], before: &[&Reading]) -> Self {
        let mut amount = Self::default();
        // A cumulative exponential histogram lowers its scale as its values spread.
        let scale = now.iter().chain(before).map(|it| it.scale).min();
        for (points, sign) in [(now, 1), (before, -1)] {
            for point in points {
                amount.int += sign * i128::from(point.int_value);
                amount.double += sign as f64 * point.double_value;
                amount.count += sign * i128::from(point.observations);
                amount.lacks_sum |= point.present & HAS_SUM == 0;
                match (nature, scale) {
                    (Nature::Histogram, _) => amount.buckets.add_explicit(point, sign),
                    (Nature::Exponential, Some(scale)) => {
                        amount.buckets.add_exponential(point, scale, sign);
                    }
                    _ => {}
                }
            }
        }
        amount
    }

    fn total(&self) -> f64 {
        self.int as f64 + self.double
    }

    fn merge(&mut self, other: Self) {
        self.int += other.int;
        self.double += other.double;
        self.count += other.count;
        self.lacks_sum |= other.lacks_sum;
        self.buckets.merge(other.buckets);
    }
}
