//! Jaeger's query API, for Grafana's data source and Jaeger's own UI.
//!
//! Grafana and older UIs call the routes of [`v1`], which Jaeger has since dropped for [`v3`].

mod model;
mod v1;
mod v3;

use std::collections::BTreeMap;

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use utoipa_axum::router::OpenApiRouter;

use super::problem::Problem;
use super::search::MAX_LIMIT;
use super::{App, params, traces};
use crate::domains::spans::TraceId;
use crate::domains::spans::query::{AttributeTest, Filter, Found, Operation, Paging, TimeRange};
use crate::wire::schema::{SPAN_KINDS, STATUS_CODES};

const DEFAULT_LIMIT: u32 = 100;
/// Jaeger's lists have no pages.
const ALL: Paging = Paging {
    page: 0,
    per_page: 100_000,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .nest("/api", v1::routes())
        .nest("/api/v3", v3::routes())
}

/// A problem, as that version of Jaeger's API tells it.
struct Failure<const VERSION: u8>(Problem);

impl<Cause: Into<Problem>, const VERSION: u8> From<Cause> for Failure<VERSION> {
    fn from(cause: Cause) -> Self {
        Self(cause.into())
    }
}

impl<const VERSION: u8> IntoResponse for Failure<VERSION> {
    fn into_response(self) -> Response {
        let Problem { status, detail, .. } = &self.0;
        let body = match VERSION {
            1 => {
                let errors = [json!({"code": status, "msg": detail})];
                json!({"data": null, "total": 0, "limit": 0, "offset": 0, "errors": errors})
            }
            _ => json!({"error": {"httpCode": status, "message": detail}}),
        };
        (self.0.status_code(), Json(body)).into_response()
    }
}

/// Jaeger leaves leading zeros out.
fn parse_id(text: &str) -> Result<TraceId, Problem> {
    traces::parse_id(&format!("{text:0>32}"))
}

async fn services(app: &App) -> Result<Vec<String>, Problem> {
    Ok(app.spans.services(TimeRange::default(), ALL).await?.items)
}

async fn operations(
    app: &App,
    service: &str,
    kind: &Option<String>,
) -> Result<Vec<serde_json::Value>, Problem> {
    let wanted = params::read("spanKind", kind, |text| params::one_of(SPAN_KINDS, text))?;
    let mut found = app
        .spans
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
        serde_json::from_str::<BTreeMap<String, serde_json::Value>>(text)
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
    Ok(app.spans.search(filter, limit as usize, None).await?)
}
