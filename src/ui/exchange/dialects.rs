//! Where each library puts the input and the output of a span. To support another, add its names.

use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::trace::v1::Span;
use serde_json::{Value, json};

use super::message::{Message, Part, decoded, first, messages};
use crate::api::span_view::Plain;
use crate::signals::spans::StoredSpan;

/// Of the names for one side, the first that a span has wins. One that ends in a dot is the start
/// of numbered keys, and a `*` stands for any text.
#[rustfmt::skip]
const INPUTS: &[&str] = &[
    "gen_ai.input.messages", "gen_ai.tool.call.arguments", "llm.input_messages.", "gen_ai.prompt.",
    "gen_ai.prompt", "ai.prompt.messages", "ai.prompt", "ai.toolCall.args", "input.value",
    "traceloop.entity.input", "langfuse.observation.input", "langfuse.trace.input",
    "mastra.*.input",
];
#[rustfmt::skip]
const OUTPUTS: &[&str] = &[
    "gen_ai.output.messages", "gen_ai.tool.call.result", "llm.output_messages.",
    "gen_ai.completion.", "gen_ai.completion", "ai.response.text", "ai.response.object",
    "ai.result.text", "ai.result.object", "ai.toolCall.result", "output.value",
    "traceloop.entity.output", "langfuse.observation.output", "langfuse.trace.output",
    "mastra.*.output",
];
const INSTRUCTIONS: &[&str] = &["gen_ai.system_instructions"];
const TOOL_CALLS: &[&str] = &["ai.response.toolCalls", "ai.result.toolCalls"];
const MAX_KEY_DEPTH: usize = 8;

pub fn value_of(pair: &KeyValue) -> Value {
    serde_json::to_value(Plain(pair.value.as_ref())).unwrap_or_default()
}

pub fn of_span(stored: &StoredSpan) -> Vec<Message> {
    let is_spoken = !stored.genai.model.is_empty() || stored.genai.operation == "invoke_agent";
    exchange(&stored.span, is_spoken)
}

/// What a tool or a step takes and gives is data, whatever members it has.
fn exchange(span: &Span, is_spoken: bool) -> Vec<Message> {
    let of_events = span.events.iter().flat_map(|event| &event.attributes);
    let pairs = Vec::from_iter(span.attributes.iter().chain(of_events));
    let side = |names, speaker, label: &str| match find(&pairs, names) {
        Value::Null => Vec::new(),
        value if is_spoken || holds_messages(&value) => messages(&value, speaker),
        value => vec![Message {
            role: label.to_owned(),
            parts: vec![Part::code(String::new(), &value)],
        }],
    };
    let mut said = side(INPUTS, "user", "input");
    if !said.iter().any(|message| message.voice() == "system") {
        said.splice(0..0, messages(&find(&pairs, INSTRUCTIONS), "system"));
    }
    said.extend(side(OUTPUTS, "assistant", "output"));
    let calls = json!({"role": "assistant", "toolCalls": find(&pairs, TOOL_CALLS)});
    said.extend(messages(&calls, "assistant"));
    if said.is_empty() {
        return from_events(span);
    }
    said
}

fn holds_messages(value: &Value) -> bool {
    decoded(value)[0]["role"].is_string()
}

/// OpenTelemetry's older way: an event for each message.
fn from_events(span: &Span) -> Vec<Message> {
    let mut said = Vec::new();
    for event in &span.events {
        let role = match event.name.strip_prefix("gen_ai.") {
            Some("choice") => Some("assistant"),
            name => name.and_then(|name| name.strip_suffix(".message")),
        };
        let Some(role) = role else { continue };
        let members = event.attributes.iter();
        let body: Value = members.map(|pair| (&*pair.key, value_of(pair))).collect();
        let body = first(&body, &["/gen_ai.event.content", "/message", ""]);
        said.extend(messages(body, role));
    }
    said
}

fn find(pairs: &[&KeyValue], names: &[&str]) -> Value {
    let mut found = names.iter().map(|name| {
        if name.ends_with('.') {
            return numbered(pairs, name);
        }
        let pair = pairs.iter().find(|pair| match name.split_once('*') {
            Some((start, end)) => pair.key.starts_with(start) && pair.key.ends_with(end),
            None => pair.key == *name,
        });
        pair.map_or(Value::Null, |pair| value_of(pair))
    });
    found.find(|value| !value.is_null()).unwrap_or_default()
}

/// Builds `[{"role": …}]` from keys such as `PREFIX0.role`.
fn numbered(pairs: &[&KeyValue], prefix: &str) -> Value {
    let mut tree = Value::Null;
    for pair in pairs {
        let path = pair.key.strip_prefix(prefix);
        let Some(path) = path.filter(|path| path.starts_with(|c: char| c.is_ascii_digit())) else {
            continue;
        };
        let mut place = &mut tree;
        for step in path.splitn(MAX_KEY_DEPTH, '.') {
            if !place.is_object() {
                *place = json!({});
            }
            place = &mut place[step];
        }
        *place = value_of(pair);
    }
    with_lists(tree)
}

fn with_lists(value: Value) -> Value {
    let Value::Object(members) = value else {
        return value;
    };
    let members = members.into_iter();
    let mut members = Vec::from_iter(members.map(|(key, member)| (key, with_lists(member))));
    if members.is_empty() || members.iter().any(|(key, _)| key.parse::<u64>().is_err()) {
        return members.into_iter().collect();
    }
    members.sort_by_key(|(key, _)| key.parse::<u64>().ok());
    members.into_iter().map(|(_, member)| member).collect()
}

#[cfg(test)]
mod tests {
    use opentelemetry_proto::tonic::common::v1::{AnyValue, any_value};
    use opentelemetry_proto::tonic::trace::v1::span::Event;

    use super::*;

    fn pairs(object: Value) -> Vec<KeyValue> {
        let pair = |(key, value): (&String, &Value)| {
            let text = value.as_str().map_or(value.to_string(), str::to_owned);
            let value = Some(any_value::Value::StringValue(text));
            KeyValue {
                key: key.clone(),
                value: Some(AnyValue { value }),
                ..KeyValue::default()
            }
        };
        object.as_object().unwrap().iter().map(pair).collect()
    }

    fn transcript(span: &Span, is_spoken: bool) -> String {
        let mut lines = Vec::new();
        for message in exchange(span, is_spoken) {
            for Part { label, text, .. } in &message.parts {
                lines.push(format!("{}[{label}] {text}", message.role));
            }
        }
        lines.join("\n")
    }

    #[test]
    fn every_dialect_gives_the_same_exchange() {
        let call = json!({"name": "find", "arguments": {"id": 7}});
        let user = json!({"role": "user", "content": "Hi"});
        let dialects = [
            json!({
                "gen_ai.system_instructions": [{"type": "text", "content": "Be brief"}],
                "gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text", "content": "Hi"}]}],
                "gen_ai.output.messages": [{"role": "assistant", "parts": [
                    {"type": "tool_call", "name": "find", "arguments": {"id": 7}}]}],
            }),
            json!({
                "llm.input_messages.10.message.role": "user",
                "llm.input_messages.10.message.contents.0.message_content.type": "text",
                "llm.input_messages.10.message.contents.0.message_content.text": "Hi",
                "llm.input_messages.9.message.role": "system",
                "llm.input_messages.9.message.content": "Be brief",
                "llm.output_messages.0.message.role": "assistant",
                "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "find",
                "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": {"id": 7},
                "input.value": "not this",
            }),
            json!({
                "gen_ai.prompt.0.role": "system", "gen_ai.prompt.0.content": "Be brief",
                "gen_ai.prompt.1.role": "user", "gen_ai.prompt.1.content": "Hi",
                "gen_ai.completion.0.role": "assistant",
                "gen_ai.completion.0.tool_calls.0.name": "find",
                "gen_ai.completion.0.tool_calls.0.arguments": {"id": 7},
            }),
            json!({
                "ai.prompt": {"system": "Be brief", "prompt": "Hi"},
                "ai.response.text": "",
                "ai.response.toolCalls": [{"toolName": "find", "args": "{\"id\":7}"}],
            }),
            json!({
                "langfuse.observation.input": {"messages": [{"role": "system", "content": "Be brief"}, user]},
                "langfuse.observation.output": {"choices": [{"message": {
                    "role": "assistant", "content": null, "tool_calls": [{"type": "function", "function": call}]}}]},
            }),
            json!({
                "gen_ai.system_instructions": "Be brief",
                "mastra.span.input": "Hi",
                "mastra.span.output": {"text": "", "toolCalls": [call]},
            }),
        ];
        let event = |name: &str, attributes| Event {
            name: name.into(),
            attributes: pairs(attributes),
            ..Event::default()
        };
        let mut spans = Vec::from_iter(dialects.map(|attributes| Span {
            attributes: pairs(attributes),
            ..Span::default()
        }));
        spans.push(Span {
            events: vec![
                event("gen_ai.system.message", json!({"content": "Be brief"})),
                event("gen_ai.user.message", json!({"gen_ai.event.content": user})),
                event("gen_ai.choice", json!({"message": {"tool_calls": [call]}})),
            ],
            ..Span::default()
        });
        for span in spans {
            let expected = "system[] Be brief\nuser[] Hi\nassistant[Calls find] {\"id\":7}";
            assert_eq!(transcript(&span, true), expected, "{span:?}");
        }
    }

    #[test]
    fn a_tool_keeps_all_its_data_and_half_an_emoji_spoils_nothing() {
        let attributes = pairs(json!({
            "gen_ai.tool.call.arguments": {"content": "a", "path": "b"},
            "gen_ai.tool.call.result": r#"[{"role":"tool","content":"cut \ud83d"}]"#,
        }));
        let span = Span {
            attributes,
            ..Span::default()
        };
        let expected = "input[] {\"content\":\"a\",\"path\":\"b\"}\ntool[] cut \u{fffd}";
        assert_eq!(transcript(&span, false), expected);
    }
}
