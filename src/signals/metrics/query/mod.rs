//! The read side of metrics.

mod distribution;
mod exemplars;
mod export;
mod listing;
mod reader;
mod reading;
mod series;
mod steps;

pub use exemplars::Exemplar;
pub use listing::Listed;
pub use reader::{Filter, MetricReader, ReadError};
pub use series::{Group, Grouping, Question};
pub use steps::Figures;
