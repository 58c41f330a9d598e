//! Images, files and the like, which are named. Only a picture that came as bytes is kept.

use serde_json::Value;

use super::members::{Members, discard, rest, take_if, take_text, unwrap};
use super::message::Part;
use super::picture::{Picture, is_base64_digit};

/// Shorter text may be a word.
const MIN_BASE64_BYTES: usize = 16;

/// Objects that hold the other members, outermost first.
#[rustfmt::skip]
const WRAPPERS: &[&str] = &[
    "content", "inline_data", "inlineData", "file_data", "fileData", "image_url", "input_audio",
    "file", "document", "audio", "video", "image", "image", "source", "s3Location", "data",
];
const NAMES: &[&str] = &["filename", "name", "title", "display_name", "displayName"];
const MEDIA_TYPES: &[&str] = &["mime_type", "mimeType", "media_type", "mediaType", "format"];
const PLACES: &[&str] = &[
    "url",
    "uri",
    "file_uri",
    "fileUri",
    "file_id",
    "image_url",
    "file_url",
];
/// Each may also be a URL.
const BYTES: &[&str] = &[
    "data",
    "bytes",
    "base64",
    "content",
    "file_data",
    "image",
    "result",
];

pub fn is_member(name: &str) -> bool {
    let known = [WRAPPERS, NAMES, MEDIA_TYPES, PLACES, BYTES];
    known.iter().any(|names| names.contains(&name))
}

pub fn read(kind: &'static str, mut members: Members) -> Vec<Part> {
    for wrapper in WRAPPERS {
        unwrap(&mut members, wrapper);
    }
    discard(
        &mut members,
        "type",
        &["base64", "url", "file", "data", "text"],
    );
    let mut about = vec![
        take_text(&mut members, NAMES),
        take_text(&mut members, MEDIA_TYPES),
    ];
    let modality = members.get("modality").and_then(Value::as_str);
    let kind = ["image", "audio", "video"]
        .into_iter()
        .find(|kind| modality == Some(kind) || about[1].starts_with(kind))
        .unwrap_or(kind);
    discard(&mut members, "modality", &[kind]);
    let is_opaque = |value: &Value| value.as_str().is_some_and(|it| is_url(it) || is_base64(it));
    let mut sources = Vec::new();
    for name in BYTES {
        if let Some(Value::String(text)) = take_if(&mut members, name, is_opaque) {
            about.extend(if is_url(&text) {
                place(&text)
            } else {
                vec![size(&text)]
            });
            sources.push(text);
        }
    }
    let url = take_text(&mut members, PLACES);
    about.extend(place(&url));
    let picture = sources
        .iter()
        .chain([&url])
        .find_map(|it| Picture::read(it));
    about.retain(|fact| !fact.is_empty());
    about.dedup();
    let mut parts = vec![Part::Media {
        kind,
        about,
        picture,
    }];
    parts.extend(rest(members));
    parts
}

fn is_url(text: &str) -> bool {
    text.starts_with("data:") || (text.contains("://") && !text.contains(char::is_whitespace))
}

fn is_base64(text: &str) -> bool {
    text.len() >= MIN_BASE64_BYTES && text.bytes().all(is_base64_digit)
}

/// A `data:` URL by its media type and size, and any other as it is.
fn place(url: &str) -> Vec<String> {
    let inline = url.strip_prefix("data:");
    match inline.and_then(|inline| inline.split_once(";base64,")) {
        Some((media_type, base64)) => vec![media_type.to_owned(), size(base64)],
        None => vec![url.to_owned()],
    }
}

fn size(base64: &str) -> String {
    let bytes = base64.trim_end_matches('=').len() * 3 / 4;
    bytesize::ByteSize(bytes as u64).display().si().to_string()
}
