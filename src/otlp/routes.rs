//! The paths of every signal, and the answer for any other path.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::extract::{FromRequest, Request, State};
use axum::http::{HeaderValue, Method, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, any_service, get};
use axum::{Json, Router};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::receiver::{self, Receiver};
use super::refusal::{self, Refusal};
use super::{grpc, http, langfuse};
use crate::access::Access;
use crate::access::in_flight::{self, Budget};
use crate::config::settings::Settings;
use crate::ingest::{Pipeline, Signal};
use crate::wire::Protocol;

const PREFLIGHT_LIFETIME: Duration = Duration::from_secs(7200);

/// Both protocols, for both ports: mixing the two up is the commonest mistake in a new set-up.
pub struct Routes<'a> {
    router: Router,
    access: Arc<Access>,
    budget: Budget,
    settings: &'a Settings,
}

impl<'a> Routes<'a> {
    pub fn new(access: Arc<Access>, budget: Budget, settings: &'a Settings) -> Self {
        refusal::register_metrics();
        let projects = get(langfuse_projects).with_state(access.clone());
        let router = Router::new().route(langfuse::PROJECTS, projects);
        Self {
            router: router.fallback(unknown_path),
            access,
            budget,
            settings,
        }
    }

    pub fn signal<S: Signal>(mut self, pipeline: Arc<Pipeline<S>>) -> Self {
        let (access, budget) = (self.access.clone(), self.budget.clone());
        let receiver = Arc::new(Receiver::new(pipeline, access, budget, self.settings));
        let over_http = any(
            async |State(receiver): State<Arc<Receiver<S>>>, Admitted(request)| {
                http::export(&receiver, request).await
            },
        )
        .with_state(receiver.clone());
        let over_grpc = any(
            async |State(receiver): State<Arc<Receiver<S>>>, Admitted(request)| {
                grpc::export(&receiver, request).await
            },
        )
        .with_state(receiver);
        let langfuse_path = format!("{}{}", langfuse::OTLP, S::Protocol::HTTP_PATH);
        self.router = self
            .router
            .route(&langfuse_path, over_http.clone())
            .route(S::Protocol::HTTP_PATH, over_http)
            .route(S::Protocol::GRPC_PATH, over_grpc);
        self
    }

    pub fn into_router(self) -> Result<Router> {
        let router = match &self.settings.cors_origins[..] {
            [] => self.router,
            origins => self.router.layer(cors(origins)?),
        };
        // With its state given, a router prepares its handlers once, and not for each request.
        Ok(router.with_state(()))
    }
}

/// Adds OTLP over HTTP to the API's address.
pub fn beside_api(api: Router, otlp: Router) -> Router {
    let of_langfuse = format!("{}{{*rest}}", langfuse::API);
    api.route("/v1/{signal}", any_service(otlp.clone()))
        .route(&of_langfuse, any_service(otlp))
}

fn cors(origins: &[String]) -> Result<CorsLayer> {
    let layer = CorsLayer::new()
        .allow_methods([Method::POST])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([header::RETRY_AFTER])
        .max_age(PREFLIGHT_LIFETIME);
    if origins.iter().any(|origin| origin == "*") {
        return Ok(layer.allow_origin(AllowOrigin::any()));
    }
    let mut allowed: Vec<HeaderValue> = Vec::new();
    for origin in origins {
        let value = origin
            .trim_end_matches('/')
            .parse()
            .ok()
            .filter(|_| origin.contains("://"));
        allowed.push(value.with_context(|| {
            format!("cors_origins has {origin:?}, which is not like \"https://shop.example\"")
        })?);
    }
    // A browser's sendBeacon always sends credentials.
    Ok(layer.allow_origin(allowed).allow_credentials(true))
}

/// A request whose sender may export.
struct Admitted(Request);

impl<S: Signal> FromRequest<Arc<Receiver<S>>> for Admitted {
    type Rejection = Response;

    async fn from_request(request: Request, receiver: &Arc<Receiver<S>>) -> Result<Self, Response> {
        let (head, body) = request.into_parts();
        let admitted = receiver.admit(&head);
        let request = Request::from_parts(head, body);
        match admitted {
            Ok(()) => Ok(Self(request)),
            Err(refusal) => Err(refuse(&refusal, request)),
        }
    }
}

async fn langfuse_projects(State(access): State<Arc<Access>>, request: Request) -> Response {
    let (head, _) = request.into_parts();
    match receiver::admit(&access, &head) {
        Ok(()) => Json(langfuse::projects()).into_response(),
        Err(refusal) => http::refuse(&refusal, &head.headers),
    }
}

async fn unknown_path(request: Request) -> Response {
    let path = request.uri().path();
    let refusal = match langfuse::unserved(path) {
        Some(advice) => Refusal::LangfuseOnly(advice),
        None if path.contains("profiles") => Refusal::OtherSignal,
        None => Refusal::UnknownPath,
    };
    refuse(&refusal, request)
}

fn refuse(refusal: &Refusal, request: Request) -> Response {
    let (head, body) = request.into_parts();
    in_flight::discard(body);
    match grpc::is_grpc(&head.headers) {
        true => grpc::refuse(refusal),
        false => http::refuse(refusal, &head.headers),
    }
}
