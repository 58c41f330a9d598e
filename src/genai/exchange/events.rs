//! Messages that come as events, one each.

use serde_json::Value;

use super::dialects::{Body, EVENT_CONTENTS, EVENT_LABELS, Slot};
use super::members::{Members, is_blank, rest, take};
use super::message::{Message, Part, Role, go_on, say};
use super::reader::Reader;
use super::record::{Event, Record, role};
use super::{dotted, shapes};
use crate::signals::attributes::plain;
use crate::state::json_tree::Budget;

impl Record<'_> {
    pub(super) fn of_events(&self, json: &mut Budget, slot: Slot) -> Vec<Message> {
        let mut reader = Reader::new(json, Role::User);
        let mut has_input = false;
        for event in &self.events {
            let Some((mut of_event, body)) = event.meaning() else {
                continue;
            };
            // System text in the middle of a conversation stays in its place.
            has_input |= of_event == Slot::Input;
            if of_event == Slot::Instructions && has_input {
                of_event = Slot::Input;
            }
            if of_event == slot {
                self.event(&mut reader, event, slot, body);
            }
        }
        reader.said
    }

    fn event(&self, reader: &mut Reader, event: &Event, slot: Slot, body: Body) {
        let pairs = event.attributes.iter();
        let pairs = pairs.filter(|pair| !EVENT_LABELS.contains(&pair.key.as_str()));
        let named = |names: &[&str]| {
            let pair = pairs
                .clone()
                .find(|pair| names.contains(&pair.key.as_str()));
            pair.map(plain::value)
        };
        let all = || dotted::tree(pairs.clone().map(|pair| (&*pair.key, plain::value(pair))));
        let role = match body {
            Body::Message(role) => Role::of(role),
            Body::Member(name) => {
                reader.role = role(slot, true);
                let value = reader.json.decode(named(&[name]).unwrap_or_default());
                return reader.value(value, 0);
            }
            Body::Data => return say(&mut reader.said, &Role::Output, vec![Part::Data(all())]),
        };
        let sent = event.body.map(plain::of_any).filter(|body| !is_blank(body));
        let content = named(EVENT_CONTENTS).filter(|_| sent.is_none());
        let is_one_message = content.is_none() || !event.name.starts_with("gen_ai.content.");
        reader.role = role;
        match reader.json.decode(sent.or(content).unwrap_or_else(all)) {
            Value::Object(message) if self.is_tool() => self.tool_event(reader, message, slot),
            Value::Object(mut message) if is_one_message => {
                // An attribute cannot be an object, so a choice's message may be JSON text.
                if let Some(inner) = message.get_mut("message")
                    && let Some(parsed) = inner.as_str().and_then(|it| reader.json.parse(it))
                    && shapes::holds_messages(&parsed, 0)
                    && parsed.is_object()
                {
                    *inner = parsed;
                }
                reader.message(message, 0);
            }
            other => reader.value(other, 0),
        }
    }

    /// Strands sends a tool's arguments as the tool's message, and its result as a choice.
    fn tool_event(&self, reader: &mut Reader, mut message: Members, slot: Slot) {
        reader.role = role(slot, false);
        message.shift_remove("role");
        let data = take(&mut message, &["content", "message"]).unwrap_or_default();
        self.value(reader, data, true);
        go_on(
            &mut reader.said,
            &reader.role,
            Vec::from_iter(rest(message)),
        );
    }
}
