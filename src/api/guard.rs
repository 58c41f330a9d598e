//! The middleware before every route: the origin, host and token checks, and the memory budget.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use percent_encoding::percent_decode_str;

use super::problem::Problem;
use crate::access::in_flight::{self, Budget, Lease};
use crate::access::{Access, Denied, Right};

/// Health probes may use any host name, and have no token.
const PROBES: [&str; 2] = ["/healthz", "/readyz"];
pub const MCP_PATH: &str = "/mcp";
/// A `POST` to these writes nothing.
const READING_POSTS: &[&str] = &[
    "/api/v1/message-search",
    "/api/v1/mastra/span-search",
    "/api/v1/mastra/thread-search",
    "/api/v1/mastra/span-aggregates",
    MCP_PATH,
];

const BACKUP_PATH: &str = "/api/v1/backup";
const AUDITED_POSTS: &[&str] = &[
    BACKUP_PATH,
    "/erasures",
    "/purge",
    "/prune",
    "/delete",
    "/takeover",
];
const AGENTS_RUNS: [&str; 2] = [
    "/api/v1/workflows/agentic-loop/runs/",
    "/api/v1/workflows/executionWorkflow/runs/",
];

/// `None` if the route is public. A new route needs a token by default, without being listed here.
pub fn right_for(method: &Method, path: &str) -> Option<Right> {
    if PROBES.contains(&path) || path == "/openapi.json" {
        return None;
    }
    let is_reading = method.is_safe() || READING_POSTS.contains(&path) || is_vector_search(path);
    Some(match is_reading && !holds_credentials(path) {
        true => Right::Read,
        false => Right::Write,
    })
}

fn is_vector_search(path: &str) -> bool {
    let rest = path.strip_prefix("/api/v1/vector-indexes/");
    rest.is_some_and(|rest| rest.split('/').skip(1).eq(["query"]))
}

/// Mastra keeps the secrets of chat platforms there.
fn holds_credentials(path: &str) -> bool {
    let rest = path.strip_prefix("/api/v1/collections/");
    rest.is_some_and(|rest| percent_decode_str(rest).take(7).eq(*b"channel"))
}

pub async fn check_token(
    State(access): State<Arc<Access>>,
    request: Request,
    next: Next,
) -> Response {
    let (method, path) = (request.method(), request.uri().path());
    let Some(right) = right_for(method, path) else {
        return next.run(request).await;
    };
    let mut checked = access.check(request.headers(), right);
    if path == BACKUP_PATH {
        checked = checked.and(access.check(request.headers(), Right::Read));
    }
    let caller = match checked {
        Ok(caller) => caller,
        Err(denied) => return refuse(&denied, request),
    };
    // Before it is carried out, since that may go on although the caller has left.
    if let Some(key) = caller.key_name().filter(|_| is_audited(method, path)) {
        tracing::info!(key, project = access.project, %method, path, "audit");
    }
    next.run(request).await
}

/// Deletes, erasures and backups, but for the workflow runs that every turn of an agent deletes.
fn is_audited(method: &Method, path: &str) -> bool {
    match *method {
        Method::DELETE => !AGENTS_RUNS.iter().any(|runs| path.starts_with(runs)),
        Method::POST => AUDITED_POSTS.iter().any(|end| path.ends_with(end)),
        _ => false,
    }
}

/// Wraps everything that the API address serves, including the web UI, except OTLP.
pub fn surround(router: Router, access: Arc<Access>, budget: Budget) -> Router {
    router
        .layer(from_fn_with_state(budget, count_bytes))
        .layer(from_fn_with_state(access, check_site))
}

async fn check_site(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let (site, is_probe) = (
        access.gate.sites.check(&head),
        PROBES.contains(&head.uri.path()),
    );
    let request = Request::from_parts(head, body);
    let mut response = match site {
        Err(denied) if !is_probe => refuse(&denied, request),
        _ => next.run(request).await,
    };
    // Otherwise another site could load a response as a script or an image, which sends no Origin.
    for (name, value) in [
        ("x-content-type-options", "nosniff"),
        ("cross-origin-resource-policy", "same-origin"),
    ] {
        let headers = response.headers_mut();
        headers.insert(name, HeaderValue::from_static(value));
    }
    response
}

fn refuse(denied: &Denied, request: Request) -> Response {
    denied.count();
    let path = request.uri().path();
    tracing::debug!(path, "denied a request: {denied}");
    // Jaeger's UI cannot prompt for a token, but the browser does when it gets a Basic challenge.
    let challenge = match path.starts_with("/jaeger/") {
        true => r#"Basic realm="spanhouse""#,
        false => r#"Bearer realm="spanhouse""#,
    };
    in_flight::discard(request.into_body());
    if !denied.is_stranger() {
        return Problem::new(StatusCode::FORBIDDEN, denied).into_response();
    }
    let problem = Problem::new(StatusCode::UNAUTHORIZED, denied);
    ([(header::WWW_AUTHENTICATE, challenge)], problem).into_response()
}

/// Counts a large response against the budget until the caller has read all of it.
async fn count_bytes(State(budget): State<Budget>, request: Request, next: Next) -> Response {
    let right = right_for(request.method(), request.uri().path());
    let lease = budget.for_api();
    let (head, body) = lease.cover(next.run(request)).await.into_parts();
    let len = body.size_hint().exact().unwrap_or_default() as usize;
    if len <= in_flight::SMALL_BYTES {
        return Response::from_parts(head, body);
    }
    // Only a read can be refused here. A write has already happened, so its response must go out.
    if let Some(more) = len.checked_sub(lease.bytes()).filter(|more| *more > 0)
        && let Err(overloaded) = lease.grow(more)
        && right == Some(Right::Read)
    {
        return Problem::unavailable(overloaded).into_response();
    }
    match axum::body::to_bytes(body, len).await {
        Ok(bytes) => {
            let counted = Bytes::from_owner(Counted(bytes, lease));
            Response::from_parts(head, Body::from(counted))
        }
        Err(error) => Problem::internal(error).into_response(),
    }
}

struct Counted(
    Bytes,
    #[expect(dead_code, reason = "held for its drop")] Lease,
);

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
