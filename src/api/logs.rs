//! Searching for log records.

use axum::Json;
use axum::http::{HeaderMap, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use clap::Args;
use prost::Message;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::App;
use super::filter::attribute_tests;
use super::log_view::LogList;
use super::params::{self, given, read};
use super::problem::{Problem, Query};
use super::routing::{Description, Route, get};
use super::traces::{NEXT_CURSOR_HEADER, PROTOBUF, render, wants_protobuf};
use crate::signals::logs::{LogFilter, LogPage, severity, to_logs_data};
use crate::support::clock;

pub const AS_OF_HEADER: &str = "as-of";
const DEFAULT_LIMIT: u32 = 100;
pub const MAX_LIMIT: u32 = 10_000;

pub fn routes() -> Vec<Route> {
    vec![
        get("/logs", "Search for log records, newest first", search_logs)
            .named("search_logs")
            .note("With `Accept: application/x-protobuf`, the answer is OTLP's `LogsData`.")
            .describe(describe_logs),
    ]
}

fn describe_logs(description: &mut Description) {
    let list = description.component_of::<LogList>();
    description.gives_json("200", list);
    description.gives("200", PROTOBUF, None);
    description.gives_header(NEXT_CURSOR_HEADER, "Absent on the last page");
    description.gives_header(
        AS_OF_HEADER,
        "The server's time when the search began, in Unix microseconds",
    );
}

// The fields' comments are both the API's description and the command line's help.
#[derive(Deserialize, Serialize, IntoParams, Args)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct LogParams {
    /// The trace that the record belongs to
    #[arg(long, value_name = "ID")]
    trace_id: Option<String>,
    /// The span that the record belongs to, as 16 hex digits
    #[arg(long, value_name = "ID")]
    span_id: Option<String>,
    /// The service that sent the record
    #[arg(long)]
    service: Option<String>,
    /// trace, debug, info, warn, error or fatal, or OTLP's number
    #[arg(long, value_name = "SEVERITY")]
    min_severity: Option<String>,
    /// The name of the event, or else its attribute event.name
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    /// KEY, KEY=VALUE, KEY!=VALUE, or KEY with >, >=, < or <= and a number, of the record or its resource. May be repeated
    #[arg(long, value_name = "TEST")]
    #[serde(default)]
    #[param(required = false)]
    attr: Vec<String>,
    /// Text within the body or any value of the record's attributes, ignoring case
    #[arg(value_name = "TEXT")]
    q: Option<String>,
    /// Records at or after this: RFC 3339, a date, Unix time, or an age such as 15m
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// Records before this
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct LogPaging {
    #[param(minimum = 1, maximum = 10000, default = 100)]
    limit: Option<u32>,
    /// The `nextCursor` of the page before, which had the same filters.
    cursor: Option<String>,
    /// Records that the server received at or after this, whatever their own time. Written like `from`.
    received_from: Option<String>,
}

impl LogParams {
    pub fn read(self, received_from: &Option<String>) -> Result<LogFilter, Problem> {
        let received_from = read("receivedFrom", received_from, params::time)?;
        Ok(LogFilter {
            range: params::range(&self.from, &self.to)?,
            trace_id: read("traceId", &self.trace_id, str::parse)?,
            span_id: read("spanId", &self.span_id, params::span_id)?,
            service: given(self.service),
            min_severity: read("minSeverity", &self.min_severity, min_severity)?,
            event: given(self.event),
            attributes: attribute_tests(self.attr)?,
            text: given(self.q),
            received_from_micros: received_from.map(|nanos| nanos.div_ceil(1000)),
        })
    }
}

fn min_severity(text: &str) -> Result<u8, &'static str> {
    let name = text.rsplit('_').next().unwrap_or(text);
    let number = text.trim().parse().ok().filter(|number| *number <= 24);
    let found = number.or_else(|| severity::named(name.as_bytes()));
    found.ok_or("must be trace, debug, info, warn, error or fatal, or a number up to 24")
}

async fn search_logs(
    app: &App,
    Query(filter): Query<LogParams>,
    Query(paging): Query<LogPaging>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let filter = filter.read(&paging.received_from)?;
    let limit = params::within("limit", paging.limit, DEFAULT_LIMIT, MAX_LIMIT)?;
    let before = read("cursor", &paging.cursor, str::parse)?;
    let as_of = [(AS_OF_HEADER, clock::now_micros().to_string())];
    let LogPage { logs, next } = app.logs.search(&filter, limit as usize, before).await?;
    render(move || {
        let next = next.map(|next| next.to_string());
        let next_header = AppendHeaders(next.clone().map(|next| (NEXT_CURSOR_HEADER, next)));
        let body = match wants_protobuf(&headers) {
            true => (
                [(header::CONTENT_TYPE, PROTOBUF)],
                to_logs_data(logs).encode_to_vec(),
            )
                .into_response(),
            false => Json(LogList::new(&logs, next)).into_response(),
        };
        (as_of, next_header, body).into_response()
    })
    .await
}
