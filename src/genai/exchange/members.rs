//! Taking a JSON object apart, so that what is not understood is left over.

use serde_json::{Map, Value};

use super::dialects::EVENT_LABELS;
use super::message::Part;

pub type Members = Map<String, Value>;

/// Members that say nothing while they have one of these values, in any case.
#[rustfmt::skip]
const ORDINARY: &[(&[&str], &[&str])] = &[
    (&["finish_reason", "finishReason", "stop_reason", "stopReason"],
        &["stop", "end_turn", "tool_call", "tool_calls", "tool-calls", "tool_use"]),
    (&["status", "state"], &["completed", "success", "done", "call", "result", "output-available"]),
];
/// Members that say nothing while they are numbers.
const COUNTERS: &[&str] = &[
    "index",
    "gen_ai.message.index",
    "format",
    "createdAt",
    "updatedAt",
];

pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Removes the member at a path such as `config/system_instruction`, if it passes `test`.
pub fn take_if(
    members: &mut Members,
    path: &str,
    test: impl FnOnce(&Value) -> bool,
) -> Option<Value> {
    if let Some((name, path)) = path.split_once('/') {
        return take_if(members.get_mut(name)?.as_object_mut()?, path, test);
    }
    test(members.get(path)?).then(|| members.shift_remove(path))?
}

/// Removes the first of these members that is not null.
pub fn take(members: &mut Members, paths: &[&str]) -> Option<Value> {
    let mut paths = paths.iter();
    paths.find_map(|path| take_if(members, path, |value| !value.is_null()))
}

/// Removes the first of these members that is text and not empty.
pub fn take_text(members: &mut Members, paths: &[&str]) -> String {
    let is_text = |value: &Value| value.is_string() && !is_blank(value);
    let mut paths = paths.iter();
    match paths.find_map(|path| take_if(members, path, is_text)) {
        Some(Value::String(text)) => text,
        _ => String::new(),
    }
}

/// Removes a member that only tells the shape, with one of these words.
pub fn discard(members: &mut Members, name: &str, words: &[&str]) {
    take_if(members, name, |value| {
        words.iter().any(|word| value == word)
    });
}

/// Puts the members of the object `wrapper` in its place. Where both have a name, the inner member
/// keeps it.
pub fn unwrap(members: &mut Members, wrapper: &str) {
    let Some(Value::Object(inner)) = take_if(members, wrapper, Value::is_object) else {
        return;
    };
    for (mut name, value) in std::mem::replace(members, inner) {
        let is_taken = |it: &Value| !it.is_null() && *it != value;
        if members.get(&name).is_some_and(is_taken) {
            name = format!("{name} (outside {wrapper})");
        }
        members.insert(name, value);
    }
}

pub fn rest(members: Members) -> Option<Part> {
    remains(members).map(Part::Rest)
}

/// What is left of an object, unless that says nothing.
pub fn remains(mut members: Members) -> Option<Value> {
    members.retain(|name, value| {
        if let Value::Object(inner) = value {
            inner.retain(|_, value| !is_blank(value));
        }
        !is_blank(value) && !is_ordinary(name, value) && !EVENT_LABELS.contains(&name.as_str())
    });
    (!members.is_empty()).then(|| members.into())
}

fn is_ordinary(name: &str, value: &Value) -> bool {
    let Some(text) = value.as_str() else {
        return value.is_number() && COUNTERS.contains(&name);
    };
    ORDINARY.iter().any(|(names, words)| {
        names.contains(&name) && words.iter().any(|word| word.eq_ignore_ascii_case(text))
    })
}
