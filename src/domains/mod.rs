//! Mastra's storage domains. Each owns its records, its rules and its SQL, takes and gives Rust
//! types, and knows nothing of HTTP. `api/domains/mod.rs` lists them.

pub mod datasets;
pub mod documents;
mod erasable;
pub mod erasures;
pub mod experiments;
pub mod fence;
pub mod memory;
pub mod observability;
pub mod prune;
mod registry;
pub mod scores;
mod tenancy;
pub mod vectors;
pub mod workflow_definitions;
pub mod workflows;

pub use registry::{BackendStatus, Domain, Domains, Opening, Registration, Status};
pub use tenancy::Tenancy;
