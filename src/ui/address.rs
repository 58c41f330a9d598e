//! The web UI's URLs. All text from senders is percent-encoded, so a link never leaves this server.

use std::fmt;

use axum::http::Uri;
use url::form_urlencoded;

use crate::api::escape_segment;
use crate::traceql;

/// A parameter has no spaces at its ends, which come with pasted text, and one that is empty is absent.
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
        let pairs = pairs.map(|(name, value)| (name.into_owned(), value.trim().to_owned()));
        let pairs = pairs.filter(|(_, value)| !value.is_empty());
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

    pub fn logs() -> Self {
        Self::new(&["logs"])
    }

    /// Where a trace or one of its spans is scored, or added to a dataset.
    pub fn review(trace_id: &str) -> Self {
        Self::new(&["traces", trace_id, "review"])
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

    pub fn given(&self, name: &str) -> Option<&str> {
        Some(self.get(name)).filter(|value| !value.is_empty())
    }

    /// Ignores case.
    pub fn is_one_of(&self, name: &str, choices: impl IntoIterator<Item: AsRef<str>>) -> bool {
        let mut choices = choices.into_iter();
        choices.any(|choice| choice.as_ref().eq_ignore_ascii_case(self.get(name)))
    }

    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        self.without(name).plus(name, value)
    }

    /// Beside the values that the parameter has.
    pub fn plus(&self, name: &str, value: impl ToString) -> Self {
        let (mut changed, value) = (self.clone(), value.to_string());
        if !value.is_empty() {
            changed.pairs.push((name.to_owned(), value));
        }
        changed
    }

    pub fn without(&self, name: &str) -> Self {
        self.retaining(|other, _| other != name)
    }

    pub fn only(&self, names: &[&str]) -> Self {
        self.retaining(|name, _| names.contains(&name))
    }

    pub fn retaining(&self, stays: impl Fn(&str, &str) -> bool) -> Self {
        let mut changed = self.clone();
        changed.pairs.retain(|(name, value)| stays(name, value));
        changed
    }

    pub fn first_page(&self) -> Self {
        self.retaining(|name, _| !["page", "cursor", "back"].contains(&name))
    }

    /// A search for the spans of one name. An empty parameter would find all.
    pub fn of_operation(&self, service: &str, name: &str) -> Self {
        let search = self.with("service", service);
        match name.is_empty() || name.trim() != name {
            true => search.with("query", format!("{{ name = {} }}", traceql::quoted(name))),
            false => search.with("name", name),
        }
    }

    /// With the time range of `other`.
    pub fn during(&self, other: &Self) -> Self {
        self.between(other.get("from"), other.get("to"))
    }

    pub fn between(&self, from: &str, to: &str) -> Self {
        self.first_page().with("from", from).with("to", to)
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
