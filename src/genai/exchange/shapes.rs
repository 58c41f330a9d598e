//! Tells messages, and the lists, requests and responses that they come in, from other JSON.

use serde_json::Value;

use super::blocks::MAX_DEPTH;
use super::kinds;
use super::members::Members;
use super::message::Role;

/// The members of a request, a response or a framework's wrapper that may lead to messages.
#[rustfmt::skip]
pub const ENVELOPES: &[&str] = &[
    "systemMessages", "chat_history", "messages", "contents", "prompt", "input", "inputs", "args",
    "kwargs", "choices", "candidates", "generations", "message", "content", "output", "outputs",
    "response", "result", "update", "delta",
];
/// Beside `text`, these mark a reply that names no role.
#[rustfmt::skip]
const REPLY_MARKS: &[&str] = &[
    "finish_reason", "finishReason", "generation_info", "generationInfo", "files",
];

#[derive(Clone, Copy)]
pub enum Holds {
    Reasoning,
    Content,
    Refusal,
    Audio,
    Calls,
}

/// The members of a message, in the order in which they are shown.
#[rustfmt::skip]
pub const MEMBERS: &[(Holds, &[&str])] = &[
    (Holds::Reasoning, &[
        "reasoning_content", "reasoning", "reasoningText", "thinking", "thinking_blocks",
        "additional_kwargs/reasoning_content", "additional_kwargs/reasoning",
    ]),
    (Holds::Content, &["parts", "contents", "content", "message", "text", "object", "images"]),
    (Holds::Refusal, &["refusal", "additional_kwargs/refusal"]),
    (Holds::Audio, &["audio"]),
    (Holds::Calls, &[
        "tool_calls", "toolCalls", "toolInvocations", "function_call",
        "additional_kwargs/tool_calls", "additional_kwargs/function_call",
    ]),
];

/// LangChain names the speaker by a message's class, or by its `type`.
pub fn langchain_role(word: &str) -> Option<Role> {
    let word = word.trim_end_matches("Chunk").trim_end_matches("Message");
    Some(Role::of(word)).filter(|role| !matches!(role, Role::Other(_)))
}

/// The class of an object that LangChain has serialised.
pub fn langchain_class(object: &Members) -> Option<&str> {
    object.get("lc").and(object.get("kwargs")?.as_object())?;
    object.get("id")?.as_array()?.last()?.as_str()
}

fn has_content(object: &Members) -> bool {
    let mut names = MEMBERS.iter().flat_map(|(_, names)| *names);
    names.any(|name| object.contains_key(*name))
}

/// The speaker of a value that is surely a message, and not someone's data with a member `role`.
pub fn speaker(value: &Value) -> Option<Role> {
    if let Some([Value::String(word), Value::String(_)]) = value.as_array().map(Vec::as_slice) {
        let is_role = ["system", "user", "human", "assistant", "ai"].contains(&word.as_str());
        return is_role.then(|| Role::of(word));
    }
    let object = value.as_object()?;
    if let Some(class) = langchain_class(object) {
        return langchain_role(class).or_else(|| speaker(&value["kwargs"]));
    }
    let Some(word) = value["role"].as_str() else {
        let has_content = object.contains_key("content") || value["data"].get("content").is_some();
        return langchain_role(value["type"].as_str()?).filter(|_| has_content);
    };
    let role = Role::of(word);
    let is_message = match role {
        Role::Other(_) => value["parts"].is_array() || (object.len() == 2 && has_content(object)),
        _ => has_content(object) || object.len() == 1,
    };
    is_message.then_some(role)
}

/// Also one that names no speaker.
pub fn is_message(value: &Value) -> bool {
    let Some(object) = value.as_object() else {
        return speaker(value).is_some();
    };
    let is_marked = || REPLY_MARKS.iter().any(|name| object.contains_key(*name));
    let is_refusal = || value["refusal"].is_string() && value.get("content") == Some(&Value::Null);
    speaker(value).is_some()
        || kinds::are_blocks(&value["parts"])
        || value["tool_calls"].is_array()
        || value["toolCalls"].is_array()
        || is_refusal()
        || (value["text"].is_string() && (object.len() == 1 || is_marked()))
}

pub fn holds_messages(value: &Value, depth: usize) -> bool {
    let holds = |inner: &Value| holds_messages(inner, depth + 1);
    match value {
        _ if depth >= MAX_DEPTH => false,
        // Among others, `{"text": …}` is a block.
        Value::Object(object) if object.len() == 1 && value["text"].is_string() => depth == 0,
        _ if is_message(value) || kinds::is_item(value) => true,
        Value::Array(items) => items.iter().any(holds),
        Value::Object(object) => ENVELOPES.iter().filter_map(|it| object.get(*it)).any(holds),
        _ => false,
    }
}

pub fn is_prompt(value: &Value) -> bool {
    let are_texts = |items: &Vec<Value>| !items.is_empty() && items.iter().all(Value::is_string);
    value.is_string() || kinds::are_blocks(value) || value.as_array().is_some_and(are_texts)
}

/// Langfuse's LangChain handler lists the tools that a model may call as messages of the role `tool`.
pub fn is_tool_definition(value: &Value) -> bool {
    let tool = value.get("function").unwrap_or(value);
    tool["name"].is_string() && (tool["parameters"].is_object() || tool["input_schema"].is_object())
}
