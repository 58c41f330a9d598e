//! Jaeger's query API, for Grafana's data source and Jaeger's own UI.
//!
//! Grafana and older UIs call the routes of [`v1`], which Jaeger has since dropped for [`v3`].

mod model;
mod v1;
mod v3;

use std::collections::BTreeMap;
use std::future::ready;

use axum::Json;
use axum::http::header;
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use utoipa_axum::router::OpenApiRouter;

use super::problem::Problem;
use super::search::MAX_LIMIT;
use super::{App, params, state, traces};
use crate::config::settings::Settings;
use crate::signals::spans::TraceId;
use crate::signals::spans::query::{AttributeTest, Filter, Found, Operation, Paging, TimeRange};
use crate::wire::schema::{SPAN_KINDS, STATUS_CODES};

const DEFAULT_LIMIT: u32 = 100;
/// Jaeger's lists have no pages.
const ALL: Paging = Paging {
    page: 0,
    per_page: 100_000,
};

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

/// Jaeger leaves leading zeros out.
fn parse_id(text: &str) -> Result<TraceId, Problem> {
    traces::parse_id(&format!("{text:0>32}"))
}

async fn services(app: &App) -> Result<Vec<String>, Problem> {
    Ok(app.reader.services(TimeRange::default(), ALL).await?.items)
}

async fn operations(
    app: &App,
    service: &str,
    kind: &Option<String>,
) -> Result<Vec<Value>, Problem> {
    let wanted = params::read("spanKind", kind, |text| params::one_of(SPAN_KINDS, text))?;
    let mut found = app
        .reader
        .operations(service, TimeRange::default(), ALL)
        .await?
        .items;
    found.retain(|operation| wanted.is_none_or(|kind| kind as i8 == operation.kind));
    let view =
        |Operation { name, kind }| json!({"name": name, "spanKind": model::kind_name(kind.into())});
    Ok(found.into_iter().map(view).collect())
}

/// Adds a JSON object of tags to a filter.
fn add_tags(filter: &mut Filter, field: &str, json: &Option<String>) -> Result<(), Problem> {
    let tags = params::read(field, json, |text| {
        serde_json::from_str::<BTreeMap<String, Value>>(text)
    })?;
    for (key, value) in tags.unwrap_or_default() {
        let value = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        add_tag(filter, key, value).map_err(|why| Problem::invalid(field, why))?;
    }
    Ok(())
}

/// Jaeger shows a span's kind and status as tags, so people search for them as tags.
fn add_tag(filter: &mut Filter, key: String, value: String) -> Result<(), String> {
    match (&*key, &*value) {
        ("error", "true") => filter.status = Some(params::one_of(STATUS_CODES, "error")?),
        ("otel.status_code", _) => filter.status = Some(params::one_of(STATUS_CODES, &value)?),
        ("span.kind", _) => filter.kind = Some(params::one_of(SPAN_KINDS, &value)?),
        _ if filter.attributes.len() >= params::MAX_ATTRIBUTE_TESTS => {
            return Err("too many tags".into());
        }
        _ => filter.attributes.push(AttributeTest::equals(key, value)),
    }
    Ok(())
}

/// Jaeger's UI lets people ask for more than we give, which is no reason to give nothing.
async fn search(app: &App, filter: &Filter, limit: Option<u32>) -> Result<Found, Problem> {
    let limit = limit
        .filter(|limit| *limit > 0)
        .unwrap_or(DEFAULT_LIMIT)
        .min(MAX_LIMIT);
    Ok(app.reader.search(filter, limit as usize, None).await?)
}
