//! Reads a state request: ids, parameters, conditions and a bounded body.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::route::{Route, Shape};
use crate::api::App;
use crate::api::problem::{Path, Problem};
use crate::domains::state::{
    Criteria, Error, Idempotency, Object, Request, json, new_id, sized_work,
};
use crate::domains::workflows::MAX_SNAPSHOT_BYTES;
use crate::settings::Settings;

/// A snapshot with the rest of its request.
const MAX_SNAPSHOT_BODY: usize = MAX_SNAPSHOT_BYTES + (1 << 20);
const MAX_IDEMPOTENCY_KEY: usize = 255;
const BODY_IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// A client that is still sending would see a reset in place of the refusal.
const DISCARD_PATIENCE: Duration = Duration::from_secs(10);

pub struct Call {
    pub app: App,
    pub criteria: Criteria,
    pub request: Request,
    ids: Vec<String>,
    _memory: OwnedSemaphorePermit,
}

/// Bounds each body, and all that are in memory together.
pub struct Bodies {
    limit: usize,
    memory: Arc<Semaphore>,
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
        bodies: &Bodies,
        request: axum::extract::Request,
    ) -> Result<(Self, Object), Problem> {
        let (mut head, body) = request.into_parts();
        let limit = if route.has_snapshot {
            MAX_SNAPSHOT_BODY
        } else {
            bodies.limit
        };
        let (bytes, memory) = bodies.read(body, limit).await?;
        check_origin(&head)?;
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
            _memory: memory,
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

/// Any web page may POST a form to any address, but JSON only where it has been allowed to.
fn check_origin(head: &Parts) -> Result<(), Problem> {
    let content_type = text_header(&head.headers, "content-type").unwrap_or_default();
    let from_page = head.method == Method::POST && head.headers.contains_key(header::ORIGIN);
    if from_page && !content_type.starts_with("application/json") {
        let detail = "a browser must send Content-Type: application/json";
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, detail));
    }
    Ok(())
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

impl Bodies {
    pub fn new(settings: &Settings) -> Self {
        let limit = settings.max_request_size.as_u64() as usize;
        let shared = settings.max_in_flight_size.as_u64() as usize;
        Self {
            limit,
            memory: Arc::new(Semaphore::new(shared + limit.max(MAX_SNAPSHOT_BODY))),
        }
    }

    async fn read(
        &self,
        mut body: Body,
        limit: usize,
    ) -> Result<(Bytes, OwnedSemaphorePermit), Problem> {
        let read = self.collect(&mut body, limit).await;
        if read.is_err() {
            let discard = async { while let Some(Ok(_)) = body.frame().await {} };
            timeout(DISCARD_PATIENCE, discard).await.ok();
        }
        read
    }

    async fn collect(
        &self,
        body: &mut Body,
        limit: usize,
    ) -> Result<(Bytes, OwnedSemaphorePermit), Problem> {
        let reserve = |bytes: usize| {
            let permit = self.memory.clone().try_acquire_many_owned(bytes as u32);
            permit.map_err(|_| Problem::unavailable("too many large requests are under way"))
        };
        let stalled = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body stopped arriving");
        let (mut bytes, mut memory) = (Vec::new(), reserve(0)?);
        while let Some(frame) = timeout(BODY_IDLE_TIMEOUT, body.frame())
            .await
            .map_err(stalled)?
        {
            let frame = frame.map_err(|error| Problem::invalid("body", error))?;
            let data = frame.into_data().unwrap_or_default();
            if bytes.len() + data.len() > limit {
                return Err(
                    Error::TooLarge(format!("body is over the limit of {limit} bytes")).into(),
                );
            }
            memory.merge(reserve(data.len())?);
            bytes.extend_from_slice(&data);
        }
        Ok((bytes.into(), memory))
    }
}
