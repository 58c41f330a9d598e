//! Tempo's query API, for Grafana's data source, Traces Drilldown and Perses.
//!
//! Answers are protobuf's JSON mapping of Tempo's messages. Grafana refuses one that has a member
//! which those messages lack.

mod ask;
mod field_values;
mod metrics;
mod search;
mod tags;
mod trace;
mod values;

pub use field_values::field_values;

use axum::http::header;
use axum::response::{IntoResponse, Response};

use super::App;
use super::problem::Problem;
use super::routing::{Description, Route, get};

pub fn routes() -> Vec<Route> {
    let mut all = vec![get("/echo", "Whether Tempo's API is there", echo).named("tempo_echo")];
    all.extend(trace::routes());
    all.extend(search::routes());
    all.extend(tags::routes());
    all.extend(metrics::routes());
    let finish = |route: Route| {
        let route = route.under("/api").reworded(reword);
        route.describe(Description::gives_any_object)
    };
    all.into_iter().map(finish).collect()
}

async fn echo(_: &App) -> Response {
    "echo".into_response()
}

/// Grafana shows an error's body as it is.
fn reword(mut response: Response) -> Response {
    let Some(problem) = response.extensions_mut().remove::<Problem>() else {
        return response;
    };
    let (mut head, _) = response.into_parts();
    head.headers.remove(header::CONTENT_TYPE);
    head.headers.remove(header::CONTENT_LENGTH);
    (head, problem.detail).into_response()
}
