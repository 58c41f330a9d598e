//! The names of metrics, one metric over time, and data points as OTLP.

use axum::Json;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use clap::Args;
use prost::Message;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};

use super::App;
use super::filter::{MAX_ATTRIBUTE_TESTS, attribute_tests};
use super::params::{self, PageParams, given, read};
use super::problem::{Path, Problem, Query};
use super::routing::{Description, Route, get, unescape_id};
use super::traces::{NEXT_CURSOR_HEADER, PROTOBUF, wants_protobuf};
use crate::signals::metrics::query::{Figures, Filter, Grouping, Question, ReadError};
use crate::signals::metrics::to_otlp;
use crate::signals::spans::query::Paging;
use crate::support::clock::rfc3339;
use crate::support::work::blocking;
use crate::wire::{self, metrics::Metrics};

const DEFAULT_SERIES: u32 = 50;
const MAX_SERIES: u32 = 200;
const DEFAULT_POINTS: u32 = 1000;
const MAX_POINTS: u32 = 20_000;
/// Longer than any range of times that can be stored.
const MAX_STEP_SECONDS: u64 = u32::MAX as u64;

pub fn routes() -> Vec<Route> {
    vec![
        get("/metrics", "List the metrics", list_metrics).named("list_metrics"),
        get(
            "/metrics/{name}",
            "Get a metric's series: values for gauges, rates for counters, and quantiles for histograms",
            get_metric,
        )
        .named("get_metric")
        .note("Without `from`, the range is the day that ends with the metric's last point."),
        get("/export/metrics", "Get a page of data points as OTLP", export_metrics)
            .named("export_metrics")
            .note("The answer is `MetricsData`: in JSON, or with `Accept: application/x-protobuf` in that.")
            .describe(describe_points),
    ]
}

fn describe_points(description: &mut Description) {
    description.gives("200", "application/json", None);
    description.gives("200", PROTOBUF, None);
    description.gives_header(NEXT_CURSOR_HEADER, "Absent on the last page");
}

// The fields' comments are both the API's description and the command line's help.
#[derive(Deserialize, Serialize, IntoParams, Args)]
#[into_params(parameter_in = Query)]
pub struct MetricParams {
    /// The service that sent the point
    #[arg(long)]
    service: Option<String>,
    /// KEY, KEY=VALUE, KEY!=VALUE, or KEY with >, >=, < or <= and a number, of the point or its resource. May be repeated
    #[arg(long, value_name = "TEST")]
    #[serde(default)]
    #[param(required = false)]
    attr: Vec<String>,
    /// Points at or after this: RFC 3339, a date, Unix time, or an age such as 15m
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// Points before this
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
}

impl MetricParams {
    pub fn read(self, name: Option<String>) -> Result<Filter, Problem> {
        Ok(Filter {
            name,
            service: given(self.service),
            attributes: attribute_tests(self.attr)?,
            range: params::range(&self.from, &self.to)?,
        })
    }
}

impl From<ReadError> for Problem {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::NotStored(error) => error.into(),
            ReadError::ClickHouse(error) => error.into(),
            ReadError::Internal(error) => Self::internal(error),
            ReadError::UnknownName => Self::not_found(error),
            ReadError::TooManySteps(_) => Self::invalid("step", error),
            ReadError::TooManyPoints => Self::new(StatusCode::UNPROCESSABLE_ENTITY, error),
        }
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct MetricList {
    metrics: Vec<MetricSummary>,
    has_more: bool,
}

/// A name is listed once for each kind and unit that it was sent with.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct MetricSummary {
    name: String,
    /// `gauge`, `sum`, `histogram`, `exponential_histogram` or `summary`.
    kind: String,
    /// A sum that only grows, which is a counter.
    is_monotonic: bool,
    unit: String,
    description: String,
    /// An estimate, once there are tens of thousands.
    series_count: u64,
    last_time: String,
}

async fn list_metrics(
    app: &App,
    Query(filter): Query<MetricParams>,
    Query(page): Query<PageParams>,
) -> Result<Json<MetricList>, Problem> {
    let filter = filter.read(None)?;
    let page = app.metric_reader.list(&filter, page.read()?).await?;
    let metrics = page.items.into_iter().map(|found| MetricSummary {
        name: found.name,
        kind: found.kind_name,
        is_monotonic: found.is_monotonic,
        unit: found.unit,
        description: found.last_description,
        series_count: found.series_count,
        last_time: rfc3339(found.last_nanos),
    });
    Ok(Json(MetricList {
        metrics: metrics.collect(),
        has_more: page.has_more,
    }))
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct SeriesParams {
    /// Any of `service` and `attr:KEY`, with commas, or `none` for one series of all. By default
    /// the service and all of the point's attributes.
    #[serde(default)]
    #[param(required = false)]
    group_by: Vec<String>,
    /// Such as `30s` or `1h`. By default a minute or more, for at most 300 steps.
    step: Option<String>,
    /// From 0.
    page: Option<u32>,
    #[param(minimum = 1, maximum = 200, default = 50)]
    per_page: Option<u32>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct MetricSeriesList {
    name: String,
    step_seconds: u64,
    series: Vec<MetricSeries>,
    has_more: bool,
}

#[derive(Serialize, ToSchema)]
struct MetricSeries {
    kind: String,
    unit: String,
    /// Present if the series are grouped by it.
    #[serde(skip_serializing_if = "Option::is_none")]
    service: Option<String>,
    /// Those that the series are grouped by, as text.
    #[schema(value_type = Object)]
    attributes: Map<String, Value>,
    /// Oldest first, without the steps in which nothing was reported.
    points: Vec<Figures>,
}

pub fn grouping(lists: &[String]) -> Result<Grouping, Problem> {
    let names = lists.iter().flat_map(|list| list.split(',')).map(str::trim);
    let names = Vec::from_iter(names.filter(|name| !name.is_empty()));
    if names.len() > MAX_ATTRIBUTE_TESTS {
        let why = format!("takes at most {MAX_ATTRIBUTE_TESTS}");
        return Err(Problem::invalid("groupBy", why));
    }
    let keys = names
        .iter()
        .filter(|it| !matches!(**it, "service" | "none"));
    let keys = keys.map(|name| name.strip_prefix("attr:").unwrap_or(name).to_owned());
    Ok(Grouping {
        by_service: names.is_empty() || names.contains(&"service"),
        keys: (!names.is_empty()).then(|| keys.collect()),
    })
}

async fn get_metric(
    app: &App,
    Path(name): Path<String>,
    Query(filter): Query<MetricParams>,
    Query(asked): Query<SeriesParams>,
) -> Result<Json<MetricSeriesList>, Problem> {
    let (name, grouping) = (unescape_id(&name).to_owned(), grouping(&asked.group_by)?);
    let by_service = grouping.by_service;
    let per_page = params::within("perPage", asked.per_page, DEFAULT_SERIES, MAX_SERIES)?;
    let question = Question {
        filter: filter.read(Some(name.clone()))?,
        grouping,
        step_seconds: read("step", &asked.step, params::step)?.map(|it| it.min(MAX_STEP_SECONDS)),
        paging: Paging {
            page: asked.page.unwrap_or(0),
            ..Paging::first(per_page)
        },
    };
    let answer = app.metric_reader.series(question).await?;
    let series = answer.groups.items.into_iter().map(|(group, points)| {
        let pairs = group.pairs.into_iter();
        MetricSeries {
            kind: group.kind_name,
            unit: group.unit_name,
            service: by_service.then_some(group.service_name),
            attributes: pairs.map(|(key, text)| (key, text.into())).collect(),
            points,
        }
    });
    Ok(Json(MetricSeriesList {
        name,
        step_seconds: answer.step_seconds,
        series: series.collect(),
        has_more: answer.groups.has_more,
    }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct PointParams {
    /// Only this metric.
    name: Option<String>,
    /// Exceeded only to keep the points of one series and time together.
    #[param(minimum = 1, maximum = 20000, default = 1000)]
    limit: Option<u32>,
    /// The `next-cursor` of the page before, which had the same filters.
    cursor: Option<String>,
}

async fn export_metrics(
    app: &App,
    Query(filter): Query<MetricParams>,
    Query(asked): Query<PointParams>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let filter = filter.read(given(asked.name))?;
    let limit = params::within("limit", asked.limit, DEFAULT_POINTS, MAX_POINTS)?;
    let after = read("cursor", &asked.cursor, str::parse)?;
    let (rows, next) = app.metric_reader.points(&filter, after, limit).await?;
    let (content_type, body) = blocking(move || {
        let protobuf = to_otlp(rows)?.encode_to_vec();
        Ok(match wants_protobuf(&headers) {
            true => (PROTOBUF, protobuf),
            false => (
                "application/json",
                wire::protobuf_to_json::<Metrics>(&protobuf),
            ),
        })
    })
    .await
    .map_err(Problem::internal)?;
    let next = AppendHeaders(next.map(|next| (NEXT_CURSOR_HEADER, next.to_string())));
    Ok(([(header::CONTENT_TYPE, content_type)], next, body).into_response())
}
