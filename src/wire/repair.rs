//! The slow path: writes a well-formed request again, without what the check objected to.
//!
//! Every byte goes straight to the output, so the memory does not grow with the nesting.

use super::fields::{Fields, Value, close_field, open_field, put_field};
use super::packed;
use super::protocol::{Ids, Protocol};
use super::schema::{Field, Kind, Message};

const REPLACEMENT: &[u8] = "\u{fffd}".as_bytes();

pub fn rewrite<P: Protocol>(request: &[u8], capacity: usize) -> Vec<u8> {
    let mut out = Vec::with_capacity(capacity);
    message::<P>(&mut out, P::REQUEST, &Source::Whole(request));
    out
}

/// How many bytes longer the repair makes a text that is not UTF-8.
#[cold]
pub fn growth(text: &[u8]) -> usize {
    let invalid = text.utf8_chunks().map(|chunk| chunk.invalid().len());
    invalid
        .filter(|len| *len > 0)
        .map(|len| REPLACEMENT.len() - len)
        .sum()
}

/// Where a message's fields are.
enum Source<'a> {
    Whole(&'a [u8]),
    /// In every occurrence of a non-repeated field, which protobuf merges as if they were
    /// concatenated.
    Copies(&'a Source<'a>, u32),
    /// In another source, after so many of its fields.
    After(&'a Source<'a>, usize),
}

impl<'a> Source<'a> {
    fn visit(&self, each: &mut dyn FnMut(u32, Value<'a>)) {
        match *self {
            Self::Whole(bytes) => Fields(bytes).for_each(|(number, value)| each(number, value)),
            Self::Copies(parent, wanted) => parent.visit(&mut |number, copy| {
                if number == wanted {
                    Self::Whole(copy.bytes()).visit(each);
                }
            }),
            Self::After(all, mut skip) => all.visit(&mut |number, value| match skip {
                0 => each(number, value),
                _ => skip -= 1,
            }),
        }
    }
}

fn message<P: Protocol>(out: &mut Vec<u8>, table: &Message, source: &Source) {
    for plain in table.fields.iter().filter(|it| !it.is_choice) {
        field::<P>(out, plain, source);
    }
    if !table.fields.iter().any(|it| it.is_choice) {
        return;
    }
    // A oneof's last member wins, merged from the last point at which the member changed.
    let (mut member, mut before, mut seen) = (0, 0, 0);
    source.visit(&mut |number, _| {
        if number != member && table.field(number).is_some_and(|it| it.is_choice) {
            (member, before) = (number, seen);
        }
        seen += 1;
    });
    if let Some(member) = table.field(member) {
        field::<P>(out, member, &Source::After(source, before));
    }
}

fn field<P: Protocol>(out: &mut Vec<u8>, field: &Field, source: &Source) {
    if field.is_packed() {
        return put_numbers(out, field.number, source);
    }
    let mut single = None;
    source.visit(&mut |number, value| {
        if number == field.number && field.repeated {
            put::<P>(out, field, value);
        } else if number == field.number {
            single = Some(value);
        }
    });
    match (single, field.kind) {
        (None, _) => {}
        (Some(_), Kind::Message(table)) => {
            put_message::<P>(
                out,
                field.number,
                table,
                &Source::Copies(source, field.number),
            );
        }
        (Some(last), _) => put::<P>(out, field, last),
    }
}

fn put<P: Protocol>(out: &mut Vec<u8>, field: &Field, value: Value) {
    match field.kind {
        Kind::ProfilingIndex | Kind::Retired => {}
        Kind::Text => put_text(out, field.number, value.bytes()),
        Kind::Message(table) if table.is(P::ITEM) && !has_valid_ids::<P>(value.bytes()) => {}
        Kind::Message(table) => {
            put_message::<P>(out, field.number, table, &Source::Whole(value.bytes()));
        }
        _ => put_field(out, field.number, value),
    }
}

fn put_message<P: Protocol>(out: &mut Vec<u8>, number: u32, table: &Message, source: &Source) {
    let start = open_field(out, number);
    message::<P>(out, table, source);
    close_field(out, start);
}

fn put_numbers(out: &mut Vec<u8>, wanted: u32, source: &Source) {
    let mut start = None;
    source.visit(&mut |number, value| {
        if number == wanted {
            start.get_or_insert_with(|| open_field(out, wanted));
            packed::append(out, value);
        }
    });
    if let Some(start) = start {
        close_field(out, start);
    }
}

fn put_text(out: &mut Vec<u8>, number: u32, text: &[u8]) {
    let start = open_field(out, number);
    for chunk in text.utf8_chunks() {
        out.extend_from_slice(chunk.valid().as_bytes());
        if !chunk.invalid().is_empty() {
            out.extend_from_slice(REPLACEMENT);
        }
    }
    close_field(out, start);
}

fn has_valid_ids<P: Protocol>(item: &[u8]) -> bool {
    let mut ids = P::Ids::default();
    Fields(item).for_each(|(number, value)| ids.note(number, value.bytes()));
    ids.trace_id().is_ok()
}
