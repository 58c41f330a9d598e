//! The Model Context Protocol at `/mcp`, so that a coding agent can read what its app sent.
//!
//! A tool is a `GET` of the API, made within the process and with the caller's credentials. So it can
//! read no more than the caller, cannot write, and has the route's own parameters and messages.

mod api;
mod arguments;
mod catalogue;
mod fit;
mod outline;
mod server;

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::middleware::from_fn_with_state;
use axum::routing::post;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};

use crate::access::Access;
use crate::access::in_flight::{self, BodyLimits};
use crate::api::problem::Problem;
use crate::api::{MCP_PATH, check_token};
use crate::config::settings::Settings;
use server::Server;

const MAX_REQUEST_BYTES: usize = 1 << 20;

/// `api` answers the tools' requests.
pub async fn router(
    api: Router,
    access: Arc<Access>,
    settings: &Settings,
) -> anyhow::Result<Router> {
    let server = Server::new(api).await?;
    // Without sessions, any server behind a load balancer can answer. Host and Origin are checked
    // for the whole address, by `api::surround`.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts();
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(server.clone()), sessions, config);
    let limits = BodyLimits {
        bytes: MAX_REQUEST_BYTES,
        ..BodyLimits::new(settings)
    };
    let serve = move |request: Request| async move {
        let (head, body) = request.into_parts();
        let body = limits.read(body, in_flight::reserve, |_| None).await;
        let body = body.map_err(|error| Problem::of_body(error, limits))?;
        let request = Request::from_parts(head, Body::from(body));
        Ok::<_, Problem>(service.handle(request).await)
    };
    Ok(Router::new()
        .route(MCP_PATH, post(serve))
        .route_layer(from_fn_with_state(access, check_token)))
}
