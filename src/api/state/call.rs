//! Reads a state request: ids, parameters, conditions and a bounded body.

use axum::extract::FromRequestParts;
use axum::http::HeaderMap;
use axum::http::request::Parts;

use super::route::{Route, Shape};
use crate::access::in_flight::{self, BodyLimits};
use crate::api::App;
use crate::api::problem::{Path, Problem};
use crate::domains::workflows::MAX_SNAPSHOT_BYTES;
use crate::state::{Criteria, Error, Idempotency, Object, Request, json, new_id, sized_work};

/// A snapshot with the rest of its request.
const MAX_SNAPSHOT_BODY: usize = MAX_SNAPSHOT_BYTES + (1 << 20);
const MAX_IDEMPOTENCY_KEY: usize = 255;

pub struct Call {
    pub app: App,
    pub criteria: Criteria,
    pub request: Request,
    ids: Vec<String>,
}

/// HTTP clients drop `.` and `..` from a path, so those ids are sent as `~.` and `~..`.
/// An id that already looks so gets one more tilde.
pub fn unescape_id(segment: &str) -> &str {
    match segment.trim_start_matches('~') {
        "." | ".." => segment.strip_prefix('~').unwrap_or(segment),
        _ => segment,
    }
}

impl Call {
    /// The path's parameter at `index`.
    pub fn id(&self, index: usize) -> &str {
        self.ids
            .get(index)
            .map_or("", |segment| unescape_id(segment))
    }

    /// Makes the path's first parameter the only value of a filter.
    pub fn filtered_by(mut self, name: &str) -> Result<Self, Error> {
        let id = self.id(0).to_owned();
        if self.criteria.all(name).iter().any(|other| *other != id) {
            return Err(Error::invalid(name, "differs from the one in the path"));
        }
        self.criteria.add(name, id).map(|()| self)
    }

    pub(super) async fn read(
        app: App,
        route: &Route,
        mut limits: BodyLimits,
        request: axum::extract::Request,
    ) -> Result<(Self, Object), Problem> {
        let (mut head, body) = request.into_parts();
        if route.has_snapshot {
            limits.bytes = MAX_SNAPSHOT_BODY;
        }
        let bytes = limits.read(body, in_flight::reserve, |_| None).await;
        let bytes = bytes.map_err(|error| Problem::of_body(error, limits))?;
        let Path(ids) = Path::from_request_parts(&mut head, &app).await?;
        let (request, mut body) = sized_work(bytes.len(), || {
            let body = match bytes.is_empty() {
                true => Object::default(),
                false => Object::parse("body", &bytes)?,
            };
            Ok::<_, Error>((read_conditions(&head, &bytes)?, body))
        })?;
        let mut criteria = Criteria::default();
        let query = head.uri.query().unwrap_or_default();
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
            criteria.add(&name, value)?;
        }
        match route.takes {
            Shape::Arguments => criteria.add_object(&std::mem::take(&mut body))?,
            Shape::Nothing => body.refuse_rest()?,
            _ => {}
        }
        criteria.allow_only(&route.arguments)?;
        let call = Self {
            app,
            criteria,
            request,
            ids,
        };
        Ok((call, body))
    }
}

/// The id that a new record's body gives, or a fresh one.
pub fn given_id(body: &mut Object) -> Result<String, Error> {
    let Some(id) = body.get("id") else {
        body.take("id");
        return Ok(new_id());
    };
    json::string(id).ok_or_else(|| Error::invalid("id", "must be a string"))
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
