//! The queries that both of Jaeger's APIs share.

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::model;
use crate::api::problem::Problem;
use crate::api::search::MAX_LIMIT;
use crate::api::{App, filter, params, traces};
use crate::signals::spans::TraceId;
use crate::signals::spans::query::{
    Column, Filter, Found, MAX_WHOLE_SPANS, Page, Paging, Part, Predicate, TimeRange,
};

const DEFAULT_LIMIT: u32 = 100;
/// Jaeger's lists are not paged, and have no way to say that they are truncated.
pub const ALL: Paging = Paging::first(1_000_000);

/// A list is given whole or refused.
pub fn uncut<Item>(page: Page<Item>) -> Result<Vec<Item>, Problem> {
    if page.has_more {
        let why = format!(
            "this list has over {} entries: read it in pages under /api/v1",
            ALL.per_page
        );
        return Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, why));
    }
    Ok(page.items)
}

/// Jaeger leaves leading zeros out.
pub fn parse_id(text: &str) -> Result<TraceId, Problem> {
    traces::parse_id(&format!("{text:0>32}"))
}

pub async fn services(app: &App) -> Result<Vec<String>, Problem> {
    uncut(app.reader.services(TimeRange::default(), ALL).await?)
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct OperationParams {
    pub service: String,
    #[serde(alias = "span_kind")]
    pub span_kind: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    pub name: String,
    span_kind: &'static str,
}

pub async fn operations(app: &App, asked: OperationParams) -> Result<Vec<Operation>, Problem> {
    let kind = params::read("spanKind", &asked.span_kind, filter::kind)?;
    let wanted = Column::Service
        .equals(&*asked.service)
        .and(Predicate::all(kind));
    let filter = Filter::during(TimeRange::default()).and(wanted);
    let found = uncut(app.reader.operations(&filter, ALL).await?)?;
    let view = found.into_iter().map(|found| Operation {
        name: found.name,
        span_kind: model::kind_name(found.kind.into()),
    });
    Ok(view.collect())
}

/// Jaeger's UI lets people ask for more traces than we give, so a higher limit is lowered.
pub async fn search(app: &App, filter: &Filter, limit: Option<u32>) -> Result<Found, Problem> {
    let limit = limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_LIMIT);
    Ok(app
        .reader
        .search(filter, limit.min(MAX_LIMIT) as usize, None)
        .await?)
}

/// Jaeger's API cannot page through a trace, so one that is too large is cut: see [`model::cut_warning`].
pub async fn traces(app: &App, trace_ids: &[TraceId]) -> Result<Vec<Part>, Problem> {
    Ok(app.reader.traces(trace_ids, MAX_WHOLE_SPANS).await?)
}

pub async fn trace(app: &App, trace_id: &str) -> Result<Vec<Part>, Problem> {
    let trace_id = parse_id(trace_id)?;
    let found = traces(app, &[trace_id]).await?;
    if found.is_empty() {
        return Err(traces::not_found(trace_id));
    }
    Ok(found)
}
