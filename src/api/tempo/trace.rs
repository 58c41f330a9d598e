//! A trace by its id.

use axum::Json;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use opentelemetry_proto::tonic::trace::v1::TracesData;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode as SpanStatus;
use prost::Message;
use serde_json::{Value, json};

use crate::api::App;
use crate::api::problem::{Path, Problem};
use crate::api::routing::{Route, get};
use crate::api::traces::{not_found, otlp_json, parse_id, render};
use crate::signals::spans::query::Part;
use crate::signals::spans::{StoredSpan, to_traces_data};

const PROTOBUF: &str = "application/protobuf";
/// More than a browser can draw.
const MAX_SPANS: usize = 200_000;
const PARTIAL: i32 = 1;

pub fn routes() -> Vec<Route> {
    vec![
        get("/traces/{traceId}", "Get a trace, as Tempo does", get_whole).named("tempo_get_trace"),
        get(
            "/v2/traces/{traceId}",
            "Get a trace, or the start of a large one",
            get_wrapped,
        )
        .named("tempo_get_trace_v2"),
    ]
}

/// Tempo's `Trace` has the same one field as OTLP's `TracesData`.
#[derive(Message)]
struct TraceByIdResponse {
    #[prost(message, optional, tag = "1")]
    trace: Option<TracesData>,
    #[prost(int32, tag = "3")]
    status: i32,
    #[prost(string, tag = "4")]
    message: String,
}

async fn find(app: &App, id: &str) -> Result<Part, Problem> {
    // Tempo's own answers leave out an id's leading zeros.
    let trace_id = parse_id(&format!("{id:0>32}"))?;
    let mut found = app.reader.traces(&[trace_id], MAX_SPANS).await?;
    found.pop().ok_or_else(|| not_found(trace_id))
}

fn wants_protobuf(headers: &HeaderMap) -> bool {
    let accept = headers.get(header::ACCEPT).and_then(|it| it.to_str().ok());
    accept.is_some_and(|accept| accept.contains(PROTOBUF))
}

fn protobuf(message: impl Message) -> Response {
    ([(header::CONTENT_TYPE, PROTOBUF)], message.encode_to_vec()).into_response()
}

async fn get_whole(
    app: &App,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let Part { spans, next, .. } = find(app, &id).await?;
    if next.is_some() {
        let why = "this trace is too large for one answer: api/v2/traces gives its start";
        return Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, why));
    }
    render(move || match wants_protobuf(&headers) {
        true => protobuf(to_traces_data(spans)),
        false => as_json(spans, |all| json!({"batches": all})),
    })
    .await
}

async fn get_wrapped(
    app: &App,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let Part { spans, next, .. } = find(app, &id).await?;
    let warning = next.map(|_| {
        format!(
            "This trace is too large, and only its first {} spans are shown",
            spans.len()
        )
    });
    render(move || match (wants_protobuf(&headers), warning) {
        (true, warning) => protobuf(TraceByIdResponse {
            trace: Some(to_traces_data(spans)),
            status: if warning.is_some() { PARTIAL } else { 0 },
            message: warning.unwrap_or_default(),
        }),
        (false, None) => as_json(spans, |all| json!({"trace": {"resourceSpans": all}})),
        (false, Some(warning)) => as_json(
            spans,
            |all| json!({"trace": {"resourceSpans": all}, "status": "PARTIAL", "message": warning}),
        ),
    })
    .await
}

fn as_json(spans: Vec<StoredSpan>, wrap: impl FnOnce(Value) -> Value) -> Response {
    let mut otlp: Value = match serde_json::from_slice(&otlp_json(spans)) {
        Ok(otlp) => otlp,
        Err(error) => return Problem::internal(error).into_response(),
    };
    let scopes = items(&mut otlp, "resourceSpans").flat_map(|it| items(it, "scopeSpans"));
    scopes
        .flat_map(|it| items(it, "spans"))
        .for_each(to_plain_mapping);
    Json(wrap(otlp["resourceSpans"].take())).into_response()
}

fn items<'a>(object: &'a mut Value, name: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    object
        .get_mut(name)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

/// OTLP/JSON has ids in hex and enums as numbers. Protobuf's own mapping has base64 and names.
fn to_plain_mapping(span: &mut Value) {
    ids_to_base64(span);
    items(span, "links").for_each(ids_to_base64);
    name(span, "/kind", |number| {
        Some(SpanKind::try_from(number).ok()?.as_str_name())
    });
    name(span, "/status/code", |number| {
        Some(SpanStatus::try_from(number).ok()?.as_str_name())
    });
}

fn ids_to_base64(object: &mut Value) {
    for name in ["traceId", "spanId", "parentSpanId"] {
        if let Some(Value::String(id)) = object.get_mut(name) {
            *id = BASE64_STANDARD.encode(hex::decode(&id).unwrap_or_default());
        }
    }
}

fn name(span: &mut Value, pointer: &str, name_of: fn(i32) -> Option<&'static str>) {
    if let Some(value) = span.pointer_mut(pointer)
        && let Some(name) = value
            .as_i64()
            .and_then(|number| name_of(number.try_into().ok()?))
    {
        *value = name.into();
    }
}
