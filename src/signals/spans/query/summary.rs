//! A whole trace in one line of a list, from its small columns alone.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;

use super::super::{Error, SpanReader, TraceId};

type SpanId = [u8; 8];
const NO_PARENT: SpanId = [0; 8];
const STATUS_ERROR: i8 = 2;

pub struct Summary {
    pub trace_id: TraceId,
    /// Of the root, or until that arrives, of the earliest span whose parent is missing.
    pub root_name: String,
    pub root_service: String,
    pub has_root: bool,
    pub start_nanos: u64,
    pub end_nanos: u64,
    pub counts: Counts,
    pub services: BTreeMap<String, Counts>,
    /// Spans whose parent is not in the trace.
    pub orphans: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// The version of each span's current copy.
    pub(super) versions: HashSet<(SpanId, u64)>,
}

#[derive(Default, Clone, Copy)]
pub struct Counts {
    pub spans: u64,
    pub errors: u64,
}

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
    has_usage: bool,
    input_tokens: u32,
    output_tokens: u32,
    version: u64,
}

impl SpanReader {
    /// Of those of the traces that exist, in no order.
    pub(super) async fn summaries(&self, trace_ids: &[TraceId]) -> Result<Vec<Summary>, Error> {
        let mut rows: Vec<Row> = self.rows_of(trace_ids).await?;
        rows.sort_unstable_by_key(|row| (row.trace_id, row.span_id, Reverse(row.version)));
        rows.dedup_by_key(|row| (row.trace_id, row.span_id));
        let traces = rows.chunk_by(|a, b| a.trace_id == b.trace_id);
        Ok(traces.filter_map(summarise).collect())
    }
}

fn summarise(spans: &[Row]) -> Option<Summary> {
    let parents = HashMap::from_iter(spans.iter().map(|span| (span.span_id, span.parent_span_id)));
    let has_parent = |span: &Row| span.parent_span_id != NO_PARENT;
    let parent_is_here = |span: &Row| parents.contains_key(&span.parent_span_id);
    let root = spans
        .iter()
        .min_by_key(|span| (has_parent(span), parent_is_here(span), span.start_time))?;
    let repeating = ancestors_of_usage(spans, &parents);
    let mut summary = Summary {
        trace_id: root.trace_id,
        root_name: root.name.clone(),
        root_service: root.service.clone(),
        has_root: !has_parent(root),
        start_nanos: u64::MAX,
        end_nanos: 0,
        counts: Counts::default(),
        services: BTreeMap::new(),
        orphans: 0,
        input_tokens: 0,
        output_tokens: 0,
        versions: spans
            .iter()
            .map(|span| (span.span_id, span.version))
            .collect(),
    };
    for span in spans {
        let start = span.start_time as u64;
        summary.start_nanos = summary.start_nanos.min(start);
        summary.end_nanos = summary
            .end_nanos
            .max(start.saturating_add(span.duration_ns));
        for counts in [
            &mut summary.counts,
            summary.services.entry(span.service.clone()).or_default(),
        ] {
            counts.spans += 1;
            counts.errors += u64::from(span.status == STATUS_ERROR);
        }
        summary.orphans += u64::from(has_parent(span) && !parent_is_here(span));
        if !repeating.contains(&span.span_id) {
            summary.input_tokens += u64::from(span.input_tokens);
            summary.output_tokens += u64::from(span.output_tokens);
        }
    }
    Some(summary)
}

/// Their usage, if any, repeats that below them. The view `model_usage` has the same rule.
fn ancestors_of_usage(spans: &[Row], parents: &HashMap<SpanId, SpanId>) -> HashSet<SpanId> {
    let mut ancestors = HashSet::new();
    for span in spans.iter().filter(|span| span.has_usage) {
        let mut at = span.span_id;
        while let Some(parent) = parents.get(&at)
            && *parent != at
            && ancestors.insert(*parent)
        {
            at = *parent;
        }
    }
    ancestors
}
