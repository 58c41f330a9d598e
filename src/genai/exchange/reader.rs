//! Reads messages out of the JSON of a request, a response or a framework's state.

use bytes::Bytes;
use foldhash::HashSet;
use serde_json::Value;

use super::blocks::{self, MAX_DEPTH};
use super::members::{Members, discard, is_blank, remains, rest, take, take_if, take_text, unwrap};
use super::message::{Message, Part, Role, go_on, name_results, say};
use super::shapes::{
    ENVELOPES, Holds, MEMBERS, holds_messages, is_message, is_prompt, is_tool_definition,
    langchain_class, langchain_role, speaker,
};
use super::{kinds, media};
use crate::state::json_tree::Budget;

/// The members of a request that hold its system text.
#[rustfmt::skip]
const INSTRUCTIONS: &[&str] = &[
    "system", "instructions", "system_instruction", "systemInstruction",
    "config/system_instruction", "config/systemInstruction",
];
/// The members of a request that may hold the user's words with no message around them.
const PROMPTS: &[&str] = &["prompt", "prompts", "input", "contents", "messages"];

/// Messages that were stored one by one, each as its role and the JSON of its content.
pub fn of_contents<'a>(stored: impl Iterator<Item = (&'a str, &'a Bytes)>) -> Vec<Message> {
    let mut json = Budget::default();
    let mut reader = Reader::new(&mut json, Role::User);
    for (role, content) in stored {
        reader.role = Role::of(role);
        let content = reader.json.tree(content);
        reader.message(Members::from_iter([("content".into(), content)]), 0);
    }
    name_results(&mut reader.said);
    reader.said
}

/// Reads the messages of one side of an exchange.
pub struct Reader<'a> {
    pub json: &'a mut Budget,
    /// The speaker of what names none.
    pub role: Role,
    pub said: Vec<Message>,
}

impl<'a> Reader<'a> {
    pub fn new(json: &'a mut Budget, role: Role) -> Self {
        let said = Vec::new();
        Self { json, role, said }
    }

    pub fn say(&mut self, parts: Vec<Part>) {
        if !parts.is_empty() {
            say(&mut self.said, &self.role, parts);
        }
    }

    /// Any value. What holds no messages is the words or the data of one.
    pub fn value(&mut self, value: Value, depth: usize) {
        let is_request = self.role == Role::User && PROMPTS.iter().any(|it| is_prompt(&value[it]));
        if holds_messages(&value, depth) || (is_request && depth == 0) {
            return self.item(value, depth);
        }
        let parts = match value {
            Value::Array(_) if depth > 0 => blocks::list(self.json, value, 0),
            _ => blocks::any(self.json, value, 0),
        };
        // A function's arguments, or a request in a shape that we do not know.
        if self.role == Role::User && depth == 0 && matches!(parts[..], [Part::Data(_)]) {
            return say(&mut self.said, &Role::Input, parts);
        }
        self.say(parts);
    }

    /// A value that holds messages, or that stands among them.
    fn item(&mut self, value: Value, depth: usize) {
        let is_message = is_message(&value);
        let is_wrapper = |name: &&str| holds_messages(&value[*name], depth + 1);
        let is_envelope = speaker(&value).is_none() && ENVELOPES.iter().any(is_wrapper);
        let is_block = kinds::is_block(&value) && !is_message;
        match value {
            Value::Array(mut pair) if is_message => {
                let members = [
                    ("content".into(), pair.remove(1)),
                    ("role".into(), pair.remove(0)),
                ];
                self.message(Members::from_iter(members), depth);
            }
            Value::Array(items) if depth < MAX_DEPTH => {
                for item in items {
                    self.item(item, depth + 1);
                }
            }
            Value::String(_) => self.value(value, depth),
            Value::Object(object) if !is_block && (is_envelope || (depth == 0 && !is_message)) => {
                self.envelope(object, depth);
            }
            Value::Object(object) if is_message || object.contains_key("role") => {
                self.message(object, depth);
            }
            other => {
                // Nobody is known to have said what we cannot read.
                let role = match &self.role {
                    Role::User if !is_block => Role::Input,
                    role => role.clone(),
                };
                go_on(&mut self.said, &role, blocks::one(self.json, other, 0));
            }
        }
    }

    fn envelope(&mut self, mut object: Members, depth: usize) {
        let first = self.said.len();
        unwrap_langchain(&mut object);
        discard(
            &mut object,
            "type",
            &["ChatGeneration", "ChatGenerationChunk", "LLMResult"],
        );
        if matches!(self.role, Role::User | Role::Input)
            && let Some(instructions) = take(&mut object, INSTRUCTIONS)
        {
            let role = std::mem::replace(&mut self.role, Role::System);
            self.value(instructions, depth + 1);
            self.role = role;
        }
        let before = self.said.len();
        for name in ENVELOPES {
            if let Some(inner) = take_if(&mut object, name, |it| holds_messages(it, depth + 1)) {
                self.item(inner, depth + 1);
            }
        }
        if self.role == Role::User {
            for name in PROMPTS {
                if let Some(prompt) = take_if(&mut object, name, is_prompt) {
                    self.value(prompt, depth + 1);
                }
            }
        }
        // LangChain's generations and the Responses API repeat the reply's text.
        let last = self.said[before..].last().map_or(&[][..], |it| &it.parts);
        for name in ["text", "output_text"] {
            take_if(&mut object, name, |value| {
                last.iter()
                    .any(|part| matches!(part, Part::Text(text) if value == text))
            });
        }
        let beside = Vec::from_iter(remains(object).map(Part::Beside));
        match self.said.len() > first {
            true => go_on(&mut self.said, &self.role, beside),
            false => self.say(beside),
        }
    }

    /// An object that is known to be one message.
    pub fn message(&mut self, mut object: Members, depth: usize) {
        let by_class = unwrap_langchain(&mut object);
        unwrap(&mut object, "message");
        // Mastra, and Gemini's replies, have the parts one level down.
        let inner = object.get("content").unwrap_or(&Value::Null);
        if inner["parts"].is_array() || (inner["format"] == 2 && inner["content"].is_string()) {
            unwrap(&mut object, "content");
        }
        let by_type = object
            .get("type")
            .and_then(Value::as_str)
            .and_then(langchain_role);
        if by_type.is_some() {
            object.shift_remove("type");
            unwrap(&mut object, "data");
        }
        take_if(&mut object, "type", |word| {
            let word = word.as_str().unwrap_or_default();
            ["message", "chat", "Generation"].contains(&word) || langchain_role(word).is_some()
        });
        let mut role = match take_text(&mut object, &["role"]) {
            word if word.is_empty() => by_class.or(by_type).unwrap_or(self.role.clone()),
            word => Role::of(&word),
        };
        let mut parts = Vec::new();
        if role == Role::Tool
            && object.len() == 1
            && let Some(tool) = take_if(&mut object, "content", is_tool_definition)
        {
            return go_on(&mut self.said, &Role::Input, vec![Part::Definition(tool)]);
        }
        // OpenLLMetry gives Anthropic's thinking a role of its own.
        if role.word() == "thinking" {
            role = Role::Assistant;
            let thoughts = take(&mut object, &["content"]).unwrap_or_default();
            parts = blocks::reasoning(self.json, thoughts, depth);
        }
        self.content(&mut object, &mut parts);
        let is_about_tools = |part: &Part| matches!(part, Part::Call { .. } | Part::Result { .. });
        if role == Role::Tool && !parts.iter().any(is_about_tools) {
            let mut result = blocks::result(self.json, "", &mut object, Value::Null, depth);
            if let Part::Result { parts: inner, .. } = &mut result {
                *inner = parts;
            }
            parts = vec![result];
        }
        parts.extend(rest(object));
        say(&mut self.said, &role, parts);
    }

    fn content(&mut self, object: &mut Members, parts: &mut Vec<Part>) {
        for (holds, names) in MEMBERS {
            for name in *names {
                let Some(value) = take_if(object, name, |value| !is_blank(value)) else {
                    continue;
                };
                let more = match (holds, value) {
                    (Holds::Reasoning, value) => blocks::reasoning(self.json, value, 0),
                    (Holds::Refusal, Value::String(text)) => vec![Part::Refusal(text)],
                    (Holds::Audio, Value::Object(audio)) => media::read("audio", audio),
                    (Holds::Calls, value) => blocks::calls(self.json, value, 0),
                    (_, value) => blocks::list(self.json, value, 0),
                };
                add_new(parts, more);
            }
        }
        drop_calls_as_text(parts);
        // OpenInference's spelling of `function_call`.
        let name = take_text(object, &["function_call_name"]);
        if !name.is_empty() {
            let arguments = take(object, &["function_call_arguments_json"]).unwrap_or_default();
            parts.push(Part::Call {
                id: String::new(),
                name,
                arguments: self.json.decode(arguments),
            });
        }
    }
}

/// Gives the speaker, if the object is a message.
fn unwrap_langchain(object: &mut Members) -> Option<Role> {
    let role = langchain_role(langchain_class(object)?);
    object.shift_remove("lc");
    object.shift_remove("id");
    discard(object, "type", &["constructor"]);
    unwrap(object, "kwargs");
    role
}

/// Mastra and LangChain have the same text or calls in several members of a message.
fn add_new(parts: &mut Vec<Part>, mut more: Vec<Part>) {
    if is_joined(&more, parts) {
        return;
    }
    if is_joined(parts, &more) {
        parts.clear();
    }
    if !parts.is_empty() {
        let known = HashSet::from_iter(parts.iter());
        more.retain(|part| !known.contains(part));
    }
    parts.extend(more);
}

/// Whether `whole` is only the texts of `pieces` in a row, or only their reasoning.
fn is_joined(whole: &[Part], pieces: &[Part]) -> bool {
    let [whole @ (Part::Text(text) | Part::Reasoning(text))] = whole else {
        return false;
    };
    let texts = pieces.iter().filter_map(|piece| match (whole, piece) {
        (Part::Text(_), Part::Text(text)) | (Part::Reasoning(_), Part::Reasoning(text)) => {
            Some(text)
        }
        _ => None,
    });
    let is_visible = |it: &char| !it.is_whitespace();
    let joined = texts.flat_map(|text| text.chars()).filter(is_visible);
    !text.trim().is_empty() && joined.eq(text.chars().filter(is_visible))
}

/// OpenLLMetry has each of Anthropic's calls twice in LangChain's history, once as its JSON text.
fn drop_calls_as_text(parts: &mut Vec<Part>) {
    let ids = HashSet::from_iter(parts.iter().filter_map(|part| match part {
        Part::Call { id, .. } => Some(Value::from(id.as_str())),
        _ => None,
    }));
    let is_copy = |data: &Value| data["type"] == "tool_use" && ids.contains(&data["id"]);
    parts.retain(|part| !matches!(part, Part::Data(data) if is_copy(data)));
}
