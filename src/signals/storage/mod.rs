//! What takes ClickHouse's disk: exactly for each signal, and as an estimate for each service.

mod services;
mod sizes;

pub use services::{ServiceSize, by_service};
pub use sizes::{Size, Sizes};
