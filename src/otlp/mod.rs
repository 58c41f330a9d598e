//! The OTLP edge: receives spans over gRPC and HTTP, and answers as the specification asks.

mod grpc;
mod http;
mod intake;
mod receiver;
mod refusal;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::{FromRequest, Request, State};
use axum::http::{HeaderValue, Method, header};
use axum::response::Response;
use axum::routing::any;
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use crate::access::in_flight::{self, Budget};
use crate::access::{Access, Right};
use crate::config::routing::OBSERVABILITY;
use crate::config::settings::Settings;
use crate::signals::spans::SpanPipeline;
use intake::Intake;
use receiver::Receiver;
use refusal::Refusal;

const GRPC_EXPORT: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
const PREFLIGHT_LIFETIME: Duration = Duration::from_secs(7200);

/// Both protocols, for both ports: mixing the two up is the commonest mistake in a new set-up.
pub fn router(
    spans: Arc<SpanPipeline>,
    access: Arc<Access>,
    budget: Budget,
    settings: &Settings,
) -> Result<Router> {
    let receiver = Receiver {
        spans,
        access,
        intake: Intake::new(budget, settings),
        is_off: settings.domains.backend(OBSERVABILITY).is_none(),
    };
    refusal::register_metrics();
    let router = Router::new()
        .route(
            "/v1/traces",
            any(async |State(receiver), Admitted(request)| http::export(receiver, request).await),
        )
        .route(
            GRPC_EXPORT,
            any(async |State(receiver), Admitted(request)| grpc::export(receiver, request).await),
        )
        .fallback(unknown_path)
        .with_state(Arc::new(receiver));
    Ok(match settings.cors_origins.is_empty() {
        true => router,
        false => router.layer(cors(&settings.cors_origins)?),
    })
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

/// A request whose sender may export. It is checked before the body is read, so that a stranger
/// takes none of the budget, and not in a layer, whose allocations show in a trickle.
struct Admitted(Request);

impl FromRequest<Arc<Receiver>> for Admitted {
    type Rejection = Response;

    async fn from_request(request: Request, receiver: &Arc<Receiver>) -> Result<Self, Response> {
        let (access, (head, body)) = (&receiver.access, request.into_parts());
        let site = access.sites.check_sender(&head);
        let request = Request::from_parts(head, body);
        match site.and_then(|()| access.check(request.headers(), Right::Ingest)) {
            Ok(()) => Ok(Self(request)),
            Err(denied) => {
                denied.count();
                Err(refuse(&denied.into(), request))
            }
        }
    }
}

async fn unknown_path(request: Request) -> Response {
    let path = request.uri().path();
    let is_other_signal = ["logs", "metrics", "profiles"]
        .iter()
        .any(|signal| path.contains(signal));
    let refusal = if is_other_signal {
        Refusal::OtherSignal
    } else {
        Refusal::UnknownPath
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
