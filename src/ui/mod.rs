//! The pages. Like the API's handlers, they translate between HTTP and the domains, and hold no SQL.

mod address;
mod assets;
mod attributes;
mod chart;
mod conversations;
mod exchange;
mod experiments;
mod format;
mod frame;
mod graph;
mod health;
mod logs;
mod metrics;
mod models;
mod page;
mod pager;
mod pasted;
mod payload;
mod period;
mod project;
mod route;
mod scores;
mod search;
mod services;
mod session;
mod site;
mod status;
mod trace;
mod trace_row;
mod visit;
mod workflows;

use std::sync::Arc;

use axum::Router;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{Uri, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{Redirect, Response};
use axum::routing::get;

use crate::access::Right;
use crate::api::App;
use crate::api::problem::Problem;
use crate::config::routing::OBSERVABILITY;
use crate::config::settings::Settings;
use address::Address;
use frame::Viewer;
pub use project::name_project;
use route::{form, part, whole};
use site::Site;

/// Adds the pages to the API's routes.
pub fn add_pages(api: Router, app: App, settings: &Settings, otlp_url: String) -> Router {
    let site = Arc::new(Site {
        app,
        has_spans: settings.domains.backend(OBSERVABILITY).is_some(),
        has_tls: settings.tls_cert.is_some(),
        client_timeout: settings.client_timeout,
        otlp_url,
    });
    let pages = Router::new()
        .route("/", whole(search::show))
        .route("/traces", whole(trace::jump))
        .route("/traces/{traceId}", whole(trace::show))
        .route("/traces/{traceId}/review", whole(trace::review::show))
        .route("/traces/{traceId}/scores", form(trace::review::score))
        .route(
            "/traces/{traceId}/dataset-items",
            form(trace::review::add_item),
        )
        .route("/diff", whole(trace::diff::show))
        // Where Langfuse's SDKs say that a trace is.
        .route("/project/default/traces/{traceId}", get(from_langfuse))
        .route("/services", whole(services::show))
        .route("/logs", whole(logs::show))
        // Prometheus scrapes `/metrics`.
        .route("/charts", whole(metrics::list))
        .route("/charts/{name}", whole(metrics::show))
        .route("/models", whole(models::show))
        .route("/conversations", whole(conversations::list))
        .route("/conversations/{id}", whole(conversations::show))
        .route("/workflows", whole(workflows::list))
        .route("/workflows/{name}/runs/{runId}", whole(workflows::show))
        .route("/experiments", whole(experiments::list))
        .route("/experiments/{id}", whole(experiments::show))
        .route("/parts/overview", part(search::overview))
        .route("/parts/facets", part(search::facets::of_operations))
        .route("/parts/facets/keys", part(search::facets::keys))
        .route("/parts/facets/values", part(search::facets::values))
        .route("/parts/completions", part(search::complete))
        .route("/parts/live", part(search::live))
        .route("/parts/log-counts", part(logs::histogram))
        .route("/parts/traces/{traceId}", part(trace::panel))
        .route("/parts/traces/{traceId}/turn", part(trace::turn))
        .merge(session::routes())
        .route("/assets/{*path}", get(assets::serve))
        .with_state(site.clone());
    api.layer(from_fn_with_state(site, unknown_page))
        .merge(pages)
}

async fn from_langfuse(uri: Uri) -> Redirect {
    let trace_id = uri.path().rsplit('/').next().unwrap_or_default();
    Redirect::to(&format!("/traces/{trace_id}"))
}

/// For an unknown path, a browser gets an error page, and a program the API's 404.
async fn unknown_page(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let accept = request.headers().get(header::ACCEPT);
    let accept = accept.and_then(|value| value.to_str().ok());
    let section = request.uri().path().split('/').nth(1);
    if request.extensions().get::<MatchedPath>().is_some()
        || !accept.is_some_and(|accept| accept.contains("text/html"))
        || matches!(section, Some("api" | "jaeger" | "tempo" | "v1"))
    {
        return next.run(request).await;
    }
    let problem = Problem::not_found("there is no page at this address");
    let caller = site.app.access.check(request.headers(), Right::Read);
    let viewer = caller.map(|caller| Viewer::new(&site, &caller));
    frame::framed(
        &Address::of(request.uri()),
        &viewer.unwrap_or_default(),
        Err(problem),
    )
}
