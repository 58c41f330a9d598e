//! TraceQL's metrics, over a range of time or as one value.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value as JsonValue, json};
use utoipa::IntoParams;

use super::ask::Ask;
use super::values::{double, key_value};
use crate::api::App;
use crate::api::params::{self, read};
use crate::api::problem::{Problem, Query};
use crate::api::routing::{Route, get};
use crate::api::traces::render;
use crate::signals::spans::query::{Filter, ReadError, Series, Steps, TimeRange};
use crate::support::clock::{self, NANOS_PER_SECOND};
use crate::traceql::{self, Value};

const NANOS_PER_MILLI: u64 = 1_000_000;
const DEFAULT_RANGE: u64 = 3600 * NANOS_PER_SECOND;
const DEFAULT_STEPS: u64 = 240;
/// Each takes a few hundred bytes until the answer is written.
const MAX_POINTS: usize = 500_000;
const DEFAULT_EXEMPLARS: usize = 100;
const MAX_EXEMPLARS: usize = 1000;

pub fn routes() -> Vec<Route> {
    vec![
        get(
            "/metrics/query_range",
            "Get TraceQL's metrics for each step of a range",
            over_range,
        )
        .named("tempo_query_range"),
        get(
            "/metrics/query",
            "Get TraceQL's metrics for a range as a whole",
            at_once,
        )
        .named("tempo_query"),
    ]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct MetricsParams {
    /// Without `start`, how long before `end` the range begins. By default `1h`.
    since: Option<String>,
    /// A duration, or seconds. By default, one that gives about 240 points.
    step: Option<String>,
    /// How many in all: 100, and at most 1,000.
    exemplars: Option<usize>,
}

fn nanos(text: &str) -> Result<u64, String> {
    let nanos = match text.parse::<f64>() {
        Ok(seconds) => (seconds * 1e9) as u64,
        Err(_) => params::duration(text)?,
    };
    let nanos = Some(nanos).filter(|nanos| *nanos >= NANOS_PER_MILLI);
    nanos.ok_or_else(|| "must be a millisecond or more".into())
}

impl MetricsParams {
    fn bounds(&self, ask: &Ask) -> Result<(u64, u64), Problem> {
        let (range, since) = (ask.range()?, read("since", &self.since, nanos)?);
        let end = range.to.unwrap_or(clock::now_micros() * 1000);
        let start = range
            .from
            .unwrap_or(end.saturating_sub(since.unwrap_or(DEFAULT_RANGE)));
        match start < end {
            true => Ok((start, end)),
            false => Err(Problem::invalid("start", "must be earlier than end")),
        }
    }

    fn steps(&self, ask: &Ask) -> Result<Steps, Problem> {
        let (start, end) = self.bounds(ask)?;
        let whole_seconds = (end - start).div_ceil(DEFAULT_STEPS * NANOS_PER_SECOND);
        let step = read("step", &self.step, nanos)?.unwrap_or(whole_seconds * NANOS_PER_SECOND);
        // This is how Drilldown asks for one point, and aligning would make two of it.
        if step == end - start {
            return Ok(Steps::whole(start, end));
        }
        Steps::aligned(start, end, step).map_err(|why| Problem::invalid("step", why))
    }
}

async fn evaluate(app: &App, ask: &Ask, steps: Steps) -> Result<Vec<Series>, Problem> {
    let text = ask
        .query()
        .ok_or_else(|| Problem::invalid("q", "is required"))?;
    let query = traceql::parse(text).map_err(|error| Problem::bad_query("q", &error))?;
    let all = Filter::during(TimeRange::default());
    app.reader
        .span_series(&query, &all, steps)
        .await
        .map_err(|error| match error {
            ReadError::BadQuery(error) => Problem::bad_query("q", &error),
            other => other.into(),
        })
}

/// Tempo leaves out the groups that are nil, but keeps one if all are, and names a series that has none.
fn labels(series: &Series) -> Vec<JsonValue> {
    let is_own = |name: &str| name == "p" || name.starts_with("__");
    let has_group = series
        .labels
        .iter()
        .any(|(name, value)| !is_own(name) && *value != Value::Nil);
    let (mut labels, mut lacks_group) = (Vec::new(), !has_group);
    for (name, value) in &series.labels {
        if *value != Value::Nil || std::mem::take(&mut lacks_group) {
            labels.push(key_value(name, value));
        }
    }
    if labels.is_empty() {
        labels.push(key_value("__name__", &Value::Text(series.function.into())));
    }
    labels
}

fn answer(series: impl Iterator<Item = JsonValue>) -> Response {
    let mut answer = json!({"metrics": {}});
    answer["series"] = series.collect();
    Json(answer).into_response()
}

async fn over_range(
    app: &App,
    Query(ask): Query<Ask>,
    Query(asked): Query<MetricsParams>,
) -> Result<Response, Problem> {
    let steps = asked.steps(&ask)?;
    let all = evaluate(app, &ask, steps).await?;
    if all.len() * steps.count > MAX_POINTS {
        let why =
            format!("this gives over {MAX_POINTS} points: lengthen the step, or add a filter");
        return Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, why));
    }
    let wanted = asked
        .exemplars
        .unwrap_or(DEFAULT_EXEMPLARS)
        .min(MAX_EXEMPLARS);
    let found: usize = all.iter().map(|it| it.exemplars.len()).sum();
    // Evenly, over all the series and their steps.
    let mut is_shown = (0..).map(move |at| wanted > 0 && at % found.div_ceil(wanted) == 0);
    let millis = |nanos: u64| (nanos / NANOS_PER_MILLI).to_string();
    render(move || {
        answer(all.iter().map(|series| {
            let samples = series.values.iter().enumerate().filter(|(_, value)| !value.is_nan());
            let samples = samples.map(|(step, value)| json!({"timestampMs": millis(steps.end_of(step)), "value": double(*value)}));
            let exemplars = series.exemplars.iter().filter(|_| is_shown.next() == Some(true));
            let exemplars = exemplars.map(|it| {
                let label = key_value("trace:id", &Value::Text(it.trace_id.to_string()));
                json!({"labels": [label], "value": double(it.value), "timestampMs": millis(it.nanos)})
            });
            let (samples, exemplars) = (Vec::from_iter(samples), Vec::from_iter(exemplars));
            json!({"labels": labels(series), "samples": samples, "exemplars": exemplars})
        }))
    })
    .await
}

async fn at_once(
    app: &App,
    Query(ask): Query<Ask>,
    Query(asked): Query<MetricsParams>,
) -> Result<Response, Problem> {
    let (start, end) = asked.bounds(&ask)?;
    let all = evaluate(app, &ask, Steps::whole(start, end)).await?;
    Ok(answer(all.iter().map(
        |it| json!({"labels": labels(it), "value": double(it.values[0])}),
    )))
}
