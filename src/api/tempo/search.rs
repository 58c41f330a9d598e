//! Searching with TraceQL.

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use utoipa::IntoParams;

use super::ask::Ask;
use super::values::{key_value, name_of};
use crate::api::problem::{Problem, Query};
use crate::api::routing::{Route, get};
use crate::api::search::MAX_LIMIT;
use crate::api::{App, params};
use crate::signals::spans::query::{
    Listing, MAX_SPANS_PER_SET, MatchedSpan, SpanSet, Summary, TraceOrder,
};
use crate::traceql::{Field, Intrinsic};

const DEFAULT_LIMIT: u32 = 20;
const DEFAULT_SPANS_PER_SET: usize = 3;
/// A found trace or span has members of its own for these.
const NOT_ATTRIBUTES: [Intrinsic; 7] = [
    Intrinsic::Name,
    Intrinsic::Duration,
    Intrinsic::SpanId,
    Intrinsic::TraceId,
    Intrinsic::TraceDuration,
    Intrinsic::RootName,
    Intrinsic::RootService,
];

pub fn routes() -> Vec<Route> {
    vec![get("/search", "Search for traces, as Tempo does", search).named("tempo_search")]
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct SearchParams {
    #[param(minimum = 1, maximum = 1000, default = 20)]
    limit: Option<u32>,
    /// Spans for each set: 3, and at most 100, which 0 stands for too.
    spss: Option<usize>,
    /// Tempo's search from before TraceQL, which is refused.
    tags: Option<String>,
    min_duration: Option<String>,
    max_duration: Option<String>,
}

async fn search(
    app: &App,
    Query(ask): Query<Ask>,
    Query(asked): Query<SearchParams>,
) -> Result<Response, Problem> {
    // To ignore a filter would give a wrong answer.
    for (name, value) in [
        ("tags", asked.tags),
        ("minDuration", asked.min_duration),
        ("maxDuration", asked.max_duration),
    ] {
        if params::given(value).is_some() {
            return Err(Problem::invalid(
                name,
                "is not supported: write the search in TraceQL, as q",
            ));
        }
    }
    let listing = Listing {
        order: TraceOrder::Start,
        limit: params::within("limit", asked.limit, DEFAULT_LIMIT, MAX_LIMIT)? as usize,
        spans_per_set: match asked.spss {
            None => DEFAULT_SPANS_PER_SET,
            Some(0) => MAX_SPANS_PER_SET,
            Some(count) => count.min(MAX_SPANS_PER_SET),
        },
        shows_tested: true,
    };
    let filter = ask.filter(ask.inclusive_range()?)?;
    let found = app.reader.search_with(&filter, listing, None).await?;
    let traces = Vec::from_iter(found.traces.iter().map(trace));
    Ok(Json(json!({"traces": traces, "metrics": {}})).into_response())
}

/// Tempo's counts and `durationMs` have 32 bits.
fn narrow(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

fn trace(found: &Summary) -> Value {
    let services = found.services.iter().map(|(name, counts)| {
        let counts =
            json!({"spanCount": narrow(counts.spans), "errorCount": narrow(counts.errors)});
        (name.clone(), counts)
    });
    let sets = Vec::from_iter(found.matches.iter().flat_map(|it| &it.sets).map(span_set));
    let mut trace = json!({
        "traceID": found.trace_id.to_string(),
        "rootServiceName": found.root_service,
        "rootTraceName": found.root_name,
        "startTimeUnixNano": found.start_nanos.to_string(),
        "durationMs": narrow((found.end_nanos - found.start_nanos) / 1_000_000),
        "spanSets": sets,
        "serviceStats": Map::from_iter(services),
    });
    // For older clients. Grafana would show it in place of all the sets.
    if let [only] = &sets[..] {
        trace["spanSet"] = only.clone();
    }
    trace
}

fn span_set(set: &SpanSet) -> Value {
    let attributes = set
        .attributes
        .iter()
        .map(|(name, value)| key_value(name, value));
    json!({
        "spans": Vec::from_iter(set.spans.iter().map(span)),
        "matched": narrow(set.count),
        "attributes": Vec::from_iter(attributes),
    })
}

fn span(span: &MatchedSpan) -> Value {
    let attributes = span.fields.iter().filter_map(|(field, value)| match field {
        Field::Intrinsic(intrinsic) if NOT_ATTRIBUTES.contains(intrinsic) => None,
        Field::Attribute(_, key) => Some(key_value(key, value)),
        _ => Some(key_value(&name_of(field), value)),
    });
    json!({
        "spanID": hex::encode(span.span_id),
        "name": span.name,
        "startTimeUnixNano": span.start_nanos.to_string(),
        "durationNanos": span.duration_nanos.to_string(),
        "attributes": Vec::from_iter(attributes),
    })
}
