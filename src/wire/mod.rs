//! OTLP's two encodings, read without building an object tree.
//!
//! `opentelemetry-proto` fails a whole request on one bad byte of text, refuses JSON that OTLP
//! allows, and allocates for every value. So JSON is rewritten as protobuf, and all protobuf goes
//! through [`Request::check`]; what comes out is regular, and can be read with [`Fields`] alone.

mod attributes;
mod check;
mod error;
mod fields;
mod findings;
mod from_json;
pub mod groups;
mod json_lexer;
mod json_scalars;
mod json_value;
pub mod logs;
pub mod metrics;
pub mod packed;
mod protocol;
mod repair;
pub mod schema;
mod shape;
mod sift;
mod to_json;
mod traces;
mod unread;

pub use attributes::{Attribute, attribute};
pub use check::Request;
pub use error::DecodeError;
pub use fields::{Fields, Value, close_field, from_zigzag, open_field, put_field};
pub use from_json::{json_to_protobuf, saved_json_to_protobuf};
pub use json_value::{Json, JsonType};
pub use protocol::Protocol;
pub use shape::Shape;
pub use sift::{Item, Sifted, sift};
pub use to_json::{protobuf_to_json, write_double, write_json_string};
pub use traces::Traces;
pub use unread::{has_items, recognise_protobuf, signal_of_protobuf};
