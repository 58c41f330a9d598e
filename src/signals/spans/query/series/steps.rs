//! The times of a metric's points, and a series of them.

use indexmap::IndexMap;

use crate::clickhouse::{Sql, sql};
use crate::signals::spans::block::MAX_START_NANOS;
use crate::signals::spans::ids::TraceId;
use crate::signals::spans::query::error::{ReadError, Result};
use crate::signals::spans::query::filter::TimeRange;
use crate::traceql::Value;

const MAX_STEPS: u64 = 11_000;
/// Of all the series of one function.
const MAX_POINTS: usize = 2_000_000;
const MAX_SERIES: usize = 20_000;

/// Steps of equal length. Each includes its end and not its start, as in Tempo.
#[derive(Clone, Copy)]
pub struct Steps {
    start: u64,
    pub nanos: u64,
    pub count: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("gives over {MAX_STEPS} steps: lengthen it, or shorten the range")]
pub struct TooManySteps;

pub type Labels = Vec<(String, Value)>;

#[derive(Clone)]
pub struct Series {
    /// Such as `rate`. After arithmetic, that of the first operand.
    pub function: &'static str,
    /// Those of `by`, named as the query wrote them, and then the function's own.
    pub labels: Labels,
    /// For each step. NaN where there is no point.
    pub values: Vec<f64>,
    /// At most one for each step.
    pub exemplars: Vec<Exemplar>,
}

/// The span of a step with the greatest value, or the longest where spans are counted.
#[derive(Clone)]
pub struct Exemplar {
    pub trace_id: TraceId,
    pub nanos: u64,
    /// The span's value, or the point's where spans are counted.
    pub value: f64,
}

impl Steps {
    /// At multiples of their length, and covering the range.
    pub fn aligned(from: u64, to: u64, nanos: u64) -> std::result::Result<Self, TooManySteps> {
        let (nanos, from) = (nanos.clamp(1, MAX_START_NANOS), from.min(MAX_START_NANOS));
        let start = from - from % nanos;
        match to
            .min(MAX_START_NANOS)
            .saturating_sub(start)
            .div_ceil(nanos)
        {
            count if count > MAX_STEPS => Err(TooManySteps),
            count => Ok(Self {
                start,
                nanos,
                count: count.max(1) as usize,
            }),
        }
    }

    /// One step.
    pub fn whole(from: u64, to: u64) -> Self {
        let start = from.min(MAX_START_NANOS);
        let nanos = to.min(MAX_START_NANOS).saturating_sub(start).max(1);
        Self {
            start,
            nanos,
            count: 1,
        }
    }

    /// The time of a step's point.
    pub fn end_of(self, step: usize) -> u64 {
        self.start + (step as u64 + 1) * self.nanos
    }

    pub(super) fn range(self) -> TimeRange {
        TimeRange {
            from: Some(self.start + 1),
            to: Some(self.end_of(self.count - 1) + 1),
        }
    }

    /// The number of a span's step.
    pub(super) fn sql(self) -> Sql {
        sql!(
            "toUInt32(intDiv(toUnixTimestamp64Nano(start_time) - {start} - 1, {nanos}))",
            start = self.start,
            nanos = self.nanos,
        )
    }
}

/// Series by their labels, within the bounds on their number.
pub(super) struct Gathered {
    blank: Series,
    /// By the labels' text, since floats have no hash.
    series: IndexMap<String, Series>,
}

impl Gathered {
    /// `if_none` is the value of a step without spans.
    pub fn new(function: &'static str, steps: Steps, if_none: f64) -> Self {
        let blank = Series {
            function,
            labels: Vec::new(),
            values: vec![if_none; steps.count],
            exemplars: Vec::new(),
        };
        let series = IndexMap::new();
        Self { blank, series }
    }

    pub fn series(&mut self, labels: Labels) -> Result<&mut Series> {
        let (key, most) = (
            format!("{labels:?}"),
            MAX_SERIES.min(MAX_POINTS / self.blank.values.len()),
        );
        if self.series.len() == most && !self.series.contains_key(&key) {
            return Err(ReadError::TooMuchWork(most, "series at this step"));
        }
        let new = || Series {
            labels,
            ..self.blank.clone()
        };
        Ok(self.series.entry(key).or_insert_with(new))
    }

    pub fn into_series(self) -> Vec<Series> {
        self.series.into_values().collect()
    }
}
