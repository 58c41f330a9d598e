//! The spans that some processes have made and not yet exported, handed out in full requests.

use super::harness::otlp::Span;

pub struct Outbox {
    unsent: Vec<Vec<Span>>,
    spans_per_request: usize,
    requests_left: usize,
}

impl Outbox {
    /// It is done once it has handed out at least `spans`.
    pub fn new(processes: usize, spans: u64, spans_per_request: usize) -> Self {
        Self {
            unsent: vec![Vec::new(); processes],
            spans_per_request,
            requests_left: (spans as usize).div_ceil(spans_per_request),
        }
    }

    pub fn push(&mut self, process: usize, span: Span) {
        self.unsent[process].push(span);
    }

    pub fn is_done(&self) -> bool {
        self.requests_left == 0
    }

    /// The first process that has a request's worth of spans, and those spans.
    pub fn take(&mut self) -> Option<(usize, Vec<Span>)> {
        let count = self.spans_per_request;
        let process = self.unsent.iter().position(|it| it.len() >= count)?;
        self.requests_left -= 1;
        Some((process, self.unsent[process].drain(..count).collect()))
    }
}
