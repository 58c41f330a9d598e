//! The parsing of a request that all routes share.

use std::collections::VecDeque;

use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::http::HeaderMap;
use axum::http::request::Parts;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::access::in_flight::{self, BodyLimits};
use crate::api::problem::{Path, Problem};
use crate::state::{Arguments, Error, Id, Idempotency, Object, Request, json};
use crate::support::work::sized_work;

const MAX_IDEMPOTENCY_KEY: usize = 255;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// Each [`Input`](super::Input) takes its part from here.
pub struct Call {
    pub head: Parts,
    /// The path's parameters that no input has taken yet.
    pub segments: VecDeque<String>,
    pub arguments: Arguments,
    /// Members that no input takes are refused.
    pub body: Object,
    pub request: Request,
    /// The caller sent `Prefer: return=minimal`. Only writes that take the [`Request`] honour it.
    pub minimal: bool,
    /// See [`Self::id_from_body`].
    new_id: Option<Id>,
}

/// HTTP clients drop `.` and `..` from a path, so those ids are sent as `~.` and `~..`. An id that
/// already has that form gets one more tilde.
pub fn unescape_id(segment: &str) -> &str {
    match segment.trim_start_matches('~') {
        "." | ".." => segment.strip_prefix('~').unwrap_or(segment),
        _ => segment,
    }
}

/// Any text as one segment of a path, from which [`unescape_id`] gets it back.
pub fn escape_segment(text: &str) -> String {
    let is_dots = matches!(text.trim_start_matches('~'), "." | "..");
    let tilde = if is_dots { "~" } else { "" };
    format!("{tilde}{}", utf8_percent_encode(text, RESERVED))
}

impl Call {
    pub(super) async fn new(mut head: Parts) -> Result<Self, Problem> {
        let Path(segments) = Path::from_request_parts(&mut head, &()).await?;
        Ok(Self {
            head,
            segments,
            arguments: Arguments::default(),
            body: Object::default(),
            request: Request::default(),
            minimal: false,
            new_id: None,
        })
    }

    /// Reads the JSON body and the conditions of a write.
    pub(super) async fn read_body(
        &mut self,
        body: Body,
        limits: BodyLimits,
    ) -> Result<(), Problem> {
        let bytes = limits.read(body, in_flight::reserve, |_| None).await;
        let bytes = bytes.map_err(|error| Problem::of_body(error, limits))?;
        sized_work(bytes.len(), || {
            if !bytes.is_empty() {
                self.body = Object::parse("body", &bytes)?;
            }
            read_conditions(&self.head, &bytes).map(|request| self.request = request)
        })?;
        Ok(())
    }

    /// Leaves out the names that start with `_`, which clients add to get past caches.
    pub(super) fn read_query(&mut self) -> Result<(), Error> {
        let query = self.head.uri.query().unwrap_or_default();
        let pairs = url::form_urlencoded::parse(query.as_bytes());
        for (name, value) in pairs.filter(|(name, _)| !name.starts_with('_')) {
            self.arguments.add(&name, value)?;
        }
        Ok(())
    }

    /// The path's next parameter, as an id.
    pub fn next_id(&mut self) -> Id {
        match self.segments.pop_front() {
            Some(segment) => unescape_id(&segment).into(),
            None => self.new_id.take().unwrap_or_default(),
        }
    }

    /// Appends the body's `id`, or else a random one, to the ids taken from the path.
    pub(super) fn id_from_body(&mut self) -> Result<(), Error> {
        let id = match self.body.take("id") {
            None => Id::random(),
            Some(json) => {
                let id =
                    json::string(&json).ok_or_else(|| Error::invalid("id", "must be a string"))?;
                // It stays in the body, where the record's own rules check it.
                self.body.set("id", json);
                id.as_str().into()
            }
        };
        self.new_id = Some(id);
        Ok(())
    }

    /// Makes the path's next parameter the only value of a filter.
    pub(super) fn filter_by_path(&mut self, name: &str) -> Result<(), Error> {
        let id = self.next_id();
        if self.arguments.all(name).any(|other| other != &*id) {
            return Err(Error::invalid(name, "differs from the one in the path"));
        }
        self.arguments.add(name, &*id)
    }
}

fn text_header(headers: &HeaderMap, name: &str) -> Option<String> {
    let values = headers.get_all(name).iter();
    let values = Vec::from_iter(values.map(|value| String::from_utf8_lossy(value.as_bytes())));
    (!values.is_empty()).then(|| values.join(","))
}

fn read_conditions(head: &Parts, body: &[u8]) -> Result<Request, Error> {
    let header = |name| text_header(&head.headers, name);
    if head.method.is_safe() {
        return Ok(Request::default());
    }
    let if_absent = header("if-none-match");
    if if_absent.as_ref().is_some_and(|tags| tags != "*") {
        return Err(Error::invalid("If-None-Match", "must be * on a write"));
    }
    let version = |tag: &str| tag.trim().trim_matches('"').parse().ok();
    let versions =
        |tags: String| (tags != "*").then(|| tags.split(',').filter_map(version).collect());
    let key = header("idempotency-key");
    if key
        .as_ref()
        .is_some_and(|key| key.is_empty() || key.len() > MAX_IDEMPOTENCY_KEY)
    {
        let reason = format!("must have 1 to {MAX_IDEMPOTENCY_KEY} characters");
        return Err(Error::invalid("Idempotency-Key", reason));
    }
    let idempotency = key.map(|key| {
        let target = head
            .uri
            .path_and_query()
            .map_or("", |target| target.as_str());
        let mut fingerprint = crc32fast::Hasher::new();
        fingerprint.update(format!("{} {target}\n", head.method).as_bytes());
        fingerprint.update(body);
        let fingerprint = fingerprint.finalize();
        Idempotency { key, fingerprint }
    });
    Ok(Request {
        idempotency,
        if_match: header("if-match").map(versions),
        if_absent: if_absent.is_some(),
        minimal: header("prefer").is_some_and(|prefer| prefer.contains("return=minimal")),
    })
}
