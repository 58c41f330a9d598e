//! What every signal has: attribute values, resources and scopes, and their masking.

pub mod documents;
mod key_pattern;
pub mod plain;
pub mod redact;
pub mod screen;
pub mod shared;
mod stored_size;
pub mod values;
