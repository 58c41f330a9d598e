//! The settings, projects and keys, and the routing of domains to backends.

mod address;
pub mod keep;
pub mod keys;
mod location;
pub mod projects;
pub mod routing;
pub mod settings;
mod spelling;
mod tenants;
#[cfg(test)]
mod tests;

pub use address::{Address, DEFAULT_DATABASE};
pub use location::{Cluster, Location};
