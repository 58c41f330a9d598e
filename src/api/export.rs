//! A page of a search as whole traces, one line of OTLP/JSON each.

use axum::body::Body;
use axum::http::header;
use axum::response::{AppendHeaders, IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};

use super::App;
use super::filter::FilterParams;
use super::params::RangeParams;
use super::problem::{Problem, Query};
use super::routing::{Description, Route, get};
use super::search::{self, CursorParams};
use super::traces::{NEXT_CURSOR_HEADER, otlp_json};
use crate::signals::spans::SpanReader;
use crate::signals::spans::query::Part;
use crate::support::work::blocking;

/// How many spans are read before the response begins. The rest of larger traces is streamed.
const SPANS_IN_MEMORY: usize = 200_000;
const SPANS_PER_READ: usize = 50_000;
const LINE_START: &[u8] = br#"{"resourceSpans":["#;
const LINE_END: &[u8] = b"]}";

pub fn routes() -> Vec<Route> {
    vec![
        get(
            "/export",
            "Get a page of a search as whole traces, one line of OTLP/JSON each",
            export_traces,
        )
        .named("export_traces")
        .describe(describe_lines),
    ]
}

fn describe_lines(description: &mut Description) {
    description.gives("200", "application/jsonl", None);
    description.gives_header("next-cursor", "Absent on the last page");
}

async fn export_traces(
    app: &App,
    Query(filter): Query<FilterParams>,
    Query(range): Query<RangeParams>,
    Query(page): Query<CursorParams>,
) -> Result<Response, Problem> {
    let found = search::find(app, &filter.read(&range)?, page).await?;
    let traces = app
        .reader
        .traces(&found.trace_ids(), SPANS_IN_MEMORY)
        .await?;
    let reader = app.reader.clone();
    let lines = stream::iter(traces).flat_map(move |first| line(reader.clone(), first));
    let next = found
        .next
        .map(|cursor| (NEXT_CURSOR_HEADER, cursor.to_string()));
    let content_type = [(header::CONTENT_TYPE, "application/jsonl")];
    Ok((content_type, AppendHeaders(next), Body::from_stream(lines)).into_response())
}

/// Streams one trace's line, part by part. A failure aborts the response, so that a caller cannot
/// mistake a truncated line for a whole one.
fn line(reader: SpanReader, first: Part) -> impl Stream<Item = anyhow::Result<Vec<u8>>> {
    stream::try_unfold(Some((first, LINE_START)), move |state| {
        let reader = reader.clone();
        async move {
            let Some((part, lead)) = state else {
                return Ok(None);
            };
            let json = blocking(|| Ok(otlp_json(part.spans))).await?;
            let resources = json
                .strip_prefix(LINE_START)
                .and_then(|rest| rest.strip_suffix(LINE_END));
            let resources =
                resources.ok_or_else(|| anyhow::anyhow!("OTLP/JSON has an unknown form"))?;
            let next = match part.next {
                Some(from) => Some(
                    reader
                        .part(part.trace_id, Some(from), SPANS_PER_READ)
                        .await?,
                ),
                None => None,
            };
            let next = next.filter(|next| !next.spans.is_empty());
            let tail: &[u8] = if next.is_some() { b"" } else { b"]}\n" };
            let state = next.map(|next| (next, b",".as_slice()));
            Ok(Some(([lead, resources, tail].concat(), state)))
        }
    })
}
