//! A whole trace in one line of a list.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::cursor::Cursor;
use super::matches::Matches;
use super::usage::TokenTotals;
use crate::signals::spans::ids::{SpanId, TraceId};

pub struct Found {
    pub traces: Vec<Summary>,
    pub next: Option<Cursor>,
}

impl Found {
    pub fn trace_ids(&self) -> Vec<TraceId> {
        self.traces.iter().map(|trace| trace.trace_id).collect()
    }
}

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
    pub usage: TokenTotals,
    /// In a search that asks for them.
    pub matches: Option<Matches>,
}

#[derive(Default, Clone, Copy)]
pub struct Counts {
    pub spans: u64,
    pub errors: u64,
}

/// A copy of a span that met a search's filter. It counts only if it is the current copy.
#[derive(clickhouse::Row, Deserialize, Clone, Copy)]
pub(super) struct Match {
    pub trace_id: TraceId,
    pub span_id: SpanId,
    pub version: u64,
    pub start_time: i64,
}

impl Match {
    pub fn start_nanos(&self) -> u64 {
        self.start_time as u64
    }
}

impl Summary {
    /// With no span counted yet.
    pub(super) fn new(
        trace_id: TraceId,
        root_service: &str,
        root_name: &str,
        has_root: bool,
    ) -> Self {
        Self {
            trace_id,
            root_name: root_name.to_owned(),
            root_service: root_service.to_owned(),
            has_root,
            start_nanos: u64::MAX,
            end_nanos: 0,
            counts: Counts::default(),
            services: BTreeMap::new(),
            orphans: 0,
            usage: TokenTotals::default(),
            matches: None,
        }
    }

    /// Counts spans of one service that ran from `start` to `end`.
    pub(super) fn add(&mut self, service: &str, (start, end): (u64, u64), added: Counts) {
        self.start_nanos = self.start_nanos.min(start);
        self.end_nanos = self.end_nanos.max(end);
        let of_service = self.services.entry(service.to_owned()).or_default();
        for counts in [&mut self.counts, of_service] {
            counts.spans += added.spans;
            counts.errors += added.errors;
        }
    }
}
