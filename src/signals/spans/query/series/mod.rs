//! TraceQL's metrics: ClickHouse aggregates the spans of each step, and the series are then combined here.

mod combine;
mod compare;
mod evaluate;
mod over_time;
mod steps;

pub use steps::{Series, Steps};
