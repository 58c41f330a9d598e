//! The names that the demo's spans and state share.

pub const SERVICE: &str = "assistant";
pub const AGENT: &str = "support";
