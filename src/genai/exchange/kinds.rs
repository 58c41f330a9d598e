//! Tells which block of a message's content a value is, if any.

use serde_json::Value;

use super::media;
use super::members::{Members, is_blank};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Json,
    Reasoning,
    Refusal,
    /// It may hold its result too.
    Call,
    Result,
    Media(&'static str),
    /// Marks a place, and says nothing.
    Marker,
}

/// Blocks by their `type`. A `*` stands for any start.
#[rustfmt::skip]
const BY_TYPE: &[(Kind, &[&str])] = &[
    (Kind::Text, &["text", "input_text", "output_text", "summary_text", "reasoning_text"]),
    (Kind::Reasoning, &[
        "reasoning", "thinking", "redacted_thinking", "redacted-reasoning", "reasoningContent",
        "reasoning_content",
    ]),
    (Kind::Refusal, &["refusal"]),
    (Kind::Result, &[
        "tool_call_response", "server_tool_call_response", "tool_result", "tool-result",
        "tool-error", "function_call_result", "*_call_output", "*_tool_result",
    ]),
    (Kind::Call, &[
        "tool_call", "server_tool_call", "tool_use", "*_tool_use", "tool-call", "tool-invocation",
        "dynamic-tool", "function", "function_call", "custom_tool_call", "mcp_call",
        "web_search_call", "file_search_call", "computer_call", "code_interpreter_call",
        "local_shell_call", "shell_call", "apply_patch_call",
    ]),
    (Kind::Media("image"), &[
        "image", "image_url", "image-url", "image-data", "input_image", "image_generation_call",
    ]),
    (Kind::Media("audio"), &["audio", "input_audio", "audio-url"]),
    (Kind::Media("video"), &["video", "video_url", "video-url"]),
    (Kind::Media("file"), &[
        "file", "input_file", "file-data", "file-url", "document", "document-url", "blob", "uri",
        "binary", "media",
    ]),
    (Kind::Marker, &["step-start"]),
];

/// Gemini's and Bedrock's blocks have no `type`, and are told by the name of a member.
#[rustfmt::skip]
const BY_MEMBER: &[(Kind, &[&str])] = &[
    (Kind::Call, &["function_call", "functionCall", "toolUse"]),
    (Kind::Result, &["function_response", "functionResponse", "toolResult"]),
    (Kind::Reasoning, &["reasoningContent"]),
    (Kind::Media("image"), &["image"]),
    (Kind::Media("video"), &["video"]),
    (Kind::Media("file"), &["inline_data", "inlineData", "file_data", "fileData", "document"]),
    (Kind::Json, &["json"]),
    (Kind::Text, &["text"]),
];

/// The members that may hold the text of a block.
pub const WORDS: &[&str] = &["text", "content", "refusal"];
/// Further members that a block of text or media may have.
#[rustfmt::skip]
const COMPANIONS: &[&str] = &[
    "type", "id", "index", "json", "function", "modality", "annotations", "citations", "logprobs",
    "cache_control", "thought", "thought_signature", "thoughtSignature", "providerOptions",
    "providerMetadata", "extras",
];

/// The kind of a block, and the word that tells it.
pub fn kind_of(block: &Members) -> Option<(Kind, &str)> {
    let Some(word) = block.get("type").and_then(Value::as_str) else {
        return BY_MEMBER.iter().find_map(|(kind, names)| {
            let has = |name: &&&str| match (kind, block.get(**name)) {
                (Kind::Text, Some(value)) => value.is_string(),
                (_, value) => value.is_some_and(|value| value.is_object() || value.is_array()),
            };
            Some((*kind, *names.iter().find(has)?))
        });
    };
    let fits = |known: &&str| match known.strip_prefix('*') {
        Some(end) => word.ends_with(end),
        None => word == *known,
    };
    let found = BY_TYPE.iter().find(|(_, words)| words.iter().any(fits));
    // The AI SDK's interface puts the tool's name into the type.
    let is_named_call = word.starts_with("tool-") && block.contains_key("state");
    let kind = found.map(|(kind, _)| *kind);
    Some((kind.or(is_named_call.then_some(Kind::Call))?, word))
}

/// For a value that might as well be someone's data. That may have the type `file` or a member
/// `text` too, so a block that is told by so plain a word must have no strange members.
pub fn is_block(value: &Value) -> bool {
    let Some(block) = value.as_object() else {
        return false;
    };
    let Some((kind, word)) = kind_of(block) else {
        return false;
    };
    let is_known = |name: &str| {
        let is_of_media = matches!(kind, Kind::Media(_)) && media::is_member(name);
        is_of_media || WORDS.contains(&name) || COMPANIONS.contains(&name)
    };
    let mut members = block.iter();
    kind == Kind::Reasoning
        || !word.bytes().all(|byte| byte.is_ascii_lowercase())
        || members.all(|(name, value)| is_known(name) || is_blank(value))
}

/// A block that may stand among messages, as the items of OpenAI's Responses API do.
pub fn is_item(value: &Value) -> bool {
    let kind = value.as_object().and_then(kind_of).map(|(kind, _)| kind);
    matches!(kind, Some(Kind::Call | Kind::Result | Kind::Reasoning)) && is_block(value)
}

pub fn are_blocks(value: &Value) -> bool {
    let items = value.as_array().map_or(&[][..], Vec::as_slice);
    let has_one_member = |item: &Value| item.as_object().is_some_and(|it| it.len() == 1);
    let may_be_block =
        |item: &Value| item["type"].is_string() || has_one_member(item) || is_block(item);
    items.iter().any(is_block) && items.iter().all(may_be_block)
}
