//! What an exchange is read from: a span, or anything else that has attributes and events.

use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue};
use serde_json::Value;

use super::dialects::{Body, DIALECTS, Dialect, EVENTS, Form, SPOKEN, Slot, UNSPOKEN};
use super::message::{Role, say};
use super::reader::Reader;
use super::{blocks, shapes};
use crate::genai::GenAi;

pub struct Record<'a> {
    pub genai: &'a GenAi,
    pub attributes: &'a [KeyValue],
    pub events: Vec<Event<'a>>,
}

/// A span's event, or a log record.
pub struct Event<'a> {
    pub name: &'a str,
    pub attributes: &'a [KeyValue],
    pub body: Option<&'a AnyValue>,
}

impl Event<'_> {
    /// Whether it is, by its name, what a model or an agent replied.
    pub fn is_reply(&self) -> bool {
        self.meaning().is_some_and(|(slot, _)| is_answer(slot))
    }

    /// For a log record. Others may be about a tool or a step that has no span of its own.
    pub fn is_of_its_span(&self) -> bool {
        self.meaning().is_some() || self.name.starts_with("gen_ai.")
    }

    pub(super) fn meaning(&self) -> Option<(Slot, Body)> {
        let known = EVENTS.iter().find(|(name, ..)| *name == self.name);
        known.map(|(_, slot, body)| (*slot, *body))
    }
}

fn is_answer(slot: Slot) -> bool {
    matches!(slot, Slot::Output | Slot::Calls | Slot::Conclusion)
}

fn fits(key: &str, form: Form, name: &str) -> bool {
    if form == Form::Numbered {
        let path = key.strip_prefix(name);
        return path.is_some_and(|path| path.starts_with(|it: char| it.is_ascii_digit()));
    }
    match name.split_once('*') {
        Some((start, end)) => key.starts_with(start) && key.ends_with(end),
        None => key == name,
    }
}

/// Senders that are told not to record content may still send this much.
pub(super) fn is_placeholder(pair: &KeyValue) -> bool {
    match pair.value.as_ref().and_then(|any| any.value.as_ref()) {
        Some(Any::StringValue(text)) => ["", "{}", "[]", "null"].contains(&text.as_str()),
        other => other.is_none(),
    }
}

/// Who speaks in a slot, unless a message says otherwise.
pub(super) fn role(slot: Slot, is_spoken: bool) -> Role {
    match slot {
        Slot::Instructions | Slot::Reminders => Role::System,
        Slot::Input | Slot::Context if is_spoken => Role::User,
        Slot::Input | Slot::Context => Role::Input,
        Slot::Output if !is_spoken => Role::Output,
        _ => Role::Assistant,
    }
}

impl Record<'_> {
    /// Whether it has what a model or an agent replied. This is quick, since it reads no value.
    pub fn has_reply(&self) -> bool {
        if !self.is_spoken() {
            return false;
        }
        let sources = self.dialects().flat_map(|dialect| dialect.sources);
        let mut answers = sources.filter(|(slot, ..)| is_answer(*slot));
        answers.any(|(_, form, name)| !self.found(*form, name).into_iter().all(is_placeholder))
            || self.events.iter().any(Event::is_reply)
    }

    pub(super) fn is_tool(&self) -> bool {
        let genai = self.genai;
        genai.operation == "execute_tool" || (!genai.tool.is_empty() && !self.is_spoken())
    }

    /// What a tool or a step takes and gives is data, unless it holds messages.
    pub(super) fn is_spoken(&self) -> bool {
        let operation = self.genai.operation.as_str();
        let has_model = !self.genai.model.is_empty();
        SPOKEN.contains(&operation) || (has_model && !UNSPOKEN.contains(&operation))
    }

    pub(super) fn dialects(&self) -> impl Iterator<Item = &'static Dialect> {
        let has = |key: &str| self.attributes.iter().any(|pair| pair.key == key);
        DIALECTS.iter().filter(move |it| it.mark.is_none_or(has))
    }

    /// Senders may repeat an attribute in an event, so those count only if the record lacks it.
    pub(super) fn found(&self, form: Form, name: &str) -> Vec<&KeyValue> {
        let is_wanted = |pair: &&KeyValue| fits(&pair.key, form, name);
        let own = Vec::from_iter(self.attributes.iter().filter(is_wanted));
        if !own.iter().all(|pair| is_placeholder(pair)) {
            return own;
        }
        let others = self.events.iter().filter(|event| event.meaning().is_none());
        let of_events = others.flat_map(|event| event.attributes).filter(is_wanted);
        own.into_iter().chain(of_events).collect()
    }

    pub(super) fn value(&self, reader: &mut Reader, value: Value, is_of_tool: bool) {
        let value = reader.json.decode(unquoted(value));
        let is_by_tool = |it: &Value| shapes::speaker(it) == Some(Role::Tool);
        let holds_messages = match is_of_tool || self.is_tool() {
            true => [&value, &value[0], &value["output"]]
                .into_iter()
                .any(is_by_tool),
            false => self.is_spoken() || shapes::holds_messages(&value, 0),
        };
        // JSON that was cut short, or is too large, has the words of several speakers.
        if reader.role == Role::User && value.as_str().is_some_and(starts_like_json) {
            let parts = Vec::from_iter(blocks::plain(reader.json, value));
            return say(&mut reader.said, &Role::Input, parts);
        }
        if holds_messages {
            return reader.value(value, 0);
        }
        let parts = match reader.role {
            Role::Input => Vec::from_iter(blocks::plain(reader.json, value)),
            _ => blocks::any(reader.json, value, 0),
        };
        reader.say(parts);
    }
}

/// Senders that write every value as JSON put quotes around text.
fn unquoted(value: Value) -> Value {
    let quoted = value.as_str().filter(|text| text.starts_with('"'));
    let text = quoted.and_then(|quoted| serde_json::from_str::<String>(quoted).ok());
    text.map_or(value, Value::from)
}

fn starts_like_json(text: &str) -> bool {
    let mut marks = text.chars().filter(|it| !it.is_whitespace());
    matches!(
        (marks.next(), marks.next()),
        (Some('['), Some('{' | '[')) | (Some('{'), Some('"' | '\''))
    )
}
