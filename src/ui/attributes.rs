//! Attributes as a list of keys, values and types.

use askama::Template;
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value;

use super::address::Address;
use super::{format, payload};
use crate::signals::attributes::plain;

/// A longer value is folded.
const PREVIEW_BYTES: usize = 100;
/// Of attributes, and of a span's events, log records and links.
pub const MAX_ITEMS: usize = 1000;
const OPERATOR_SIGNS: [char; 4] = ['=', '!', '<', '>'];

#[derive(Template)]
#[template(path = "attributes.html")]
pub struct Attributes(pub Vec<Attribute>);

impl askama::filters::HtmlSafe for Attributes {}

pub struct Attribute {
    key: String,
    kind: &'static str,
    text: String,
    preview: Option<String>,
    /// A stack trace starts unfolded.
    is_stack: bool,
    /// The search for others that have this value.
    search: Option<Address>,
}

pub fn text_of(pair: &KeyValue) -> String {
    match plain::value(pair) {
        serde_json::Value::String(text) => text,
        other => other.to_string(),
    }
}

impl Attributes {
    /// A value links to `search`, with a filter for it.
    pub fn new(pairs: &[KeyValue], search: Option<&Address>) -> Self {
        let attributes = pairs.iter().take(MAX_ITEMS).map(|pair| {
            let kind = match pair.value.as_ref().and_then(|any| any.value.as_ref()) {
                Some(Value::StringValue(_)) => "string",
                Some(Value::BoolValue(_)) => "bool",
                Some(Value::IntValue(_)) => "int",
                Some(Value::DoubleValue(_)) => "double",
                Some(Value::BytesValue(_)) => "bytes",
                Some(Value::ArrayValue(_)) => "array",
                Some(Value::KvlistValue(_)) => "map",
                Some(Value::StringValueStrindex(_)) | None => "empty",
            };
            let text = text_of(pair);
            let is_long = text.len() > PREVIEW_BYTES;
            let is_plain = matches!(kind, "string" | "bool" | "int") && !is_long;
            let narrowed =
                |search: &Address| Some(search.plus("attr", test_for(&pair.key, &text)?));
            Attribute {
                key: format::name(&pair.key),
                kind,
                is_stack: pair.key.ends_with("stacktrace"),
                preview: is_long.then(|| format::cut(&text, PREVIEW_BYTES / 2)),
                search: search.filter(|_| is_plain).and_then(narrowed),
                text: match is_long {
                    true => payload::readable(&text.into()),
                    false => text,
                },
            }
        });
        let mut attributes = Vec::from_iter(attributes);
        attributes.sort_by(|a, b| a.key.cmp(&b.key));
        Self(attributes)
    }
}

/// The filter `attr` for this value, unless it would mean another. An address drops spaces at the ends.
pub fn test_for(key: &str, text: &str) -> Option<String> {
    let is_exact = !key.contains(OPERATOR_SIGNS) && key.trim() == key && text.trim() == text;
    is_exact.then(|| format!("{key}={text}"))
}

/// `address` without the spaces that people type around the operator of an `attr`.
pub fn tidied(address: &Address) -> Address {
    let tests = address.all("attr").into_iter().map(|test| {
        let (key, rest) = test.split_at(test.find(OPERATOR_SIGNS).unwrap_or(test.len()));
        let value = rest.trim_start_matches(OPERATOR_SIGNS);
        let operator = &rest[..rest.len() - value.len()];
        [key.trim(), operator, value.trim()].concat()
    });
    tests.fold(address.without("attr"), |all, test| all.plus("attr", test))
}
