//! What every signal has: attribute values, resources and scopes, and their masking.

pub mod documents;
mod key_pattern;
pub mod redact;
pub mod shared;
pub mod values;
