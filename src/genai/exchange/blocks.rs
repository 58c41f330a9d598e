//! The blocks of a message's content, in the shapes of the providers and the frameworks.

use serde_json::Value;

use super::kinds::{Kind, WORDS, are_blocks, is_block, kind_of};
use super::media;
use super::members::{Members, discard, is_blank, rest, take, take_if, take_text, unwrap};
use super::message::Part;
use crate::state::json_tree::Budget;

/// Of blocks within blocks, and of messages within wrappers. What lies deeper stays JSON.
pub const MAX_DEPTH: usize = 8;

#[rustfmt::skip]
const THOUGHTS: &[&str] = &[
    "text", "thinking", "reasoning", "summary", "content", "details", "reasoningText/text",
    "reasoning_content/text",
];
#[rustfmt::skip]
const TOOL_WRAPPERS: &[&str] = &[
    "payload", "toolInvocation", "function", "custom", "function_call", "functionCall", "toolUse",
    "function_response", "functionResponse", "toolResult",
];
#[rustfmt::skip]
const CALL_IDS: &[&str] = &[
    "call_id", "callId", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id",
];
const TOOL_NAMES: &[&str] = &["name", "toolName", "tool_name"];
const ARGUMENTS: &[&str] = &[
    "arguments",
    "args",
    "input",
    "action",
    "server_tool_call",
    "code",
];
const OWN_RESULTS: &[&str] = &["result", "output", "results", "outputs"];
const OWN_ERRORS: &[&str] = &["errorText", "error"];
const FAILED_STATES: &[&str] = &["output-error", "error"];
#[rustfmt::skip]
const RESULTS: &[&str] = &[
    "response", "result", "output", "content", "server_tool_call_response", "error", "errorText",
];

/// Text or data, which is never read as blocks.
pub fn plain(json: &mut Budget, value: Value) -> Option<Part> {
    match json.decode(value) {
        Value::Null => None,
        Value::String(text) => (!text.is_empty()).then_some(Part::Text(text)),
        data => Some(Part::Data(data)),
    }
}

/// A value that may be blocks, text or data.
pub fn any(json: &mut Budget, value: Value, depth: usize) -> Vec<Part> {
    match json.decode(value) {
        Value::String(text) if !text.is_empty() => vec![Part::Text(text)],
        value if are_blocks(&value) => list(json, value, depth),
        value => Vec::from_iter(plain(json, value)),
    }
}

/// A value in the place of a message's content.
pub fn list(json: &mut Budget, value: Value, depth: usize) -> Vec<Part> {
    let is_data = |item: &Value| {
        let has_kind = item.as_object().and_then(kind_of).is_some();
        !item.is_string() && !item["type"].is_string() && !has_kind
    };
    match value {
        Value::Array(items) if items.is_empty() || !items.iter().all(is_data) => {
            let blocks = items.into_iter().map(|item| one(json, item, depth));
            blocks.flatten().collect()
        }
        block if is_block(&block) && block["type"].is_string() => one(json, block, depth),
        other => any(json, other, depth),
    }
}

pub fn one(json: &mut Budget, value: Value, depth: usize) -> Vec<Part> {
    let mut block = match value {
        Value::Object(block) if depth < MAX_DEPTH => block,
        other => return Vec::from_iter(plain(json, other)),
    };
    let Some((kind, _)) = kind_of(&block) else {
        let kind = block.get("type").and_then(Value::as_str).map(str::to_owned);
        return vec![match kind {
            Some(kind) => Part::Unknown {
                kind,
                block: block.into(),
            },
            None => Part::Data(block.into()),
        }];
    };
    let word = take_text(&mut block, &["type"]);
    let is_thought = take_if(&mut block, "thought", |it| it == true).is_some();
    let mut parts = match kind {
        Kind::Text if is_thought => thoughts(json, &mut block, depth),
        Kind::Text => Vec::from_iter(take(&mut block, WORDS).and_then(|it| plain(json, it))),
        Kind::Json => Vec::from_iter(take(&mut block, &["json"]).map(Part::Data)),
        Kind::Reasoning => thoughts(json, &mut block, depth),
        Kind::Refusal => vec![Part::Refusal(take_text(&mut block, WORDS))],
        Kind::Call => return call(json, &word, block, depth),
        Kind::Result => {
            unwrap_tool(&mut block);
            let value = take(&mut block, RESULTS).unwrap_or_default();
            vec![result(json, &word, &mut block, value, depth)]
        }
        Kind::Media(kind) => return media::read(kind, block),
        Kind::Marker => Vec::new(),
    };
    parts.extend(rest(block));
    parts
}

/// A value that is known to be reasoning: text, or blocks of it.
pub fn reasoning(json: &mut Budget, value: Value, depth: usize) -> Vec<Part> {
    let parts = match value {
        Value::String(text) => vec![Part::Text(text)],
        other => list(json, other, depth + 1),
    };
    let as_reasoning = |part| match part {
        Part::Text(text) => Part::Reasoning(text),
        Part::Data(data) => Part::Reasoning(data.to_string()),
        other => other,
    };
    parts.into_iter().map(as_reasoning).collect()
}

fn thoughts(json: &mut Budget, block: &mut Members, depth: usize) -> Vec<Part> {
    unwrap(block, "reasoningContent");
    let mut parts = Vec::new();
    for name in THOUGHTS {
        let Some(value) = take_if(block, name, |value| !is_blank(value)) else {
            continue;
        };
        let more = reasoning(json, value, depth);
        // Mastra repeats the text in `details`.
        if more != parts {
            parts.extend(more);
        }
    }
    if parts.is_empty() {
        parts.push(Part::Reasoning(String::new()));
    }
    parts
}

fn unwrap_tool(block: &mut Members) {
    for wrapper in TOOL_WRAPPERS {
        unwrap(block, wrapper);
    }
}

/// A value that is known to hold tool calls, which then need no `type`.
pub fn calls(json: &mut Budget, value: Value, depth: usize) -> Vec<Part> {
    let items = match json.decode(value) {
        Value::Array(items) => items,
        one => vec![one],
    };
    let mut parts = Vec::new();
    for item in items {
        match item {
            Value::Object(mut block) => {
                let words = ["function", "custom", "tool_call", "tool-call", "tool_use"];
                discard(&mut block, "type", &words);
                parts.extend(call(json, "", block, depth));
            }
            other => parts.extend(plain(json, other)),
        }
    }
    parts
}

/// `word` is the block's type, which names the tools that are built into a provider.
fn call(json: &mut Budget, word: &str, mut block: Members, depth: usize) -> Vec<Part> {
    unwrap_tool(&mut block);
    let id = take_text(&mut block, CALL_IDS);
    let mut name = take_text(&mut block, TOOL_NAMES);
    if name.is_empty() && !matches!(word, "tool_call" | "tool-call" | "function_call") {
        let in_type = word.strip_suffix("_call").or(word.strip_prefix("tool-"));
        name.push_str(in_type.unwrap_or_default());
    }
    // LangChain leaves the `input` of a streamed call empty.
    let streamed = take_if(&mut block, "partial_json", |it| !is_blank(it));
    let arguments = streamed.or_else(|| take(&mut block, ARGUMENTS));
    let arguments = json.decode(arguments.unwrap_or_default());
    let has_failed = |state: &Value| FAILED_STATES.iter().any(|word| state == word);
    let mut is_failure = take_if(&mut block, "state", has_failed).is_some();
    is_failure |= take_if(&mut block, "isError", |it| it == true).is_some();
    let mut errors = OWN_ERRORS.iter();
    let error =
        errors.find_map(|name| take_if(&mut block, name, |it| !is_blank(it) && it != false));
    is_failure |= error.is_some();
    let outcome = error.or_else(|| take(&mut block, OWN_RESULTS));
    let outcome = outcome.or(is_failure.then_some(Value::Null)).map(|value| {
        let (failed, parts) = returned(json, value, depth);
        let failed = failed || is_failure;
        Part::Result {
            id: id.clone(),
            name: name.clone(),
            failed,
            parts,
        }
    });
    let mut parts = vec![Part::Call {
        id,
        name,
        arguments,
    }];
    parts.extend(rest(block));
    parts.extend(outcome);
    parts
}

/// Takes the call's id, the tool's name and the mark of a failure out of `block`.
pub fn result(
    json: &mut Budget,
    word: &str,
    block: &mut Members,
    value: Value,
    depth: usize,
) -> Part {
    let (mut failed, parts) = returned(json, value, depth);
    failed |= word == "tool-error" || take_if(block, "status", |it| it == "error").is_some();
    for flag in ["is_error", "isError"] {
        failed |= take_if(block, flag, Value::is_boolean).is_some_and(|it| it == true);
    }
    Part::Result {
        id: take_text(block, CALL_IDS),
        name: take_text(block, TOOL_NAMES),
        failed,
        parts,
    }
}

/// Whether it tells of a failure, and its parts. The AI SDK wraps it as `{type, value}`.
fn returned(json: &mut Budget, mut value: Value, depth: usize) -> (bool, Vec<Part>) {
    let wrappers = ["text", "json", "content", "error-text", "error-json"];
    let wrapper = wrappers.into_iter().find(|word| value["type"] == *word);
    let is_pair = value.as_object().is_some_and(|it| it.len() == 2);
    let Some(wrapper) = wrapper.filter(|_| is_pair && value.get("value").is_some()) else {
        return (false, any(json, value, depth + 1));
    };
    let parts = any(json, value["value"].take(), depth + 1);
    (wrapper.starts_with("error"), parts)
}
