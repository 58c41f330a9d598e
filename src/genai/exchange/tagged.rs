//! Claude Code's text, whose sections each start with a line such as `[TOOL RESULT: id]`.

use serde_json::Value;

use super::blocks;
use super::message::{Message, Part, Role, say};
use crate::state::json_tree::Budget;

const SEPARATOR: &str = "\n\n---\n\n";
const TAGS: &[&str] = &["[USER]", "[USER PROMPT]", "[TOOL INPUT: ", "[TOOL RESULT: "];
/// Further sections stay in the text of the last.
const MAX_SECTIONS: usize = 10_000;

/// `role` is the speaker of text that has no tag.
pub fn read(json: &mut Budget, text: &str, role: &Role) -> Vec<Message> {
    let has_tag = |text: &str| TAGS.iter().any(|tag| text.starts_with(tag));
    let cuts = text.match_indices(SEPARATOR).map(|(at, _)| at);
    let cuts = cuts.filter(|at| has_tag(&text[at + SEPARATOR.len()..]));
    let (mut said, mut start) = (Vec::new(), 0);
    for end in cuts.take(MAX_SECTIONS).chain([text.len()]) {
        let section = &text[start..end];
        start = end + SEPARATOR.len();
        let tagged = section.split_once("]\n").filter(|_| has_tag(section));
        let tagged = tagged.filter(|(tag, _)| !tag.contains(['\n', ']']));
        let (tag, body) = tagged.unwrap_or(("", section));
        let mut parts = blocks::any(json, Value::from(body), 0);
        let role = match tag.split_once(": ") {
            // A tool's own span gives its name here, and a model call the id of the call.
            Some(("[TOOL RESULT", label)) => {
                let (id, name) = if label.contains("toolu_") {
                    (label, "")
                } else {
                    ("", label)
                };
                parts = vec![Part::Result {
                    id: id.to_owned(),
                    name: name.to_owned(),
                    failed: false,
                    parts,
                }];
                &Role::Tool
            }
            Some(_) => &Role::Input,
            None if tag.is_empty() => role,
            None => &Role::User,
        };
        say(&mut said, role, parts);
    }
    said
}
