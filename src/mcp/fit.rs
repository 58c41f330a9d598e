//! Keeps a reply small enough for a model's context. Every cut leaves a mark that says how to read on.

use serde_json::{Map, Value};

use crate::api::problem::Problem;

/// About 8,000 tokens.
const MAX_BYTES: usize = 24_000;
/// Characters of a text and members of a list or an object, tried in turn until a reply fits.
const LIMITS: [(usize, usize); 8] = [
    (8000, 1000),
    (2000, 1000),
    (500, 1000),
    (150, 1000),
    (150, 100),
    (150, 30),
    (80, 10),
    (80, 3),
];
/// A cut that saves less than its mark takes is not made.
const MARK_CHARS: usize = 100;
/// What is below these is the sender's, where an empty value means something.
const OF_SENDERS: [&str; 6] = [
    "attributes",
    "resource",
    "body",
    "content",
    "metadata",
    "snapshot",
];
const HOW_TO_READ_ON: &str =
    "To read on, repeat the call with what a [cut] mark gives as arguments.";

/// The part of an answer that is asked for.
pub struct Excerpt {
    /// A JSON pointer.
    pub pointer: String,
    /// How many characters or members to pass over.
    pub offset: usize,
}

/// Removes the `hidden` members and the empty ones, but for the answer's own lists.
pub fn tidy(value: &mut Value, hidden: &[&str], is_top: bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| tidy(item, hidden, false)),
        Value::Object(members) => members.retain(|name, member| {
            if !OF_SENDERS.contains(&name.as_str()) {
                tidy(member, hidden, false);
            }
            let is_empty = match member {
                Value::Null => true,
                // In a list of an attribute's values, the empty one is an item like any other.
                Value::String(text) => text.is_empty() && name != "value",
                Value::Array(items) => items.is_empty() && !is_top,
                Value::Object(members) => members.is_empty(),
                _ => false,
            };
            !is_empty && !hidden.contains(&name.as_str())
        }),
        _ => {}
    }
}

pub fn json(answer: &Value, excerpt: &Excerpt) -> Result<String, Problem> {
    let Some(value) = answer.pointer(&excerpt.pointer) else {
        return Err(Problem::invalid(
            "pointer",
            "leads to nothing in this answer",
        ));
    };
    if let Value::String(whole) = value {
        return Ok(text(whole, excerpt.offset));
    }
    let mut reply = String::new();
    for (chars, members) in LIMITS {
        let mut cutter = Cutter {
            chars,
            members,
            has_cut: false,
        };
        reply = cutter
            .cut(value, &excerpt.pointer, excerpt.offset)
            .to_string();
        if reply.len() <= MAX_BYTES {
            return Ok(match cutter.has_cut {
                true => format!("{reply}\n{HOW_TO_READ_ON}"),
                false => reply,
            });
        }
    }
    let start = &reply[..reply.floor_char_boundary(MAX_BYTES)];
    Ok(format!(
        "{start}\n[cut: give the JSON pointer of one member as pointer]"
    ))
}

/// From a character on. It ends with a whole line, if that loses little.
pub fn text(whole: &str, offset: usize) -> String {
    let start = whole.char_indices().nth(offset);
    let rest = &whole[start.map_or(whole.len(), |(at, _)| at)..];
    if rest.len() <= MAX_BYTES {
        return rest.to_owned();
    }
    let most = rest.floor_char_boundary(MAX_BYTES);
    let line_end = rest[..most].rfind('\n').filter(|end| *end > most / 2);
    let (shown, rest) = rest.split_at(line_end.map_or(most, |end| end + 1));
    let (more, next) = (rest.chars().count(), offset + shown.chars().count());
    format!("{shown}[cut: {more} more characters; offset={next}]\n{HOW_TO_READ_ON}")
}

struct Cutter {
    chars: usize,
    members: usize,
    has_cut: bool,
}

impl Cutter {
    fn cut(&mut self, value: &Value, pointer: &str, offset: usize) -> Value {
        let end = offset.saturating_add(self.members);
        match value {
            Value::String(text) if text.chars().nth(self.chars + MARK_CHARS).is_some() => {
                let start = String::from_iter(text.chars().take(self.chars));
                let mark = self.mark(text.chars().count(), self.chars, "characters", pointer);
                Value::String(start + &mark.unwrap_or_default())
            }
            Value::Array(items) => {
                let mut kept = Vec::new();
                for (at, item) in items.iter().enumerate().take(end).skip(offset) {
                    kept.push(self.cut(item, &format!("{pointer}/{at}"), 0));
                }
                kept.extend(
                    self.mark(items.len(), end, "items", pointer)
                        .map(Value::String),
                );
                kept.into()
            }
            Value::Object(members) => {
                let mut kept = Map::new();
                for (name, member) in members.iter().take(end).skip(offset) {
                    let step = name.replace('~', "~0").replace('/', "~1");
                    kept.insert(
                        name.clone(),
                        self.cut(member, &format!("{pointer}/{step}"), 0),
                    );
                }
                let mark = self.mark(members.len(), end, "members", pointer);
                kept.extend(mark.map(|mark| ("…".into(), mark.into())));
                kept.into()
            }
            other => other.clone(),
        }
    }

    fn mark(&mut self, length: usize, end: usize, unit: &str, pointer: &str) -> Option<String> {
        let more = length.checked_sub(end).filter(|more| *more > 0)?;
        self.has_cut = true;
        Some(format!(
            "[cut: {more} more {unit}; pointer={pointer} offset={end}]"
        ))
    }
}
