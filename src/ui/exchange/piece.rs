//! One part of a message, as a label and a text.

use serde_json::Value;

use super::markdown::Markdown;
use crate::genai::exchange::Part;
use crate::ui::{format, payload};

/// Shorter JSON stays on one line.
const MAX_LINE_BYTES: usize = 72;
/// Of the members that are left over.
const MAX_UNFOLDED_BYTES: usize = 40;

#[derive(Default)]
pub struct Piece {
    /// What it is, unless it is plain speech.
    pub label: String,
    /// Pairs a tool call with its result.
    pub call_id: String,
    pub failed: bool,
    pub text: String,
    pub style: Style,
    /// A `data:` URL.
    pub picture: Option<String>,
}

#[derive(Default)]
pub enum Style {
    #[default]
    Speech,
    Markdown(Markdown),
    Reasoning,
    Code,
    /// Code that is only background.
    Folded,
}

impl Piece {
    /// The parts within a result are pieces of their own. People and models write Markdown.
    pub fn new(part: &Part, is_spoken: bool) -> Self {
        match part {
            Part::Text(text) if is_spoken => Self {
                style: Markdown::new(text).map_or(Style::Speech, Style::Markdown),
                ..Self::speech("", text)
            },
            Part::Text(text) => Self::speech("", text),
            Part::Data(data) => Self::code("", data),
            Part::Reasoning(text) if text.is_empty() => Self::speech("Reasoning, withheld", ""),
            Part::Reasoning(text) => Self {
                style: Style::Reasoning,
                ..Self::speech("Reasoning", text)
            },
            Part::Refusal(text) => Self {
                failed: true,
                ..Self::speech("Refusal", text)
            },
            Part::Call {
                id,
                name,
                arguments,
            } => Self::of_tool("Calls", name, id, arguments),
            Part::Result {
                id, name, failed, ..
            } => {
                let verb = if *failed { "Error from" } else { "Result of" };
                Self {
                    failed: *failed,
                    ..Self::of_tool(verb, name, id, &Value::Null)
                }
            }
            Part::Media {
                kind,
                about,
                picture,
            } => Self {
                picture: picture.as_ref().map(|it| it.url.clone()),
                ..Self::speech(&format!("Attached {kind}"), &about.join(", "))
            },
            Part::Unknown { kind, block } => Self::code(kind, block),
            Part::Definition(tool) => {
                let name = tool.get("function").unwrap_or(tool)["name"].as_str();
                Self::folded(&format!("May call {}", format::label(name, "a tool")), tool)
            }
            Part::Rest(members) => Self::rest("Also", members),
            Part::Beside(members) => Self::rest("Besides the messages:", members),
        }
    }

    fn speech(label: &str, text: &str) -> Self {
        Self {
            label: label.to_owned(),
            text: format::long_text(text),
            ..Self::default()
        }
    }

    fn code(label: &str, value: &Value) -> Self {
        Self {
            label: format::name(label),
            text: one_line(value, MAX_LINE_BYTES).unwrap_or_else(|| payload::readable(value)),
            style: Style::Code,
            ..Self::default()
        }
    }

    fn of_tool(verb: &str, name: &str, id: &str, value: &Value) -> Self {
        let label = format!("{verb} {}", format::label(Some(name), "a tool"));
        Self {
            call_id: format::name(id),
            ..Self::code(&label, value)
        }
    }

    fn folded(label: &str, value: &Value) -> Self {
        Self {
            style: Style::Folded,
            ..Self::code(label, value)
        }
    }

    /// A short member is seen at once, since it may be why a reply was cut off.
    fn rest(lead: &str, members: &Value) -> Self {
        if let Some(line) = one_line(members, MAX_UNFOLDED_BYTES) {
            return Self::speech(&format!("{lead} {line}"), "");
        }
        let names = members.as_object().into_iter().flat_map(|it| it.keys());
        let names = Vec::from_iter(names.map(String::as_str)).join(", ");
        Self::folded(&format!("{lead} {names}"), members)
    }
}

fn one_line(value: &Value, max_bytes: usize) -> Option<String> {
    let line = (value.is_object() || value.is_array()).then(|| value.to_string());
    line.filter(|line| line.len() <= max_bytes)
}
