//! A data point, as far as rates and quantiles need it.

use clickhouse::Row;
use serde::Deserialize;

use crate::signals::metrics::point::{HAS_DOUBLE, HAS_INT, HAS_MAX, HAS_MIN};

/// Selects a [`Reading`].
pub const COLUMNS: &str = "series, toUInt64(toUnixTimestamp64Nano(time)) AS nanos, start_nanos, twin, \
    temporality = 1 AS is_delta, present, int_value, double_value, observations, minimum, maximum, \
    bounds, bucket_counts, negative_counts, quantile_values, scale, positive_offset, negative_offset, \
    zero_count";

#[derive(Row, Deserialize)]
pub struct Reading {
    pub series: u64,
    pub nanos: u64,
    pub start_nanos: u64,
    pub twin: u32,
    pub is_delta: u8,
    pub present: u8,
    pub int_value: i64,
    /// The value, or the sum of a histogram or a summary.
    pub double_value: f64,
    pub observations: u64,
    minimum: f64,
    maximum: f64,
    pub bounds: Vec<f64>,
    pub bucket_counts: Vec<u64>,
    pub negative_counts: Vec<u64>,
    pub quantile_values: Vec<f64>,
    pub scale: i32,
    pub positive_offset: i32,
    pub negative_offset: i32,
    pub zero_count: u64,
}

impl Reading {
    /// Of a gauge or a sum.
    pub fn value(&self) -> Option<f64> {
        let value = self.int_value as f64 + self.double_value;
        Some(value).filter(|it| self.present & (HAS_INT | HAS_DOUBLE) != 0 && it.is_finite())
    }

    /// What the values of a histogram lie between.
    pub fn extremes(&self) -> (f64, f64) {
        let given = |bit, it: f64| Some(it).filter(|_| self.present & bit != 0 && !it.is_nan());
        (
            given(HAS_MIN, self.minimum).unwrap_or(f64::NEG_INFINITY),
            given(HAS_MAX, self.maximum).unwrap_or(f64::INFINITY),
        )
    }
}
