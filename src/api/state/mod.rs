//! The routes of the state domains. Their payloads stay raw JSON, so they share one way in and
//! out, and each route is declared once for the router, its parameter check and `/openapi.json`.

mod call;
mod datasets;
mod describe;
mod experiments;
mod joins;
mod mastra_spans;
mod memory;
mod observational_memory;
mod reply;
mod route;
mod scores;
mod workflows;

pub use call::unescape_id;

use axum::extract::Request;
use axum::http::Method;
use axum::middleware::{Next, from_fn};
use utoipa_axum::router::OpenApiRouter;

use super::App;
use super::problem::Problem;
use crate::access::in_flight::BodyLimits;
use crate::config::routing::OBSERVABILITY;
use crate::config::settings::Settings;
use crate::state::Error;
use call::Call;
use route::{Route, Shape};

pub fn routes(settings: &Settings) -> anyhow::Result<OpenApiRouter<App>> {
    let limits = BodyLimits::new(settings);
    let add = |mut router: OpenApiRouter<App>, tag, routes: Vec<Route>| {
        for route in routes {
            let (schemas, paths) = describe::route(&route, tag)?;
            router = router.routes((schemas, paths, route.into_handler(limits)?));
        }
        anyhow::Ok(router)
    };
    let of_spans = add(joins::routes(), "mastra", mastra_spans::routes())?;
    let mut router = unless_observability_is_off(of_spans, settings);
    for (tag, routes) in [
        ("memory", memory::routes()),
        ("memory", observational_memory::routes()),
        ("workflows", workflows::routes()),
        ("scores", scores::routes()),
        ("datasets", datasets::routes()),
        ("experiments", experiments::routes()),
        ("operations", operations()),
    ] {
        router = add(router, tag, routes)?;
    }
    Ok(router)
}

/// Makes routes that read or write spans say so if that domain is off.
pub fn unless_observability_is_off(
    routes: OpenApiRouter<App>,
    settings: &Settings,
) -> OpenApiRouter<App> {
    let refuse = async |_: Request, _: Next| Problem::from(Error::DomainOff(OBSERVABILITY));
    match settings.domains.backend(OBSERVABILITY) {
        Some(_) => routes,
        None => routes.route_layer(from_fn(refuse)),
    }
}

fn operations() -> Vec<Route> {
    let status = Shape::Members(&["domains", "backends"]);
    vec![
        Route::new(
            Method::GET,
            "/state",
            "Show the routing and the state writers",
            |call, _| async move { call.app.state.describe().await },
        )
        .gives(status),
        Route::new(
            Method::POST,
            "/state/takeover",
            "Become the state writer by force",
            |call, body| async move { call.app.state.take_over(body).await },
        )
        .takes(Shape::Members(&["backend", "loseUnstoredWritesOf"]))
        .gives(status),
        Route::new(
            Method::DELETE,
            "/state/domains/{domain}",
            "Delete every record of a domain",
            |call, _| async move { call.app.state.clear(&call.request, call.id(0)).await },
        ),
    ]
}
