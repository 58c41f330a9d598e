//! The status of a run, a step or an experiment.

use askama::Template;

use super::format;

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<span class="status {{ self.tone() }}">{{ self.0 }}</span>"#
)]
pub struct Status(pub String);

impl askama::filters::HtmlSafe for Status {}

impl Status {
    pub fn of(status: &str) -> Self {
        Self(format::name(if status.is_empty() {
            "pending"
        } else {
            status
        }))
    }

    /// It waits, runs or has stopped.
    pub fn needs_a_look(&self) -> bool {
        !["good", "idle"].contains(&self.tone())
    }

    /// The class that colours it.
    pub fn tone(&self) -> &'static str {
        match self.0.as_str() {
            "success" | "completed" => "good",
            "failed" => "bad",
            "tripwire" => "tripped",
            "suspended" | "waiting" | "paused" => "held",
            "running" => "busy",
            _ => "idle",
        }
    }
}
