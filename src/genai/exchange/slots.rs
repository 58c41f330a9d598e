//! Puts an exchange together from the best source of each of its slots.

use serde_json::Value;

use super::dialects::{Form, Slot};
use super::members::is_blank;
use super::message::{Message, Part, Role, go_on, name_results};
use super::reader::Reader;
use super::record::{Record, is_placeholder, role};
use super::{blocks, dotted, tagged};
use crate::signals::attributes::plain;
use crate::state::json_tree::Budget;

impl Record<'_> {
    pub fn exchange(&self) -> Vec<Message> {
        let json = &mut Budget::default();
        // The output first, so that a huge input cannot use up its budget.
        let answer = [Slot::Reasoning, Slot::Output, Slot::Calls].map(|it| self.slot(json, it));
        let input = self.slot(json, Slot::Input);
        let mut said = self.slot(json, Slot::Instructions);
        drop_repeated_instructions(&mut said, &input);
        said.extend(self.slot(json, Slot::Reminders));
        let start = said.len();
        said.extend(input);
        add_unless_repeated(&mut said, self.slot(json, Slot::Context));
        let mut reply = Vec::new();
        for mut messages in answer.into_iter().map(Vec::into_iter) {
            // The three slots are the pieces of one message.
            match messages.next() {
                Some(first) if reply.is_empty() => reply.push(first),
                Some(first) => go_on(&mut reply, &first.role, first.parts),
                None => {}
            }
            reply.extend(messages);
        }
        drop_repeated_history(&mut said[start..], &mut reply);
        said.extend(reply);
        add_unless_repeated(&mut said, self.slot(json, Slot::Conclusion));
        if said.iter().all(|message| message.parts.is_empty()) {
            return Vec::new();
        }
        name_results(&mut said);
        said
    }

    fn slot(&self, json: &mut Budget, slot: Slot) -> Vec<Message> {
        // Kept in case nothing else is found.
        let mut wordless = Vec::new();
        for of_tool in [self.is_tool(), !self.is_tool()] {
            for dialect in self.dialects() {
                let mut best = Vec::new();
                for (_, form, name) in dialect.sources.iter().filter(|it| it.0 == slot) {
                    if (*form == Form::OfTool) != of_tool {
                        continue;
                    }
                    let said = self.source(json, slot, *form, name);
                    if best.is_empty() || is_fuller(&said, &best) {
                        best = said;
                    }
                }
                if fullness(&best).1 > 0 {
                    return best;
                }
                if wordless.is_empty() {
                    wordless = best;
                }
            }
        }
        let said = self.of_events(json, slot);
        if said.is_empty() { wordless } else { said }
    }

    fn source(&self, json: &mut Budget, slot: Slot, form: Form, name: &str) -> Vec<Message> {
        let is_spoken = match form {
            Form::Plain | Form::Numbered => true,
            Form::OfTool => false,
            Form::Any | Form::Tagged => self.is_spoken(),
        };
        let mut reader = Reader::new(json, role(slot, is_spoken));
        if form == Form::Numbered {
            let found = self.found(form, name).into_iter();
            let pairs = found.map(|pair| (&pair.key[name.len()..], plain::value(pair)));
            let items = match dotted::tree(pairs) {
                Value::Array(items) => items,
                Value::Object(members) => members.into_values().collect(),
                other => vec![other],
            };
            for item in items {
                match item {
                    Value::Object(message) => reader.message(message, 0),
                    other => reader.value(other, 0),
                }
            }
            return reader.said;
        }
        for pair in self.found(form, name) {
            if is_spoken && form == Form::Any && is_placeholder(pair) {
                continue;
            }
            match (slot, form, plain::value(pair)) {
                (Slot::Reasoning, _, value) if !is_blank(&value) => {
                    let parts = blocks::reasoning(reader.json, value, 0);
                    reader.say(parts);
                }
                (Slot::Calls, _, value) => {
                    let parts = blocks::calls(reader.json, value, 0);
                    reader.say(parts);
                }
                (_, Form::Tagged, Value::String(text)) => {
                    reader
                        .said
                        .extend(tagged::read(reader.json, &text, &reader.role));
                }
                (_, Form::Plain, value) => {
                    let part = blocks::plain(reader.json, value);
                    reader.say(Vec::from_iter(part));
                }
                (_, _, value) => self.value(&mut reader, value, form == Form::OfTool),
            }
        }
        reader.said
    }
}

/// For choosing between two readings of one thing.
fn fullness(said: &[Message]) -> (bool, usize) {
    let parts = said.iter().flat_map(Message::words);
    let has_system = said.iter().any(|message| message.role == Role::System);
    (has_system, parts.count())
}

/// A raw request or response counts only if it reads as messages, and not as one lump.
fn is_fuller(said: &[Message], best: &[Message]) -> bool {
    let is_lump = matches!(said, [only] if matches!(only.parts[..], [Part::Data(_)]));
    !is_lump && fullness(said) > fullness(best)
}

/// Some senders have the system text both apart and among the messages.
fn drop_repeated_instructions(instructions: &mut Vec<Message>, input: &[Message]) {
    let system = input.iter().filter(|message| message.role == Role::System);
    let known = foldhash::HashSet::from_iter(system.flat_map(|message| &message.parts));
    instructions.retain_mut(|message| {
        message.parts.retain(|part| !known.contains(part));
        !message.parts.is_empty()
    });
}

fn add_unless_repeated(said: &mut Vec<Message>, more: Vec<Message>) {
    let is_repeat = match (said.last(), &more[..]) {
        (Some(last), [only]) => matches!(&only.parts[..], [part] if last.parts.contains(part)),
        _ => false,
    };
    if !is_repeat {
        said.extend(more);
    }
}

/// A graph's output is its whole state, which starts with the messages of its input.
fn drop_repeated_history(input: &mut [Message], output: &mut Vec<Message>) {
    let is_same = |(a, b): (&Message, &Message)| a.role == b.role && a.words().eq(b.words());
    if output.len() <= input.len() || !input.iter().zip(&*output).all(is_same) {
        return;
    }
    let copies = output.drain(..input.len());
    for (message, mut copy) in input.iter_mut().zip(copies) {
        let known = foldhash::HashSet::from_iter(&message.parts);
        copy.parts.retain(|part| !known.contains(part));
        drop(known);
        message.parts.extend(copy.parts);
    }
}
