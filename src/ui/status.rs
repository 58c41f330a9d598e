//! The status of a run, a step or an experiment.

use askama::Template;

use super::record::RecordView;

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<span class="status {{ self.tone() }}">{{ self.0 }}</span>"#
)]
pub struct Status(pub String);

impl askama::filters::HtmlSafe for Status {}

impl Status {
    pub fn of(record: &RecordView) -> Self {
        let status = record.label(&["status"]);
        Self(if status.is_empty() {
            "pending".into()
        } else {
            status
        })
    }

    /// The class that colours it.
    pub fn tone(&self) -> &'static str {
        match self.0.as_str() {
            "success" | "completed" => "good",
            "failed" | "tripwire" => "bad",
            "suspended" | "waiting" | "paused" => "held",
            "running" => "busy",
            _ => "idle",
        }
    }
}
