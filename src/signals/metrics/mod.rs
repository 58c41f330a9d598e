//! Metrics: data points to columns and back, and the queries over them.

mod block;
mod point;
pub mod query;
mod screen;
mod signal;
mod stored;

pub use block::encode;
pub use query::MetricReader;
pub use screen::reject_faulty;
pub use signal::MetricSignal;
pub use stored::to_otlp;
