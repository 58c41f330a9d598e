//! An upper estimate of the memory that an item, a resource or a scope takes once it is encoded.
//!
//! A batch can be cut between rows, but a row is encoded whole, so its size must be known before
//! it is acknowledged. The estimate follows what `values` and `documents` write.

use foldhash::HashSet;

use crate::wire::schema::{ANY_VALUE, KEY_VALUE, Kind, Message};
use crate::wire::{Fields, Value, attribute, packed};

/// What a distinct key takes in the encoder's lists and hash tables.
const KEY_BYTES: usize = 160;
/// A value's quotes, comma and type code.
const VALUE_BYTES: usize = 8;
const NUMBER_BYTES: usize = 24;
/// The names and brackets around a list in a document.
const LIST_BYTES: usize = 32;
/// The most bytes of stored form that one byte of protobuf can become.
pub const MAX_GROWTH: usize = 64;

/// For an item, whose own attributes get a column and whose other messages become JSON documents.
pub fn item_fits(table: &Message, item: &[u8], limit: usize) -> bool {
    fits(table, item, limit, false)
}

/// For a resource or a scope, which is one JSON document.
pub fn document_fits(table: &Message, message: &[u8], limit: usize) -> bool {
    fits(table, message, limit, true)
}

fn fits(table: &Message, message: &[u8], limit: usize, in_document: bool) -> bool {
    let mut room = Room(limit);
    message.len() <= limit / MAX_GROWTH || room.message(table, message, in_document).is_some()
}

/// The bytes that are left. Each method gives `None` as soon as there are too few.
struct Room(usize);

impl Room {
    fn take(&mut self, bytes: usize) -> Option<()> {
        self.0 = self.0.checked_sub(bytes)?;
        Some(())
    }

    fn message(&mut self, table: &Message, bytes: &[u8], in_document: bool) -> Option<()> {
        let (mut keys, mut has_list) = (HashSet::default(), false);
        for (number, value) in Fields(bytes) {
            let Some(field) = table.field(number) else {
                continue;
            };
            has_list |= field.repeated;
            if !field.repeated {
                self.take(field.name.len() + 4)?;
            }
            match field.kind {
                Kind::Message(inner) if inner.is(&KEY_VALUE) => {
                    let escapes = u8::from(in_document);
                    self.attribute(&mut keys, value.bytes(), escapes, escapes)?;
                }
                Kind::Message(inner) => {
                    self.take(3)?;
                    self.message(inner, value.bytes(), true)?;
                }
                kind if field.is_packed() => {
                    self.take(8 * packed::numbers(kind, value.bytes()).count())?;
                }
                kind => self.take(3 + scalar_len(kind, value, 1))?,
            }
        }
        // A document's keys are freed once it is written.
        self.0 += keys.len() * KEY_BYTES;
        self.take(usize::from(has_list) * LIST_BYTES)
    }

    /// Its text is JSON-escaped `escapes` times, and once more than `outer` inside an array or a map.
    fn attribute<'a>(
        &mut self,
        keys: &mut HashSet<&'a [u8]>,
        bytes: &'a [u8],
        escapes: u8,
        outer: u8,
    ) -> Option<()> {
        let (key, value) = attribute(bytes);
        if keys.insert(key) {
            self.take(KEY_BYTES + 2 * VALUE_BYTES + escaped_len(key, escapes))?;
        }
        self.value(value, escapes, outer)
    }

    fn value(&mut self, bytes: &[u8], escapes: u8, outer: u8) -> Option<()> {
        let Some((number, member)) = Fields(bytes).next() else {
            return Some(());
        };
        let kind = ANY_VALUE.field(number)?.kind;
        let Kind::Message(list) = kind else {
            return self.take(scalar_len(kind, member, escapes));
        };
        let mut keys = HashSet::default();
        for (number, element) in Fields(member.bytes()) {
            match list.field(number).map(|field| field.kind) {
                Some(Kind::Message(inner)) if inner.is(&KEY_VALUE) => {
                    self.attribute(&mut keys, element.bytes(), outer + 1, outer)?;
                }
                Some(_) => {
                    self.take(VALUE_BYTES)?;
                    self.value(element.bytes(), outer + 1, outer)?;
                }
                None => {}
            }
        }
        self.0 += keys.len() * KEY_BYTES;
        Some(())
    }
}

fn scalar_len(kind: Kind, value: Value, escapes: u8) -> usize {
    match kind {
        Kind::Text => escaped_len(value.bytes(), escapes),
        Kind::Bytes => value.bytes().len().div_ceil(3) * 4,
        Kind::Id(_) => 2 * value.bytes().len(),
        Kind::Bool => "false".len(),
        Kind::Double => NUMBER_BYTES,
        _ => itoa::Buffer::new().format(value.number()).len(),
    }
}

pub fn escaped_len(text: &[u8], times: u8) -> usize {
    let (quote, short, control) = match times {
        0 => return text.len(),
        1 => (2, 2, 6),
        _ => (4, 3, 7),
    };
    let len = |byte: &u8| match byte {
        b'"' | b'\\' => quote,
        b'\n' | b'\r' | b'\t' => short,
        0..0x20 => control,
        _ => 1,
    };
    text.iter().map(len).sum()
}
