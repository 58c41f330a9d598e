//! Jaeger's query API, for Grafana's data source and Jaeger's own UI.
//!
//! Grafana and older UIs call the routes of [`v1`], which Jaeger has since dropped for [`v3`].

mod ask;
mod model;
mod v1;
mod v3;

use std::future::ready;

use axum::Json;
use axum::http::header;
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use utoipa_axum::router::OpenApiRouter;

use super::problem::Problem;
use super::{App, state};
use crate::config::settings::Settings;

pub fn routes(settings: &Settings) -> OpenApiRouter<App> {
    let api = |routes, shape: fn(&Problem) -> Value| {
        state::unless_observability_is_off(routes, settings)
            .route_layer(map_response(move |response| ready(reword(response, shape))))
    };
    OpenApiRouter::new()
        .nest("/api", api(v1::routes(), v1::failure))
        .nest("/api/v3", api(v3::routes(), v3::failure))
}

/// Jaeger's clients show an error only if it has Jaeger's shape.
fn reword(mut response: Response, shape: fn(&Problem) -> Value) -> Response {
    let Some(problem) = response.extensions_mut().remove::<Problem>() else {
        return response;
    };
    let (mut head, _) = response.into_parts();
    head.headers.remove(header::CONTENT_TYPE);
    head.headers.remove(header::CONTENT_LENGTH);
    (head, Json(shape(&problem))).into_response()
}
