//! A message, its speaker and its parts.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value;

use super::picture::Picture;
use crate::genai::MAX_NAME_BYTES;

#[derive(Debug, PartialEq)]
pub struct Message {
    pub role: Role,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    System,
    User,
    Assistant,
    Tool,
    /// What a tool or a step took, which nobody said.
    Input,
    /// What it gave.
    Output,
    Other(Arc<str>),
}

/// An id or a name that was not sent is empty.
#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Text(String),
    /// JSON that was said, such as a structured output.
    Data(Value),
    /// Empty where the provider withholds the text.
    Reasoning(String),
    Refusal(String),
    Call {
        id: String,
        name: String,
        arguments: Value,
    },
    Result {
        id: String,
        name: String,
        failed: bool,
        parts: Vec<Part>,
    },
    /// An image, a file or the like. `about` has its name, media type and size, as far as known.
    Media {
        kind: &'static str,
        about: Vec<String>,
        picture: Option<Picture>,
    },
    /// A block of a type that we do not know.
    Unknown {
        kind: String,
        block: Value,
    },
    /// A tool that the model may call.
    Definition(Value),
    /// The members that we do not know, of the block or the message before it.
    Rest(Value),
    /// What a request or a response has besides its messages. It follows the last of them.
    Beside(Value),
}

impl Message {
    /// Its parts, without the members that were left over.
    pub fn words(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| !part.is_rest())
    }
}

impl Role {
    pub fn of(word: &str) -> Self {
        match word.to_lowercase().as_str() {
            "system" | "developer" => Self::System,
            "user" | "human" => Self::User,
            "assistant" | "ai" | "model" | "chatbot" => Self::Assistant,
            "tool" | "function" => Self::Tool,
            _ => Self::Other(word.into()),
        }
    }

    pub fn word(&self) -> &str {
        match self {
            Self::System => "system",
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::Tool => "tool",
            Self::Input => "input",
            Self::Output => "output",
            Self::Other(word) => word,
        }
    }
}

impl Part {
    pub fn is_rest(&self) -> bool {
        matches!(self, Self::Rest(_) | Self::Beside(_))
    }

    /// Providers put a tool's result in the user's message, and frameworks in the assistant's.
    fn speaker(&self, of_message: &Role) -> Role {
        match (self, of_message) {
            (Self::Result { .. }, _) => Role::Tool,
            (Self::Call { .. } | Self::Reasoning(_), Role::User | Role::Input | Role::Output) => {
                Role::Assistant
            }
            _ => of_message.clone(),
        }
    }
}

/// Adds one message for each run of `parts` that has one speaker.
pub fn say(said: &mut Vec<Message>, role: &Role, parts: Vec<Part>) {
    let first = parts
        .first()
        .map_or(role.clone(), |part| part.speaker(role));
    said.push(Message {
        role: first,
        parts: Vec::new(),
    });
    go_on(said, role, parts);
}

/// Like [`say`], but continues the last message while the speaker stays the same.
pub fn go_on(said: &mut Vec<Message>, role: &Role, parts: Vec<Part>) {
    for part in parts {
        let role = part.speaker(role);
        match said.last_mut() {
            Some(last) if last.role == role || part.is_rest() => last.parts.push(part),
            _ => said.push(Message {
                role,
                parts: vec![part],
            }),
        }
    }
}

/// Most results name only the id of their call.
pub fn name_results(said: &mut [Message]) {
    let mut tools = HashMap::<&str, &str>::default();
    for part in said.iter_mut().flat_map(|message| &mut message.parts) {
        match part {
            Part::Call { id, name, .. } if !id.is_empty() && name.len() <= MAX_NAME_BYTES => {
                tools.insert(id, name);
            }
            Part::Result { id, name, .. } if name.is_empty() => {
                name.push_str(tools.get(id.as_str()).unwrap_or(&""));
            }
            _ => {}
        }
    }
}
