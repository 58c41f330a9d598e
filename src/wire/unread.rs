//! OTLP says to ignore unknown fields, by which rule any data would pass for an empty request.
//! So a request without items is refused if nothing in it is known, or its items are out of place.

use memchr::memmem;

use super::error::DecodeError;
use super::fields::Fields;
use super::groups::{RESOURCES, items};
use super::protocol::Protocol;
use super::schema::Message;
use super::shape::Shape;

const MAX_KEY_BYTES: usize = 60;
/// JSON that has one of these keys has items somewhere.
const ID_KEYS: [&str; 3] = ["\"traceId\"", "\"traceID\"", "\"trace_id\""];
/// Where a resource had its scopes until 2022.
const OLDER_MEMBERS: u32 = 1000;

pub fn has_items(protobuf: &[u8]) -> bool {
    items(protobuf).next().is_some()
}

/// Goes by the first item that shows its signal.
pub fn signal_of_protobuf(protobuf: &[u8]) -> Option<Shape> {
    items(protobuf).find_map(Shape::of_item)
}

/// What the JSON reader passed over in one request.
#[derive(Default)]
pub(super) struct UnknownKeys {
    pub has_known: bool,
    first: Option<String>,
}

impl UnknownKeys {
    pub fn note(&mut self, key: &[u8], table: &Message) {
        self.first.get_or_insert_with(|| {
            let key = String::from_utf8_lossy(&key[..key.len().min(MAX_KEY_BYTES)]);
            format!("member {key:?} in {}", table.name)
        });
    }

    /// For the text of a request that gave no items.
    pub fn check<P: Protocol>(self, json: &[u8]) -> Result<(), DecodeError> {
        let has = |key: &&str| memmem::find(json, key.as_bytes()).is_some();
        match self.first {
            Some(unknown) if !self.has_known || ID_KEYS.iter().any(has) => {
                Err(nothing::<P>(unknown))
            }
            _ => Ok(()),
        }
    }
}

/// Refuses protobuf that is of another signal or format, and leaves damage to the check.
pub fn recognise_protobuf<P: Protocol>(protobuf: &[u8]) -> Result<(), DecodeError> {
    let item = items(protobuf).next();
    let other = match item {
        Some(item) => Shape::of_item(item).filter(|shape| *shape != P::SHAPE),
        None => Shape::of_text_as_protobuf(protobuf, P::SHAPE),
    };
    if let Some(shape) = other {
        return Err(DecodeError::OtherFormat(shape.advice()));
    }
    if item.is_some() {
        return Ok(());
    }
    let mut resources = Fields(protobuf).each(RESOURCES).peekable();
    if let (None, Some((number, _))) = (resources.peek(), Fields(protobuf).next()) {
        return Err(nothing::<P>(format!("field {number} in the request")));
    }
    if resources.any(|resource| Fields(resource).each(OLDER_MEMBERS).next().is_some()) {
        let advice = "this is OTLP from before 2022: upgrade the sender";
        return Err(DecodeError::OtherFormat(advice.into()));
    }
    Ok(())
}

fn nothing<P: Protocol>(unknown: String) -> DecodeError {
    let noun = P::NOUN;
    DecodeError::NothingKnown { noun, unknown }
}
