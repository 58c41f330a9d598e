//! The web UI's URLs. All text from senders is percent-encoded, so a link never leaves this server.

use std::fmt;

use axum::http::Uri;
use url::form_urlencoded;

use crate::api::escape_segment;

/// A parameter that is empty is absent.
#[derive(Clone)]
pub struct Address {
    path: String,
    pairs: Vec<(String, String)>,
}

impl Address {
    pub fn new(segments: &[&str]) -> Self {
        let mut path = String::new();
        for segment in segments {
            path.push('/');
            path.push_str(&escape_segment(segment));
        }
        let pairs = Vec::new();
        Self { path, pairs }
    }

    pub fn of(uri: &Uri) -> Self {
        let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let pairs = pairs.into_owned().filter(|(_, value)| !value.is_empty());
        Self {
            path: uri.path().to_owned(),
            pairs: pairs.collect(),
        }
    }

    pub fn search() -> Self {
        Self::new(&[""])
    }

    pub fn trace(id: &str) -> Self {
        Self::new(&["traces", id])
    }

    pub fn conversation(id: &str) -> Self {
        Self::new(&["conversations", id])
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs.iter().map(|(name, value)| (&**name, &**value))
    }

    pub fn all(&self, name: &str) -> Vec<&str> {
        let named = self.pairs().filter(|(other, _)| *other == name);
        named.map(|(_, value)| value).collect()
    }

    pub fn get(&self, name: &str) -> &str {
        self.all(name).pop().unwrap_or_default()
    }

    pub fn has(&self, name: &str) -> bool {
        !self.get(name).is_empty()
    }

    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let (mut changed, value) = (self.without(name), value.to_string());
        if !value.is_empty() {
            changed.pairs.push((name.to_owned(), value));
        }
        changed
    }

    pub fn without(&self, name: &str) -> Self {
        let mut changed = self.clone();
        changed.pairs.retain(|(other, _)| other != name);
        changed
    }

    /// With the time range of `other`.
    pub fn during(&self, other: &Self) -> Self {
        self.between(other.get("from"), other.get("to"))
    }

    pub fn between(&self, from: &str, to: &str) -> Self {
        self.without("cursor").with("from", from).with("to", to)
    }

    /// The same parameters on another path.
    pub fn at(&self, segments: &[&str]) -> Self {
        let pairs = self.pairs.clone();
        Self {
            pairs,
            ..Self::new(segments)
        }
    }

    pub fn query(&self) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        // A colon is allowed in a query, and times are easier to read with it.
        query.extend_pairs(&self.pairs).finish().replace("%3A", ":")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pairs.is_empty() {
            true => out.write_str(&self.path),
            false => write!(out, "{}?{}", self.path, self.query()),
        }
    }
}

/// Links to the pages of a list before and after this one.
#[derive(askama::Template)]
#[template(path = "pager.html")]
pub struct Pager {
    previous: Option<Address>,
    next: Option<Address>,
}

impl askama::filters::HtmlSafe for Pager {}

impl Pager {
    pub fn new(address: &Address, page: u64, has_more: bool) -> Self {
        Self {
            previous: page.checked_sub(1).map(|page| address.with("page", page)),
            next: has_more.then(|| address.with("page", page + 1)),
        }
    }

    pub fn by_cursor(address: &Address, next: Option<impl ToString>) -> Self {
        Self {
            previous: None,
            next: next.map(|cursor| address.with("cursor", cursor)),
        }
    }
}
