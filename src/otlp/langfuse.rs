//! What Langfuse's SDKs call. Their traces are OTLP, on a path of their own.

use std::sync::Once;

use serde_json::{Value, json};

pub const API: &str = "/api/public/";
pub const OTLP: &str = "/api/public/otel";
/// `auth_check` passes if this lists a project, and a trace's URL is made of the project's id.
pub const PROJECTS: &str = "/api/public/projects";

/// A word in the path, and what to tell the caller. The last fits any path.
const UNSERVED: [(&str, &str); 4] = [
    (
        "media",
        "set LANGFUSE_MEDIA_UPLOAD_ENABLED=false, so that images and files stay in the spans",
    ),
    ("scores", "their scores are not stored"),
    (
        "ingestion",
        "their scores are not stored, and traces need an SDK that sends OTLP: Python's \
        from version 3, JavaScript's from 4",
    ),
    ("", "it does not serve their prompts, datasets or queries"),
];

pub fn projects() -> Value {
    let organization = json!({"id": "spanhouse", "name": "spanhouse"});
    json!({"data": [{"id": "default", "name": "default", "organization": organization, "metadata": {}}]})
}

/// The advice for a path of Langfuse's API that has no route. `None` for any other path.
pub fn unserved(path: &str) -> Option<&'static str> {
    static WARNED: [Once; UNSERVED.len()] = [const { Once::new() }; UNSERVED.len()];
    let rest = path.strip_prefix(API).filter(|_| !path.starts_with(OTLP))?;
    let at = UNSERVED.iter().position(|(word, _)| rest.contains(word))?;
    let advice = UNSERVED[at].1;
    // The SDKs make some of these calls in the background, and do not show the reply.
    WARNED[at].call_once(|| tracing::warn!("refused a call of a Langfuse SDK: {advice}"));
    Some(advice)
}
