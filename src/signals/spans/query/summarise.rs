//! Summarising traces from their narrow columns.
//!
//! Ordinary traces are fetched and summarised here, which takes one simple query for a whole page.
//! Large ones are aggregated by ClickHouse, in `large_summary`.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::Deserialize;

use super::error::{ReadError, Result};
use super::lookup::{MAX_WHOLE_SPANS, batches, first_try};
use super::matches::{MAX_SPANS_PER_SET, MatchedSpan, Matches, SpanSet, rank};
use super::predicate::Predicate;
use super::source::Places;
use super::summary::{Counts, Match, Summary};
use crate::clickhouse::Lane;
use crate::signals::spans::ids::{SpanId, TraceId};
use crate::signals::spans::reader::SpanReader;
use crate::signals::spans::restore::Columns;

/// A trace with more stored copies is aggregated by ClickHouse.
const MAX_FETCHED_TRACE: u64 = 50_000;
const NO_PARENT: SpanId = [0; 8];
const STATUS_ERROR: i8 = 2;

/// Traces, each with those of its copies that met a filter, newest first.
pub(super) type Candidates = HashMap<TraceId, Vec<Match>>;

/// A summary whose matches are the current copies among its candidate's, and the start of an early match that is a current copy, if any is.
pub(super) type Checked = (Summary, Option<u64>);

/// The fields are the columns' names.
#[derive(clickhouse::Row, Deserialize)]
struct Row {
    trace_id: TraceId,
    span_id: SpanId,
    parent_span_id: SpanId,
    start_time: i64,
    duration_ns: u64,
    service: String,
    name: String,
    status: i8,
    version: u64,
}

impl Columns for Row {}

impl SpanReader {
    pub async fn summary(&self, trace_id: TraceId) -> Result<Option<Summary>> {
        self.backlog.wait_for_traces([trace_id.0]).await?;
        let mut found = self.summaries(&[(trace_id, Vec::new())].into()).await?;
        Ok(found.pop().map(|(summary, _)| summary))
    }

    /// Of those of the traces that exist, in no order.
    pub(super) async fn summaries(&self, candidates: &Candidates) -> Result<Vec<Checked>> {
        let trace_ids = Vec::from_iter(candidates.keys().copied());
        let places = self.locate(&trace_ids, Lane::Search).await?;
        if places.trace_count() == 0 {
            return Ok(Vec::new());
        }
        let (mut summaries, mut usage) = tokio::try_join!(
            self.summarise_spans(&places, candidates),
            self.usage_of_traces(trace_ids, places.range_of_calls()),
        )?;
        for (summary, _) in &mut summaries {
            summary.usage = usage
                .remove(&summary.trace_id.to_string())
                .unwrap_or_default();
        }
        Ok(summaries)
    }

    /// Of those of the traces that still exist, in the same order.
    pub(super) async fn summaries_with(
        &self,
        found: Vec<(TraceId, Matches)>,
    ) -> Result<Vec<Summary>> {
        let candidates = found.iter().map(|(id, _)| (*id, Vec::new())).collect();
        let summaries = self.summaries(&candidates).await?.into_iter();
        let mut summaries: HashMap<_, _> = summaries.map(|(it, _)| (it.trace_id, it)).collect();
        let with = |(id, matches)| {
            let (summary, matches) = (summaries.remove(&id)?, Some(matches));
            Some(Summary { matches, ..summary })
        };
        Ok(found.into_iter().filter_map(with).collect())
    }

    async fn summarise_spans(
        &self,
        places: &Places,
        candidates: &Candidates,
    ) -> Result<Vec<Checked>> {
        if let Some(rows) = self
            .read_up_to(first_try(places), places, &Predicate::TRUE, Lane::Search)
            .await?
        {
            return Ok(summarise_all(rows, candidates));
        }
        let sizes = self.sizes(places, &Predicate::TRUE).await?;
        let fetched = sizes.partition_point(|size| size.copies <= MAX_FETCHED_TRACE);
        let (fetched, large) = sizes.split_at(fetched);
        let mut summaries = Vec::new();
        for batch in batches(fetched) {
            let places = places.only(&batch);
            let rows = self
                .read_up_to(MAX_WHOLE_SPANS, &places, &Predicate::TRUE, Lane::Search)
                .await?;
            summaries.extend(summarise_all(
                rows.ok_or(ReadError::TooManySpans)?,
                candidates,
            ));
        }
        for size in large {
            let Some(extent) = places.extent(size.trace_id) else {
                continue;
            };
            let matched = self
                .current_match(&extent, &candidates[&size.trace_id])
                .await?;
            summaries.extend(
                self.aggregate(&extent)
                    .await?
                    .map(|summary| (summary, matched)),
            );
        }
        Ok(summaries)
    }
}

fn summarise_all(mut rows: Vec<Row>, candidates: &Candidates) -> Vec<Checked> {
    rows.sort_unstable_by_key(|row| (row.trace_id, row.span_id, Reverse(row.version)));
    rows.dedup_by_key(|row| (row.trace_id, row.span_id));
    let traces = rows.chunk_by(|a, b| a.trace_id == b.trace_id);
    let check = |spans: &[Row]| {
        let mut summary = summarise(spans)?;
        let if_current =
            |copy: &Match| find(spans, copy.span_id).filter(|span| span.version == copy.version);
        let matched = Vec::from_iter(
            candidates
                .get(&summary.trace_id)?
                .iter()
                .filter_map(if_current),
        );
        let earliest = matched.last().map(|span| span.start_time.cast_unsigned());
        summary.matches = earliest.map(|_| as_matches(matched));
        Some((summary, earliest))
    };
    traces.filter_map(check).collect()
}

fn as_matches(mut spans: Vec<&Row>) -> Matches {
    spans.sort_by_key(|span| rank(span.duration_ns, span.span_id));
    spans.dedup_by_key(|span| span.span_id);
    let count = spans.len() as u64;
    let longest = spans
        .iter()
        .take(MAX_SPANS_PER_SET)
        .map(|span| MatchedSpan {
            span_id: span.span_id,
            service: span.service.clone(),
            name: span.name.clone(),
            start_nanos: span.start_time.cast_unsigned(),
            duration_nanos: span.duration_ns,
            fields: Vec::new(),
        });
    let (spans, attributes) = (longest.collect(), Vec::new());
    let sets = vec![SpanSet {
        spans,
        count,
        attributes,
    }];
    Matches { count, sets }
}

/// `spans` is sorted by id.
fn find(spans: &[Row], span_id: SpanId) -> Option<&Row> {
    let found = spans.binary_search_by_key(&span_id, |span| span.span_id);
    found.ok().map(|at| &spans[at])
}

fn summarise(spans: &[Row]) -> Option<Summary> {
    let has_parent = |span: &Row| span.parent_span_id != NO_PARENT;
    let parent_is_here = |span: &Row| find(spans, span.parent_span_id).is_some();
    let root = spans
        .iter()
        .min_by_key(|span| (has_parent(span), parent_is_here(span), span.start_time))?;
    let mut summary = Summary::new(root.trace_id, &root.service, &root.name, !has_parent(root));
    for span in spans {
        let (start, errors) = (
            span.start_time as u64,
            u64::from(span.status == STATUS_ERROR),
        );
        let end = start.saturating_add(span.duration_ns);
        summary.add(&span.service, (start, end), Counts { spans: 1, errors });
        summary.orphans += u64::from(has_parent(span) && !parent_is_here(span));
    }
    Some(summary)
}
