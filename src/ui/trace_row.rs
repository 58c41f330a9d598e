//! A trace in one line, of a search or beside a turn.

use super::address::Address;
use super::format::{self, Moment, Service};
use crate::signals::spans::query::Summary;

const SERVICES_PER_ROW: usize = 4;

pub struct TraceRow {
    pub link: Address,
    pub name: String,
    pub id: String,
    pub has_root: bool,
    pub start: Moment,
    pub duration: String,
    /// Its duration as a share of the longest in the list.
    pub share: String,
    pub spans: String,
    pub errors: Option<String>,
    pub tokens: String,
    pub cost: String,
    pub services: Vec<Service>,
    pub other_services: usize,
}

impl TraceRow {
    pub fn new(trace: &Summary, longest: u64) -> Self {
        let others = trace.services.keys();
        let others = others.filter(|service| **service != trace.root_service);
        let services = std::iter::once(&trace.root_service).chain(others);
        let (nanos, errors) = (trace.end_nanos - trace.start_nanos, trace.counts.errors);
        Self {
            link: Address::trace(&trace.trace_id.to_string()),
            name: format::title(&trace.root_name),
            id: trace.trace_id.to_string(),
            has_root: trace.has_root,
            start: Moment::from_nanos(trace.start_nanos),
            duration: format::duration(nanos),
            share: format::share(nanos, longest),
            spans: format::count(trace.counts.spans),
            errors: (errors > 0).then(|| format::counted(errors, "error")),
            tokens: format::tokens(trace.usage.input, trace.usage.output),
            cost: format::cost(&trace.usage),
            services: Vec::from_iter(
                services
                    .take(SERVICES_PER_ROW)
                    .map(|name| Service::new(name)),
            ),
            other_services: trace.services.len().saturating_sub(SERVICES_PER_ROW),
        }
    }
}

pub fn longest(traces: &[Summary]) -> u64 {
    let durations = traces
        .iter()
        .map(|trace| trace.end_nanos - trace.start_nanos);
    durations.max().unwrap_or(0)
}
