//! The slow path: writes a well-formed request again without what [`super::check`] objected to.

use super::check::SpanIds;
use super::fields::{Fields, Value, close_field, open_field, put_field};
use super::schema::{ANY_VALUE, Field, Kind, Message, REQUEST, SPAN};

pub fn rewrite(request: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(request.len());
    message(&mut out, &REQUEST, request);
    out
}

fn message(out: &mut Vec<u8>, table: &Message, mut bytes: &[u8]) {
    if table.is(&ANY_VALUE) {
        bytes = last_member(bytes);
    }
    for field in table.fields {
        let values = Fields(bytes).filter(|(number, _)| *number == field.number);
        let values = values.map(|(_, value)| value);
        if field.repeated {
            values.for_each(|value| put(out, field, value));
        } else if let Kind::Message(_) = field.kind {
            // Protobuf merges the copies of a single message, which is to join their bytes.
            let mut merged: Option<Vec<u8>> = None;
            for value in values {
                merged.get_or_insert_default().extend(value.bytes());
            }
            if let Some(merged) = merged {
                put(out, field, Value::Delimited(&merged));
            }
        } else if let Some(value) = values.last() {
            put(out, field, value);
        }
    }
}

fn put(out: &mut Vec<u8>, field: &Field, value: Value) {
    match field.kind {
        Kind::ProfilingIndex | Kind::Retired => {}
        Kind::Text => {
            let text = String::from_utf8_lossy(value.bytes());
            put_field(out, field.number, Value::Delimited(text.as_bytes()));
        }
        Kind::Message(table) if table.is(&SPAN) && !has_valid_ids(value.bytes()) => {}
        Kind::Message(table) => {
            let start = open_field(out, field.number);
            message(out, table, value.bytes());
            close_field(out, start);
        }
        _ => put_field(out, field.number, value),
    }
}

fn has_valid_ids(span: &[u8]) -> bool {
    let mut ids = SpanIds::default();
    Fields(span).for_each(|(number, value)| ids.note(number, value.bytes()));
    ids.trace_id().is_ok()
}

/// The end of a value's bytes, from where it last changed to another member.
fn last_member(value: &[u8]) -> &[u8] {
    let (mut fields, mut member, mut tail) = (Fields(value), 0, value);
    loop {
        let rest = fields.0;
        let Some((number, _)) = fields.next() else {
            return tail;
        };
        if number != member && ANY_VALUE.field(number).is_some() {
            (member, tail) = (number, rest);
        }
    }
}
