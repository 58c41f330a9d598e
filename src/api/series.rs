//! TraceQL's metrics.

use axum::Json;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};

use super::filter::FilterParams;
use super::params::{self, RangeParams};
use super::problem::{Problem, Query};
use super::routing::{Route, get};
use super::{App, matches};
use crate::signals::spans::query::{Series, Steps};
use crate::support::clock::{self, NANOS_PER_SECOND, rfc3339};
use crate::traceql;

const DEFAULT_RANGE: u64 = 3600 * NANOS_PER_SECOND;

pub fn routes() -> Vec<Route> {
    vec![
        get(
            "/stats/series",
            "Compute a TraceQL metric of spans",
            span_series,
        )
        .named("get_span_series")
        .note(
            "`query` ends in a function such as `| rate()`. The range is the last hour by default.",
        ),
    ]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct StepParams {
    /// Such as `1m`. Without it, the whole range is one step.
    step: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct SpanSeriesList {
    step_seconds: f64,
    series: Vec<SpanSeries>,
}

#[derive(Serialize, ToSchema)]
struct SpanSeries {
    function: String,
    #[schema(value_type = Object)]
    labels: Map<String, Value>,
    points: Vec<SpanPoint>,
    exemplars: Vec<SpanExemplar>,
}

#[derive(Serialize, ToSchema)]
struct SpanPoint {
    /// The end of its step.
    time: String,
    /// Durations are in seconds.
    value: f64,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct SpanExemplar {
    trace_id: String,
    time: String,
    value: f64,
}

fn view(series: Series, steps: Steps) -> SpanSeries {
    let points = series
        .values
        .into_iter()
        .enumerate()
        .filter(|(_, value)| value.is_finite());
    let points = points.map(|(step, value)| SpanPoint {
        time: rfc3339(steps.end_of(step)),
        value,
    });
    let exemplars = series.exemplars.into_iter().map(|it| SpanExemplar {
        trace_id: it.trace_id.to_string(),
        time: rfc3339(it.nanos),
        value: it.value,
    });
    SpanSeries {
        function: series.function.into(),
        labels: matches::object(&series.labels),
        points: points.collect(),
        exemplars: exemplars.collect(),
    }
}

async fn span_series(
    app: &App,
    Query(mut filter): Query<FilterParams>,
    Query(range): Query<RangeParams>,
    Query(asked): Query<StepParams>,
) -> Result<Json<SpanSeriesList>, Problem> {
    let query = traceql::parse(&filter.take_query().unwrap_or_default());
    let query = query.map_err(|error| Problem::bad_query("query", &error))?;
    let others = filter.read(&range)?;
    let to = others
        .range
        .to
        .unwrap_or_else(|| clock::now_micros() * 1000);
    let from = others
        .range
        .from
        .unwrap_or(to.saturating_sub(DEFAULT_RANGE));
    let steps = match params::read("step", &asked.step, params::step)? {
        Some(seconds) => Steps::aligned(from, to, seconds * NANOS_PER_SECOND)
            .map_err(|why| Problem::invalid("step", why))?,
        None => Steps::whole(from, to),
    };
    let found = app.reader.span_series(&query, &others, steps).await?;
    Ok(Json(SpanSeriesList {
        step_seconds: steps.nanos as f64 / 1e9,
        series: found
            .into_iter()
            .map(|series| view(series, steps))
            .collect(),
    }))
}
