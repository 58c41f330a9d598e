//! Writes checked protobuf as OTLP/JSON. `opentelemetry-proto` would turn NaN into `null`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::fields::{Fields, Value, from_zigzag};
use super::packed;
use super::protocol::Protocol;
use super::schema::{Kind, Message};

/// For an export request, or the signal's data message (`TracesData`), which has the same fields.
pub fn protobuf_to_json<P: Protocol>(request: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(request.len() * 2);
    message(&mut out, P::REQUEST, request);
    out
}

fn message(out: &mut Vec<u8>, table: &Message, bytes: &[u8]) {
    out.push(b'{');
    let empty = out.len();
    for field in table.fields {
        let mut values = Fields(bytes).filter(|(number, _)| *number == field.number);
        let Some((_, first)) = values.next() else {
            continue;
        };
        if out.len() > empty {
            out.push(b',');
        }
        write_json_string(out, field.name.as_bytes());
        out.push(b':');
        if field.is_packed() {
            list(out, field.kind, packed::numbers(field.kind, first.bytes()));
        } else if field.repeated {
            let rest = values.map(|(_, next)| next);
            list(out, field.kind, std::iter::once(first).chain(rest));
        } else {
            value(out, field.kind, first);
        }
    }
    out.push(b'}');
}

fn list<'a>(out: &mut Vec<u8>, kind: Kind, values: impl Iterator<Item = Value<'a>>) {
    out.push(b'[');
    for (index, next) in values.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        value(out, kind, next);
    }
    out.push(b']');
}

fn value(out: &mut Vec<u8>, kind: Kind, value: Value) {
    let (bytes, number, mut digits) = (value.bytes(), value.number(), itoa::Buffer::new());
    match kind {
        Kind::Message(table) => message(out, table, bytes),
        Kind::Text => write_json_string(out, bytes),
        Kind::Id(_) => write_json_string(out, hex::encode(bytes).as_bytes()),
        Kind::Bytes => write_json_string(out, BASE64_STANDARD.encode(bytes).as_bytes()),
        Kind::Bool => out.extend_from_slice(if number == 0 { b"false" } else { b"true" }),
        Kind::Int64 | Kind::Sfixed64 => {
            write_json_string(out, digits.format(number as i64).as_bytes())
        }
        Kind::Sint32 => out.extend(digits.format(from_zigzag(number)).as_bytes()),
        Kind::Fixed64 | Kind::Uint64 => write_json_string(out, digits.format(number).as_bytes()),
        Kind::Uint32 | Kind::Fixed32 => out.extend(digits.format(number as u32).as_bytes()),
        Kind::Double => write_double(out, f64::from_bits(number), b"\""),
        Kind::Enum(..) | Kind::ProfilingIndex | Kind::Retired => {
            out.extend(digits.format(number as i32).as_bytes());
        }
    }
}

/// The shortest text that reads back as `double`. Words such as `NaN` get `quote` around them.
pub fn write_double(out: &mut Vec<u8>, double: f64, quote: &[u8]) {
    if double.is_finite() {
        let mut digits = ryu::Buffer::new();
        let text = digits.format_finite(double);
        let short = text.strip_suffix(".0").filter(|short| *short != "-0");
        return out.extend_from_slice(short.unwrap_or(text).as_bytes());
    }
    let word: &[u8] = match double {
        f64::INFINITY => b"Infinity",
        f64::NEG_INFINITY => b"-Infinity",
        _ => b"NaN",
    };
    out.extend([quote, word, quote].concat());
}

/// `text` must be UTF-8, as all text in a checked request is.
pub fn write_json_string(out: &mut Vec<u8>, text: &[u8]) {
    let text = simdutf8::basic::from_utf8(text).unwrap_or_default();
    // Writing a string to memory cannot fail.
    serde_json::to_writer(out, text).ok();
}
