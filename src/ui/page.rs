//! What every page shares: its request, its layout, its headers and its errors.

use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderName, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get};
use serde::de::DeserializeOwned;

use super::address::Address;
use super::assets;
use super::site::Site;
use crate::api::problem::{Path, Problem, Query};
use crate::api::unescape_id;
use crate::config::routing::OBSERVABILITY;
use crate::domains::Domain;
use crate::signals::logs::LogReader;
use crate::signals::spans::SpanReader;
use crate::state::{Arguments, Error, Param};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

/// Each with its first path segment, and whether it shares the time range of the others.
const SECTIONS: [(&str, &str, bool); 6] = [
    ("Traces", "", true),
    ("Services", "services", true),
    ("Models", "models", true),
    ("Conversations", "conversations", false),
    ("Workflows", "workflows", false),
    ("Experiments", "experiments", false),
];

/// A request for a page, by someone who may read.
pub struct Visit {
    pub site: Arc<Site>,
    pub address: Address,
    ids: Vec<String>,
}

impl Visit {
    /// The path's parameter at `index`.
    pub fn id(&self, index: usize) -> &str {
        self.ids.get(index).map_or("", |id| unescape_id(id))
    }

    /// Parameters as the API reads them.
    pub fn query<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        Query::parse(&self.address.query()).map(|query| query.0)
    }

    /// From 0.
    pub fn page_number(&self) -> Result<u64, Problem> {
        Ok(<Option<u64>>::read(&self.arguments(&["page"])?, "page")?.unwrap_or(0))
    }

    /// Those parameters of the address that are `taken`.
    pub fn arguments(&self, taken: &[&str]) -> Result<Arguments, Error> {
        let mut arguments = Arguments::default();
        for (name, value) in self.address.pairs() {
            if taken.contains(&name) {
                arguments.add(name, value)?;
            }
        }
        Ok(arguments)
    }

    pub fn spans(&self) -> Result<&SpanReader, Error> {
        let spans = self.site.has_spans.then_some(&self.site.app.reader);
        spans.ok_or(Error::DomainOff(OBSERVABILITY))
    }

    pub fn logs(&self) -> &LogReader {
        &self.site.app.logs
    }

    pub fn domain<D: Domain>(&self) -> Result<&D, Error> {
        self.site.app.domains.get()
    }
}

pub enum Page {
    Shown {
        status: StatusCode,
        title: String,
        html: String,
    },
    Elsewhere(Address),
}

impl Page {
    pub fn new(title: &str, body: &impl Template) -> Result<Self, Problem> {
        Self::with_status(StatusCode::OK, title, body)
    }

    pub fn with_status(
        status: StatusCode,
        title: &str,
        body: &impl Template,
    ) -> Result<Self, Problem> {
        Ok(Self::Shown {
            status,
            title: title.to_owned(),
            html: render(body)?,
        })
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

#[derive(Template)]
#[template(path = "frame.html")]
struct Frame<'a> {
    title: &'a str,
    html: &'a str,
    /// Each with its address, and whether this page belongs to it.
    sections: Vec<(&'static str, Address, bool)>,
    signed_in: bool,
    version: &'a str,
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage<'a> {
    heading: &'a str,
    problem: &'a Problem,
}

pub fn framed(address: &Address, signed_in: bool, page: Result<Page, Problem>) -> Response {
    let page = page.or_else(|problem| {
        let heading = match problem.code.as_deref() {
            Some("domain-off") => "Turned off",
            _ => &problem.title,
        };
        let problem = &problem;
        let body = ProblemPage { heading, problem };
        Page::with_status(problem.status_code(), heading, &body)
    });
    let (status, title, html) = match page {
        Ok(Page::Shown {
            status,
            title,
            html,
        }) => (status, title, html),
        Ok(Page::Elsewhere(to)) => return (HEADERS, Redirect::to(&to.to_string())).into_response(),
        Err(problem) => return problem.into_response(),
    };
    let here = address.path().split('/').nth(1).unwrap_or_default();
    let here = if here == "traces" { "" } else { here };
    let sections = SECTIONS.map(|(name, segment, has_range)| {
        let link = Address::new(&[segment]);
        let link = if has_range {
            link.during(address)
        } else {
            link
        };
        (name, link, segment == here)
    });
    let frame = Frame {
        title: &title,
        html: &html,
        sections: sections.into(),
        signed_in,
        version: &assets::VERSION,
    };
    (status, HEADERS, render(&frame).map(Html)).into_response()
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    next: &'a str,
    was_refused: bool,
}

/// The sign-in form, which leads on to `next`.
pub fn ask_to_sign_in(next: &str, was_refused: bool) -> Response {
    let form = SignIn { next, was_refused };
    let page = Page::with_status(StatusCode::UNAUTHORIZED, "Sign in", &form);
    let page = framed(&Address::new(&["sign-in"]), false, page);
    ([(header::WWW_AUTHENTICATE, "Bearer")], page).into_response()
}

type Ids = Result<Path<Vec<String>>, Problem>;

fn visit(site: Arc<Site>, uri: &Uri, ids: Ids) -> Result<Visit, Problem> {
    Ok(Visit {
        site,
        address: Address::of(uri),
        ids: ids?.0,
    })
}

/// The route of a page.
pub fn whole<Shown>(show: fn(Visit) -> Shown) -> MethodRouter<Arc<Site>>
where
    Shown: Future<Output = Result<Page, Problem>> + Send + 'static,
{
    get(
        async move |State(site): State<Arc<Site>>, uri: Uri, headers: HeaderMap, ids: Ids| {
            let address = Address::of(&uri);
            if !site.may_read(&headers) {
                return ask_to_sign_in(&address.to_string(), false);
            }
            let signed_in = site.app.access.gate.needs_token();
            let page = async { show(visit(site, &uri, ids)?).await };
            framed(&address, signed_in, page.await)
        },
    )
}

/// The route of a piece of a page, which the script fetches.
pub fn part<Shown>(show: fn(Visit) -> Shown) -> MethodRouter<Arc<Site>>
where
    Shown: Future<Output = Result<String, Problem>> + Send + 'static,
{
    get(
        async move |State(site): State<Arc<Site>>, uri: Uri, headers: HeaderMap, ids: Ids| {
            if !site.may_read(&headers) {
                return Err(Problem::new(StatusCode::UNAUTHORIZED, "sign in again"));
            }
            Ok((HEADERS, Html(show(visit(site, &uri, ids)?).await?)))
        },
    )
}
