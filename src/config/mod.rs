//! The settings, and the routing of domains to backends.

pub mod routing;
pub mod settings;
