//! Searching for traces.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::App;
use super::filter::FilterParams;
use super::matches::{MatchedSpan, SpanSet};
use super::params::{self, RangeParams};
use super::problem::{Problem, Query};
use super::routing::{Route, get};
use crate::signals::spans::query::{
    Column, Cursor, Filter, Found, Listing, MAX_SPANS_PER_SET, Matches, Summary, TraceOrder,
};
use crate::support::clock::{millis, rfc3339};

const DEFAULT_LIMIT: u32 = 20;
pub const MAX_LIMIT: u32 = 1000;
const DEFAULT_SPANS_PER_SET: u32 = 3;
const ORDERS: [(&str, TraceOrder); 4] = [
    ("start", TraceOrder::Start),
    ("duration", TraceOrder::Duration),
    ("tokens", TraceOrder::Tokens),
    ("cost", TraceOrder::Cost),
];

pub fn routes() -> Vec<Route> {
    vec![
        get("/traces", "Search for traces", search_traces)
            .named("search_traces")
            .note("A trace is found if one of its spans meets all the filters."),
    ]
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct CursorParams {
    /// start, duration, tokens or cost, the greatest first. The duration is that of the longest matching span, or of the trace if nothing is filtered.
    #[param(default = "start")]
    order_by: Option<String>,
    /// How many spans each of a `query`'s sets lists.
    #[param(minimum = 1, maximum = 100, default = 3)]
    spans_per_set: Option<u32>,
    #[param(minimum = 1, maximum = 1000, default = 20)]
    limit: Option<u32>,
    /// The `nextCursor` of the page before, which had the same filters and order.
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
    /// The longest span that matched. Absent if nothing but the time is filtered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matched_span: Option<MatchedSpan>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matched_span_count: Option<u64>,
    /// With a `query`: its results in this trace, as one set or one for each group of `by`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span_sets: Option<Vec<SpanSet>>,
}

impl From<Summary> for TraceSummary {
    fn from(trace: Summary) -> Self {
        let (cost, matches) = (trace.usage.known_cost(), trace.matches.as_ref());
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
            matched_span: matches.and_then(Matches::longest).map(MatchedSpan::from),
            matched_span_count: matches.map(|it| it.count),
            span_sets: matches.map(|it| it.sets.iter().map(SpanSet::from).collect()),
        }
    }
}

pub fn order(text: &str) -> Result<TraceOrder, &'static str> {
    let found = ORDERS.iter().find(|(name, _)| *name == text);
    found
        .map(|(_, order)| *order)
        .ok_or("must be one of start, duration, tokens, cost")
}

impl CursorParams {
    fn read(&self) -> Result<(Listing, Option<Cursor>), Problem> {
        let (usual, most) = (DEFAULT_SPANS_PER_SET, MAX_SPANS_PER_SET as u32);
        let listing = Listing {
            order: params::read("orderBy", &self.order_by, order)?.unwrap_or(TraceOrder::Start),
            limit: params::within("limit", self.limit, DEFAULT_LIMIT, MAX_LIMIT)? as usize,
            spans_per_set: params::within("spansPerSet", self.spans_per_set, usual, most)? as usize,
            shows_tested: false,
        };
        let cursor: Option<Cursor> = params::read("cursor", &self.cursor, str::parse)?;
        if cursor.as_ref().is_some_and(|it| it.order != listing.order) {
            return Err(Problem::invalid(
                "cursor",
                "is of a search with another orderBy",
            ));
        }
        Ok((listing, cursor))
    }
}

/// Without the spans that matched.
pub async fn find(app: &App, filter: &Filter, page: CursorParams) -> Result<Found, Problem> {
    let (mut listing, cursor) = page.read()?;
    listing.spans_per_set = 0;
    Ok(app.reader.search_with(filter, listing, cursor).await?)
}

pub async fn list(
    app: &App,
    filter: &Filter,
    page: CursorParams,
) -> Result<Json<TraceList>, Problem> {
    let (mut listing, cursor) = page.read()?;
    if !filter.is_selective() {
        listing.spans_per_set = 0;
    }
    let found = app.reader.search_with(filter, listing, cursor).await?;
    let view = |trace| {
        let mut view = TraceSummary::from(trace);
        view.span_sets.take_if(|_| !filter.has_query());
        view
    };
    Ok(Json(TraceList {
        traces: found.traces.into_iter().map(view).collect(),
        next_cursor: found.next.map(|cursor| cursor.to_string()),
    }))
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct ArrivalParams {
    /// Spans that the server received at or after this, whenever they began. Written like `from`.
    received_from: Option<String>,
}

async fn search_traces(
    app: &App,
    Query(filter): Query<FilterParams>,
    Query(range): Query<RangeParams>,
    Query(arrival): Query<ArrivalParams>,
    Query(page): Query<CursorParams>,
) -> Result<Json<TraceList>, Problem> {
    let mut filter = filter.read(&range)?;
    if let Some(nanos) = params::read("receivedFrom", &arrival.received_from, params::time)? {
        filter = filter.and(Column::ReceivedMicros.at_least(nanos.div_ceil(1000)));
    }
    list(app, &filter, page).await
}
