//! The formats that are not OTLP, each converted to it one span at a time.

mod converted;
pub mod flat;
pub mod grafana;
pub mod jaeger;
mod object;
pub mod python_console;
mod tags;
pub mod zipkin;

pub use converted::{Converted, Reader};
