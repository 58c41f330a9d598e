//! Collects a piece's [`Seen`] as it is encoded, at next to no cost for a plain span.

use super::rows::Row;
use super::seen::{Facts, Outline, Role, Seen};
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
        let (mut runs, mut first) = (Vec::new(), 0);
        for run in rows.chunk_by(|a, b| a.trace_id == b.trace_id) {
            runs.push(first..first + run.len());
            first += run.len();
        }

        let (mut seen, mut facts) = (Seen::default(), self.facts.iter().peekable());
        for run in &runs {
            let (mut role, mut day, mut nanos) = (Role::Plain, 0, (u64::MAX, 0));
            for at in run.clone() {
                let own = facts.next_if(|(row, _)| *row == at);
                role = role.max(Role::of(own.map(|(_, facts)| &**facts)));
                day = day.max(rows[at].received_day());
                nanos = (
                    nanos.0.min(start(at)),
                    nanos.1.max(start(at).saturating_add(duration(at))),
                );
            }
            seen.note(id(run.start), role, day, nanos);
        }

        let mut facts = self.facts.into_iter().peekable();
        for run in runs {
            let Some(spans) = seen.spans_of(id(run.start)) else {
                while facts.next_if(|(row, _)| *row < run.end).is_some() {}
                continue;
            };
            spans.extend(run.map(|at| Outline {
                span_id: rows[at].span_id.to_be_bytes(),
                parent_span_id: parents[at],
                start_nanos: start(at),
                duration_nanos: duration(at),
                version: rows[at].version,
                facts: facts.next_if(|(row, _)| *row == at).map(|(_, facts)| facts),
            }));
        }
        seen
    }
}
