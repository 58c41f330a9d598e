//! Lists of numbers, which protobuf writes either packed into one value or as a field for each.

use super::fields::{FIXED64, Fields, VARINT, Value, put_varint};
use super::schema::Kind;

fn wire_type(kind: Kind) -> u32 {
    match kind {
        Kind::Uint64 => VARINT,
        _ => FIXED64,
    }
}

pub(super) fn check(kind: Kind, list: &[u8]) -> Result<(), &'static str> {
    let mut rest = Fields(list);
    while rest.next_packed(wire_type(kind))?.is_some() {}
    Ok(())
}

/// The numbers of a checked list.
pub fn numbers(kind: Kind, list: &[u8]) -> impl Iterator<Item = Value<'_>> {
    let mut rest = Fields(list);
    std::iter::from_fn(move || rest.next_packed(wire_type(kind)).ok().flatten())
}

/// Appends a number, or another packed list, to an open list.
pub(super) fn append(list: &mut Vec<u8>, value: Value) {
    match value {
        Value::Varint(number) => put_varint(list, number),
        Value::Fixed64(number) => list.extend_from_slice(&number.to_le_bytes()),
        more => list.extend_from_slice(more.bytes()),
    }
}
