//! Searching for traces.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::App;
use super::filter::FilterParams;
use super::params::{self, RangeParams};
use super::problem::{Problem, Query};
use super::routing::{Route, get};
use crate::signals::spans::query::{Filter, Found, Summary};
use crate::support::clock::{millis, rfc3339};

const DEFAULT_LIMIT: u32 = 20;
pub const MAX_LIMIT: u32 = 1000;

pub fn routes() -> Vec<Route> {
    vec![
        get("/traces", "Search for traces, newest first", search_traces)
            .named("search_traces")
            .note("A trace is found if one of its spans meets all the filters."),
    ]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CursorParams {
    #[param(minimum = 1, maximum = 1000, default = 20)]
    limit: Option<u32>,
    /// The `nextCursor` of the page before, which had the same filters.
    cursor: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TraceList {
    pub traces: Vec<TraceSummary>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
}

/// A summary of the whole trace, not only of the spans that matched.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TraceSummary {
    pub trace_id: String,
    /// The root span's name. Until the root arrives, that of the earliest span whose parent is
    /// missing.
    pub root_name: String,
    pub root_service: String,
    pub has_root: bool,
    pub start_time: String,
    pub duration_ms: f64,
    pub span_count: u64,
    pub error_count: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Of the model calls that have a price, or null if none has.
    pub cost: Option<f64>,
    /// Null where the cost is.
    pub currency: Option<String>,
    /// The model calls that the cost leaves out.
    #[serde(default)]
    pub unpriced_call_count: u64,
}

impl From<Summary> for TraceSummary {
    fn from(trace: Summary) -> Self {
        let cost = trace.usage.known_cost();
        Self {
            trace_id: trace.trace_id.to_string(),
            root_name: trace.root_name,
            root_service: trace.root_service,
            has_root: trace.has_root,
            start_time: rfc3339(trace.start_nanos),
            duration_ms: millis(trace.end_nanos - trace.start_nanos),
            span_count: trace.counts.spans,
            error_count: trace.counts.errors,
            input_tokens: trace.usage.input,
            output_tokens: trace.usage.output,
            cost,
            unpriced_call_count: trace.usage.unpriced_calls,
            currency: cost.map(|_| trace.usage.currency),
        }
    }
}

pub async fn find(app: &App, filter: &Filter, page: CursorParams) -> Result<Found, Problem> {
    let limit = params::within("limit", page.limit, DEFAULT_LIMIT, MAX_LIMIT)?;
    let cursor = params::read("cursor", &page.cursor, str::parse)?;
    Ok(app.reader.search(filter, limit as usize, cursor).await?)
}

pub async fn list(
    app: &App,
    filter: &Filter,
    page: CursorParams,
) -> Result<Json<TraceList>, Problem> {
    let found = find(app, filter, page).await?;
    Ok(Json(TraceList {
        traces: found.traces.into_iter().map(TraceSummary::from).collect(),
        next_cursor: found.next.map(|cursor| cursor.to_string()),
    }))
}

async fn search_traces(
    app: &App,
    Query(filter): Query<FilterParams>,
    Query(range): Query<RangeParams>,
    Query(page): Query<CursorParams>,
) -> Result<Json<TraceList>, Problem> {
    list(app, &filter.read(&range)?, page).await
}
