//! Jaeger's query API, for Grafana's data source and Jaeger's own UI.
//!
//! Grafana and older UIs call the routes of [`v1`], which Jaeger has since dropped for [`v3`].

mod ask;
mod model;
mod tags;
mod v1;
mod v3;

use axum::Json;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde_json::Value;

use super::problem::Problem;
use super::routing::{Description, Route};

pub fn routes() -> Vec<Route> {
    let v1 = v1::routes()
        .into_iter()
        .map(|route| route.under("/api").reworded(|it| reword(it, v1::failure)));
    let v3 = v3::routes().into_iter().map(|route| {
        route
            .under("/api/v3")
            .reworded(|it| reword(it, v3::failure))
    });
    let all = v1.chain(v3);
    all.map(|route| route.describe(Description::gives_any_object))
        .collect()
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
