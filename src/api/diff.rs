//! How two traces differ.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::App;
use super::params::PageParams;
use super::problem::{Path, Problem, Query};
use super::routing::{Route, get};
use super::span_view::name_or_number;
use super::traces::{not_found, parse_id};
use crate::signals::attributes::plain;
use crate::signals::spans::diff::{AttributeChange, Change, Size, Spans, diff};
use crate::signals::spans::query::Paging;
use crate::signals::spans::{StoredSpan, TraceId};
use crate::support::clock::millis;
use crate::support::work::blocking;
use crate::wire::schema::STATUS_CODES;

const MAX_SPANS: usize = 50_000;
const MAX_ATTRIBUTES: usize = 50;
const MAX_VALUE_CHARS: usize = 200;
/// How much of two long values is shown before their first difference.
const CONTEXT_CHARS: usize = 40;

pub fn routes() -> Vec<Route> {
    vec![
        get(
            "/traces/{traceId}/diff/{otherId}",
            "List how a second trace differs from a first",
            diff_traces,
        )
        .named("diff_traces")
        .describe(|it| it.explain_parameter("traceId", "The trace called `before`"))
        .describe(|it| it.explain_parameter("otherId", "The trace called `after`")),
    ]
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TraceDiff {
    pub before: DiffedTrace,
    pub after: DiffedTrace,
    /// In the order of the tree.
    pub changes: Vec<SpanChange>,
    pub has_more: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiffedTrace {
    pub trace_id: String,
    pub duration_ms: f64,
    pub span_count: u64,
    pub error_count: u64,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SpanChange {
    /// `added`, `removed` or `changed`.
    pub change: String,
    pub parent_name: Option<String>,
    pub before: Option<DiffedSpans>,
    pub after: Option<DiffedSpans>,
    /// The first 50 that differ. A resource's are listed once for each service.
    pub attributes: Vec<DiffedAttribute>,
    pub attribute_count: usize,
}

/// One span, or the siblings of one name that were added or removed.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiffedSpans {
    pub service: String,
    pub name: String,
    /// Of the first, as are the status and its message.
    pub span_id: String,
    pub status: String,
    pub status_message: String,
    /// How many siblings these are.
    pub count: usize,
    /// Their sum.
    pub duration_ms: f64,
    /// With their descendants, as is `errorCount`.
    pub span_count: u64,
    pub error_count: u64,
}

/// Null stands for absent. A long value is text that is cut around the first difference.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct DiffedAttribute {
    pub key: String,
    pub scope: String,
    pub before: Value,
    pub after: Value,
}

impl DiffedTrace {
    fn new(trace_id: TraceId, spans: &[StoredSpan]) -> Self {
        let starts = spans.iter().map(|it| it.span.start_time_unix_nano);
        let ends = spans.iter().map(|it| it.span.end_time_unix_nano);
        let (start, end) = (starts.min().unwrap_or(0), ends.max().unwrap_or(0));
        Self {
            trace_id: trace_id.to_string(),
            duration_ms: millis(end.saturating_sub(start)),
            span_count: spans.len() as u64,
            error_count: spans.iter().map(|span| Size::of(span).errors).sum(),
        }
    }
}

impl From<Spans<'_>> for DiffedSpans {
    fn from(spans: Spans) -> Self {
        let (code, message) = spans.first.status();
        Self {
            service: spans.first.service.clone(),
            name: spans.first.span.name.clone(),
            span_id: hex::encode(&spans.first.span.span_id),
            status: name_or_number(STATUS_CODES, code),
            status_message: message.to_owned(),
            count: spans.count,
            duration_ms: millis(spans.duration_nanos),
            span_count: spans.size.spans,
            error_count: spans.size.errors,
        }
    }
}

impl From<Change<'_>> for SpanChange {
    fn from(change: Change) -> Self {
        let kind = match (&change.before, &change.after) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        };
        let attributes = change.attributes.iter().take(MAX_ATTRIBUTES);
        Self {
            change: kind.into(),
            parent_name: change.parent.map(|parent| parent.span.name.clone()),
            before: change.before.map(Into::into),
            after: change.after.map(Into::into),
            attributes: attributes.map(Into::into).collect(),
            attribute_count: change.attributes.len(),
        }
    }
}

impl From<&AttributeChange<'_>> for DiffedAttribute {
    fn from(change: &AttributeChange) -> Self {
        let values = [change.before, change.after];
        let [before, after] = values.map(|value| value.map(plain::of_any).unwrap_or_default());
        let [was, is] = [&before, &after].map(|value| match value {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        });
        let common = was.chars().zip(is.chars()).take_while(|(a, b)| a == b);
        let from = common.count().saturating_sub(CONTEXT_CHARS);
        Self {
            key: change.key.to_owned(),
            scope: change.scope.name().into(),
            before: excerpt(&was, from).map_or(before, Value::String),
            after: excerpt(&is, from).map_or(after, Value::String),
        }
    }
}

/// `None` if the text is short enough to show whole.
fn excerpt(text: &str, from: usize) -> Option<String> {
    text.chars().nth(MAX_VALUE_CHARS)?;
    let mut rest = text.chars().skip(from);
    let shown = String::from_iter(rest.by_ref().take(MAX_VALUE_CHARS));
    let mark = |is_cut: bool| if is_cut { "…" } else { "" };
    Some([mark(from > 0), &shown, mark(rest.next().is_some())].concat())
}

async fn spans_of(app: &App, trace_id: TraceId) -> Result<Vec<StoredSpan>, Problem> {
    let Some(spans) = app.reader.trace(trace_id, MAX_SPANS).await? else {
        let why = format!(
            "trace {trace_id} has over {MAX_SPANS} spans, or is too large for max_result_size"
        );
        let problem = Problem::new(StatusCode::UNPROCESSABLE_ENTITY, why);
        return Err(problem.with_code("trace-too-large"));
    };
    match spans.is_empty() {
        true => Err(not_found(trace_id)),
        false => Ok(spans),
    }
}

async fn diff_traces(
    app: &App,
    Path(first): Path<String>,
    Path(second): Path<String>,
    Query(page): Query<PageParams>,
) -> Result<Json<TraceDiff>, Problem> {
    let (first, second) = (parse_id(&first)?, second.parse());
    let second = second.map_err(|why| Problem::invalid("otherId", why))?;
    between(app, first, second, page.read()?).await.map(Json)
}

pub async fn between(
    app: &App,
    first: TraceId,
    second: TraceId,
    Paging { page, per_page, .. }: Paging,
) -> Result<TraceDiff, Problem> {
    let (before, after) = tokio::try_join!(spans_of(app, first), spans_of(app, second))?;
    let answer = blocking(move || {
        let changes = diff(&before, &after).into_iter();
        let mut rest = changes.skip(page as usize * per_page as usize);
        let shown = rest.by_ref().take(per_page as usize);
        Ok(TraceDiff {
            before: DiffedTrace::new(first, &before),
            after: DiffedTrace::new(second, &after),
            changes: shown.map(Into::into).collect(),
            has_more: rest.next().is_some(),
        })
    });
    answer.await.map_err(Problem::internal)
}
