//! OTLP's two encodings, read without building an object tree.
//!
//! `opentelemetry-proto` fails a whole request on one bad byte of text, refuses JSON that OTLP
//! allows, and allocates for every value. So JSON is rewritten as protobuf, and all protobuf goes
//! through [`Request::check`]; what comes out is regular, and can be read with [`Fields`] alone.

mod attributes;
mod check;
mod fields;
mod from_json;
pub mod groups;
mod json_lexer;
mod repair;
pub mod schema;
mod to_json;

pub use attributes::{Attribute, attribute};
pub use check::Request;
pub use fields::{Fields, Value, close_field, open_field, put_field};
pub use from_json::json_to_protobuf;
pub use to_json::{protobuf_to_json, write_double, write_json_string};

/// Messages within messages, as in protobuf's own libraries: about 45 levels of arrays in a value.
const MAX_DEPTH: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("invalid protobuf in {message}: {why}")]
    Protobuf {
        message: &'static str,
        why: &'static str,
    },
    #[error("invalid JSON at line {line}, column {column}: {why}")]
    Json {
        line: usize,
        column: usize,
        why: String,
    },
    #[error("values are nested too deeply: the limit is {MAX_DEPTH} messages")]
    TooDeep,
}
