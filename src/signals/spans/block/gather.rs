//! Collects a piece's [`Seen`] as it is encoded, at next to no cost for a plain span.

use super::rows::Row;
use super::seen::{Facts, Outline, Seen};
use crate::signals::spans::ids::TraceId;

#[derive(Default)]
pub struct Gatherer {
    /// With the numbers of their rows, which ascend.
    facts: Vec<(usize, Box<Facts>)>,
    service_bytes: usize,
}

impl Gatherer {
    pub fn keep(&mut self, row: usize, facts: Option<Box<Facts>>) {
        let Some(facts) = facts else { return };
        self.service_bytes += facts.service.len();
        self.facts.push((row, facts));
    }

    /// Without the text of the names. A call's row takes as much again.
    #[inline]
    pub fn bytes(&self) -> usize {
        2 * (self.facts.len() * size_of::<Facts>() + self.service_bytes)
    }

    /// The other arguments are the columns of the parents, the starts and the durations.
    pub fn into_seen(self, rows: &[Row], [parents, starts, durations]: [&[[u8; 8]]; 3]) -> Seen {
        let start = |at: usize| u64::from_le_bytes(starts[at]);
        let duration = |at: usize| u64::from_le_bytes(durations[at]);
        let id = |at: usize| TraceId(rows[at].trace_id.to_be_bytes());
        let span_id = |at: usize| rows[at].span_id.to_be_bytes();
        let mut seen = Seen::default();
        seen.span_ids.extend((0..rows.len()).map(span_id));
        let (mut runs, mut first) = (Vec::new(), 0);
        for of_trace in rows.chunk_by(|a, b| a.trace_id == b.trace_id) {
            let run = first..first + of_trace.len();
            let day = of_trace.iter().map(Row::received_day).max();
            let ends = run.clone().map(|at| start(at).saturating_add(duration(at)));
            let nanos = run.clone().map(start).min().zip(ends.max());
            seen.note(id(first), day.unwrap_or(0), nanos.unwrap_or_default());
            first = run.end;
            runs.push(run);
        }
        for (at, facts) in &self.facts {
            seen.note_facts(id(*at), span_id(*at), facts);
        }

        let mut facts = self.facts.into_iter().peekable();
        for run in runs {
            while facts.next_if(|(row, _)| *row < run.start).is_some() {}
            let trace_id = id(run.start);
            let outline = |at| Outline {
                span_id: span_id(at),
                parent_span_id: parents[at],
                start_nanos: start(at),
                duration_nanos: duration(at),
                version: rows[at].version,
                facts: facts.next_if(|(row, _)| *row == at).map(|(_, facts)| facts),
            };
            seen.keep(trace_id, run.map(outline));
        }
        seen
    }
}
