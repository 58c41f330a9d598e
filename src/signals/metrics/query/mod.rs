//! The read side of metrics.

mod distribution;
mod export;
mod listing;
mod reader;
mod reading;
mod series;
mod steps;

pub use reader::{Filter, MetricReader, ReadError};
pub use series::{Grouping, Question};
pub use steps::Figures;
