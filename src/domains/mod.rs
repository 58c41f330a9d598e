//! What spanhouse stores. A domain owns its tables and its SQL, and knows neither HTTP nor gRPC.

pub mod datasets;
pub mod experiments;
pub mod memory;
pub mod observability;
pub mod routed;
pub mod scores;
pub mod workflow_definitions;
pub mod workflows;
