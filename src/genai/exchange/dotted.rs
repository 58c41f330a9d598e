//! Attributes with keys such as `0.tool_calls.1.name`, as the JSON that they were made from.

use serde_json::Value;

use super::members::Members;

/// Of steps in a key. The rest of a longer one is a single name.
const MAX_STEPS: usize = 10;
/// OpenInference puts one of these after each number.
const FILLERS: &[&str] = &[
    "message",
    "message_content",
    "tool_call",
    "prompt",
    "completion",
];

/// Numbers come in their numeric order, and may have gaps.
pub fn tree<'a>(pairs: impl Iterator<Item = (&'a str, Value)>) -> Value {
    let mut root = Members::new();
    for (key, value) in pairs {
        insert(&mut root, key, value, 1);
    }
    with_lists(root.into())
}

fn number(step: &str) -> Option<u64> {
    step.parse().ok()
}

/// A key that leads through a value, or ends at an object, is kept under a name of its own.
fn insert(members: &mut Members, key: &str, value: Value, steps: usize) {
    if let Some((step, mut path)) = key.split_once('.').filter(|_| steps < MAX_STEPS)
        && let Value::Object(inner) = members.entry(step).or_insert(Members::new().into())
    {
        if let Some((filler, after)) = path.split_once('.')
            && number(step).is_some()
            && FILLERS.contains(&filler)
        {
            path = after;
        }
        return insert(inner, path, value, steps + 1);
    }
    match members.contains_key(key) {
        true => members.insert(format!("{key} ({})", members.len()), value),
        false => members.insert(key.to_owned(), value),
    };
}

fn with_lists(value: Value) -> Value {
    let Value::Object(members) = value else {
        return value;
    };
    let members = members.into_iter();
    let mut members = Vec::from_iter(members.map(|(key, member)| (key, with_lists(member))));
    if members.is_empty() || members.iter().any(|(key, _)| number(key).is_none()) {
        return members.into_iter().collect();
    }
    members.sort_by_key(|(key, _)| number(key));
    members.into_iter().map(|(_, member)| member).collect()
}
