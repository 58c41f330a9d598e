//! A message and its parts, read from the JSON shapes that libraries use.

use askama::Template;
use serde_json::Value;

use crate::ui::{format, payload};

/// A longer part starts folded if it is only background.
const SHORT_BYTES: usize = 400;
/// Of the messages of one value the last are kept, and of a message's parts the first.
const MAX_ITEMS: usize = 500;

#[derive(Template)]
#[template(path = "message.html")]
pub struct Message {
    pub(super) role: String,
    pub(super) parts: Vec<Part>,
}

impl askama::filters::HtmlSafe for Message {}

pub struct Part {
    /// What it is, unless it is plain speech.
    pub(super) label: String,
    pub(super) text: String,
    is_code: bool,
}

/// Text as it is, and JSON indented, also where it was sent as text.
pub fn readable(value: &Value) -> String {
    format::long_text(&match decoded(value) {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => format!("{other:#}"),
    })
}

pub fn decoded(value: &Value) -> Value {
    let parsed = value.as_str().and_then(payload::parse);
    parsed.unwrap_or_else(|| value.clone())
}

/// The first of these JSON pointers that leads to something.
pub fn first<'a>(value: &'a Value, pointers: &[&str]) -> &'a Value {
    let mut found = pointers.iter().filter_map(|at| value.pointer(at));
    found.find(|found| !found.is_null()).unwrap_or(&Value::Null)
}

fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

/// The messages in a value. What names no role is by `role`.
pub fn messages(value: &Value, role: &str) -> Vec<Message> {
    let value = decoded(value);
    let listed = first(&value, &["/messages", "/choices", "/prompt"]);
    let all = items(if listed.is_null() { &value } else { listed });
    let all = Vec::from_iter(all.iter().map(|item| first(item, &["/message", ""])));
    let mut messages = Vec::new();
    if let Some(system) = value.get("system") {
        messages.push(Message::new("system", system));
    }
    if all.iter().any(|item| item["role"].is_string()) {
        let kept = &all[all.len().saturating_sub(MAX_ITEMS)..];
        if kept.len() < all.len() {
            messages.push(Message::new(
                "not shown",
                &left_out(all.len(), "earlier message"),
            ));
        }
        let role_of = |item: &Value| item["role"].as_str().unwrap_or(role).to_owned();
        messages.extend(kept.iter().map(|item| Message::new(&role_of(item), item)));
    } else if let [only] = all[..] {
        messages.push(Message::new(role, only));
    } else {
        messages.push(Message::new(role, &value));
    }
    messages.retain(|message| !message.parts.is_empty());
    messages
}

/// How many of `count` items are beyond those that are shown.
fn left_out(count: usize, noun: &str) -> Value {
    format::counted((count - MAX_ITEMS) as u64, noun).into()
}

impl Message {
    /// `body` is text, a part, a list of parts, or an object that has those as its content.
    pub fn new(role: &str, body: &Value) -> Self {
        const CONTENT: &[&str] = &["/parts", "/content/parts", "/content", "/contents"];
        let calls = decoded(first(body, &["/tool_calls", "/toolCalls"]));
        let is_part = body["type"].is_string() && !body["role"].is_string();
        let content = match first(body, CONTENT) {
            _ if is_part => body,
            Value::Null if calls.is_null() && !body["role"].is_string() => body,
            Value::Null => &body["text"],
            content => content,
        };
        let mut parts = Vec::from_iter(items(content).iter().take(MAX_ITEMS).flat_map(parts));
        // Mastra repeats the text beside the parts, and old messages have only that.
        if parts.is_empty() && body["content"].is_string() {
            parts.push(Part::speech("", &body["content"]));
        }
        let shown = items(&calls).iter().take(MAX_ITEMS);
        parts.extend(shown.map(|call| Part::call(first(call, &["/tool_call", ""]))));
        for (all, noun) in [
            (items(content).len(), "more part"),
            (items(&calls).len(), "more call"),
        ] {
            if all > MAX_ITEMS {
                parts.push(Part::speech("not shown", &left_out(all, noun)));
            }
        }
        parts.retain(|part| !part.label.is_empty() || !part.text.is_empty());
        let role = format::cut(role, 40);
        Self { role, parts }
    }

    /// One of a few words, whatever the sender wrote.
    pub fn voice(&self) -> &'static str {
        match self.role.to_lowercase().as_str() {
            "user" | "human" => "user",
            "assistant" | "ai" | "model" => "assistant",
            "system" | "developer" => "system",
            _ => "other",
        }
    }

    fn is_folded(&self) -> bool {
        let bytes: usize = self.parts.iter().map(|part| part.text.len()).sum();
        self.voice() == "system" && bytes > SHORT_BYTES
    }
}

fn parts(part: &Value) -> Vec<Part> {
    let part = first(part, &["/message_content", ""]);
    let words = first(part, &["/text", "/content", "/thinking", "/reasoning"]);
    match part["type"].as_str().unwrap_or_default() {
        "step-start" => Vec::new(),
        "text" | "input_text" | "output_text" => vec![Part::speech("", words)],
        "reasoning" | "thinking" => vec![Part::speech("Reasoning", words)],
        "tool_call" | "tool-call" | "tool_use" | "function" => vec![Part::call(part)],
        "tool_call_response" | "tool-result" | "tool_result" => vec![Part::result(part)],
        "tool-invocation" => {
            let call = &part["toolInvocation"];
            let result = call.get("result").map(|_| Part::result(call));
            std::iter::once(Part::call(call)).chain(result).collect()
        }
        "" if part["text"].is_string() => vec![Part::speech("", words)],
        "" => vec![Part::speech("", part)],
        other => vec![Part::code(format::name(other), part)],
    }
}

impl Part {
    fn speech(label: &str, value: &Value) -> Self {
        Self {
            label: label.to_owned(),
            text: readable(value),
            is_code: !decoded(value).is_string(),
        }
    }

    pub fn code(label: String, value: &Value) -> Self {
        let value = decoded(value);
        let line = Some(value.to_string()).filter(|line| line.len() <= 72);
        let line = line.filter(|_| value.is_object() || value.is_array());
        Self {
            label,
            text: line.unwrap_or_else(|| readable(&value)),
            is_code: true,
        }
    }

    fn of_tool(verb: &str, part: &Value, pointers: &[&str]) -> Self {
        let name = first(part, &["/name", "/toolName", "/function/name"]).as_str();
        let label = format!("{verb} {}", name.unwrap_or("a tool"));
        Self::code(format::name(&label), first(part, pointers))
    }

    fn call(part: &Value) -> Self {
        let arguments = ["/arguments", "/args", "/input", "/function/arguments"];
        Self::of_tool("Calls", part, &arguments)
    }

    fn result(part: &Value) -> Self {
        let result = ["/response", "/result", "/output", "/content"];
        Self::of_tool("Result of", part, &result)
    }
}
