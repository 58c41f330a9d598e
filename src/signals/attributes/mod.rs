//! What every signal has: attribute values, resources and scopes, and their masking.

pub mod column;
pub mod documents;
mod key_pattern;
pub mod key_table;
pub mod nested_keys;
pub mod origin;
pub mod plain;
pub mod redact;
pub mod screen;
pub mod shared;
pub mod stored_size;
pub mod values;
