//! What a handler gives: the content of a page, or a notice in place of one of its parts.

use askama::Template;
use axum::http::StatusCode;

use super::address::Address;
use crate::api::problem::Problem;

pub enum Page {
    Shown(Content),
    Elsewhere(Address),
}

pub struct Content {
    pub status: StatusCode,
    pub title: String,
    pub html: String,
    /// Has the time range that is shown, where the page's own address leaves that open.
    pub range: Option<Address>,
}

impl Page {
    pub fn new(title: &str, body: &impl Template) -> Result<Self, Problem> {
        Self::telling(None, title, body)
    }

    /// For a page that keeps its controls, and tells of its problem below them.
    pub fn telling(
        problem: Option<&Problem>,
        title: &str,
        body: &impl Template,
    ) -> Result<Self, Problem> {
        Ok(Self::Shown(Content {
            status: problem.map_or(StatusCode::OK, Problem::status_code),
            title: title.to_owned(),
            html: render(body)?,
            range: None,
        }))
    }

    pub fn during(self, range: Option<&Address>) -> Self {
        let range = range.cloned();
        match self {
            Self::Shown(content) => Self::Shown(Content { range, ..content }),
            elsewhere => elsewhere,
        }
    }
}

pub fn render(body: &impl Template) -> Result<String, Problem> {
    body.render().map_err(Problem::internal)
}

/// What went wrong with one part of a page, whose other parts are still shown.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<p class="notice" role="status">{{ what }}: {{ why }}</p>"#
)]
pub struct Notice {
    what: &'static str,
    why: String,
}

impl askama::filters::HtmlSafe for Notice {}

impl Notice {
    pub fn new(what: &'static str, why: impl Into<Problem>) -> Self {
        let why = why.into().detail;
        Self { what, why }
    }
}
