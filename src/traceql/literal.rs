//! The values of literals.

use super::value::Value;
use crate::wire::schema::{SPAN_KINDS, STATUS_CODES};

const SECOND: i64 = 1_000_000_000;
const DAY: i64 = 86_400 * SECOND;

pub fn word(word: &str) -> Option<Value> {
    let number_in = |names: &[&str]| Some(names.iter().position(|name| *name == word)? as u8);
    match word {
        "true" => Some(Value::Bool(true)),
        "false" => Some(Value::Bool(false)),
        "nil" => Some(Value::Nil),
        "minInt" => Some(Value::Int(i64::MIN)),
        "maxInt" => Some(Value::Int(i64::MAX)),
        _ => {
            (number_in(STATUS_CODES).map(Value::Status)).or(number_in(SPAN_KINDS).map(Value::Kind))
        }
    }
}

/// An integer that is too large for 64 bits is a float.
pub fn number(digits: &str) -> Option<Value> {
    let float = || digits.parse().ok().filter(|it: &f64| it.is_finite());
    let whole = digits.parse().ok().map(Value::Int);
    whole.or_else(|| float().map(Value::Float))
}

/// From amounts and their units. `None` beyond 292 years.
pub fn duration(parts: &[(&str, &str)]) -> Option<Value> {
    let mut total: i64 = 0;
    for (amount, unit) in parts {
        let unit = match *unit {
            "ns" => 1,
            "us" | "µs" => 1000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => 3600 * SECOND,
            "d" => DAY,
            "w" => 7 * DAY,
            _ => 365 * DAY,
        };
        let (whole, fraction) = amount.split_at(amount.find('.').unwrap_or(amount.len()));
        let whole: i64 = format!("0{whole}").parse().ok()?;
        let fraction: f64 = format!("0{fraction}").parse().ok()?;
        let part = (fraction * unit as f64).round() as i64;
        total = total.checked_add(whole.checked_mul(unit)?.checked_add(part)?)?;
    }
    Some(Value::Duration(total))
}

pub fn escaped(letter: char) -> Option<char> {
    let mut pairs = "abfnrtv\\\""
        .chars()
        .zip("\x07\x08\x0c\n\r\t\x0b\\\"".chars());
    pairs.find_map(|(name, meant)| (name == letter).then_some(meant))
}

pub fn code_point(digits: &str, radix: u32) -> Option<char> {
    char::from_u32(u32::from_str_radix(digits, radix).ok()?)
}

/// Metrics measure durations in seconds.
pub fn in_metrics(value: &Value) -> Option<f64> {
    match value {
        Value::Duration(nanos) => Some(*nanos as f64 / SECOND as f64),
        other => other.number(),
    }
}

/// The literal for a text.
pub fn quoted(text: &str) -> String {
    let escaped = text.replace('\\', r"\\").replace('"', "\\\"");
    format!("\"{}\"", escaped.replace('\n', r"\n").replace('\r', r"\r"))
}
