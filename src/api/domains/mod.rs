//! The domains over HTTP. Each file has one domain's routes, and the JSON shapes of the types that
//! only that domain takes and gives. `inputs.rs` and `outputs.rs` have those that all share.

mod datasets;
mod documents;
mod erasures;
mod experiments;
mod inputs;
mod joins;
mod memory;
mod observability;
mod observability_events;
mod operations;
mod outputs;
mod registered;
mod schemas;
mod scores;
mod vectors;
mod workflow_definitions;
mod workflows;

pub use erasures::{ErasureProgress, ErasureRequest};
pub use registered::{registered, routes};
