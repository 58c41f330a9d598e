//! The settings, and the routing of domains to backends.

mod address;
mod location;
pub mod routing;
pub mod settings;
mod spelling;
#[cfg(test)]
mod tests;

pub use address::{Address, DEFAULT_DATABASE};
pub use location::{Cluster, Location};
