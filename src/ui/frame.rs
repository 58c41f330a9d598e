//! What surrounds every page: its headers, its navigation and its errors.

use std::sync::Arc;

use askama::Template;
use axum::http::{HeaderName, StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};

use super::address::Address;
use super::assets;
use super::page::{Page, render};
use super::site::Site;
use crate::access::Caller;
use crate::api::problem::Problem;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

/// Each with its first path segment, and whether it shares the time range of the others.
const SECTIONS: [(&str, &str, bool); 8] = [
    ("Traces", "", true),
    ("Services", "services", true),
    ("Logs", "logs", true),
    ("Metrics", "charts", true),
    ("Models", "models", true),
    ("Conversations", "conversations", false),
    ("Workflows", "workflows", false),
    ("Experiments", "experiments", false),
];

/// Who is looking, and at which project.
#[derive(Default)]
pub struct Viewer {
    is_signed_in: bool,
    project: &'static str,
    /// Those to choose from.
    projects: Vec<Arc<str>>,
    has_projects: bool,
}

impl Viewer {
    pub fn new(site: &Site, caller: &Caller) -> Self {
        let access = &site.app.access;
        Self {
            is_signed_in: caller.key.is_some(),
            project: access.project,
            projects: access.gate.projects_of(caller),
            has_projects: access.gate.has_projects(),
        }
    }

    /// One who has asked for a project that is not theirs.
    pub fn outside(site: &Site) -> Self {
        Self {
            is_signed_in: site.app.access.gate.needs_token(),
            ..Self::default()
        }
    }
}

#[derive(Template)]
#[template(path = "frame.html")]
struct Frame<'a> {
    title: &'a str,
    html: &'a str,
    /// Each with its address, and whether this page belongs to it.
    sections: Vec<(&'static str, Address, bool)>,
    /// Of this page's section, which every project has.
    home: Address,
    viewer: &'a Viewer,
    version: &'a str,
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage<'a> {
    heading: &'a str,
    problem: &'a Problem,
}

pub fn framed(address: &Address, viewer: &Viewer, page: Result<Page, Problem>) -> Response {
    let page = page.or_else(|problem| {
        let heading = match problem.code.as_deref() {
            Some("domain-off") => "Turned off",
            _ => &problem.title,
        };
        let problem = &problem;
        Page::telling(Some(problem), heading, &ProblemPage { heading, problem })
    });
    let content = match page {
        Ok(Page::Shown(content)) => content,
        Ok(Page::Elsewhere(to)) => return (HEADERS, Redirect::to(&to.to_string())).into_response(),
        Err(problem) => return problem.into_response(),
    };
    let here = match address.path().split('/').nth(1).unwrap_or_default() {
        "traces" | "diff" => "",
        segment => segment,
    };
    let sections = SECTIONS.map(|(name, segment, has_range)| {
        let link = Address::new(&[segment]);
        let link = match has_range {
            true => link.during(content.range.as_ref().unwrap_or(address)),
            false => link,
        };
        (name, link, segment == here)
    });
    let home = sections.iter().find(|(.., is_here)| *is_here);
    let frame = Frame {
        title: &content.title,
        html: &content.html,
        home: home.map_or(Address::search(), |(_, link, _)| link.during(address)),
        sections: sections.into(),
        viewer,
        version: &assets::VERSION,
    };
    (content.status, HEADERS, render(&frame).map(Html)).into_response()
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    next: &'a str,
    was_refused: bool,
}

/// The sign-in form, which leads on to `next`.
pub fn ask_to_sign_in(next: &str, was_refused: bool) -> Response {
    let page = Page::new("Sign in", &SignIn { next, was_refused });
    let page = framed(&Address::new(&["sign-in"]), &Viewer::default(), page);
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
    (StatusCode::UNAUTHORIZED, challenge, page).into_response()
}
