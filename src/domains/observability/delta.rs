//! Delta polling: asking for the spans that were saved since an earlier answer.

use std::fmt;

use crate::ingest::Arrivals;
use crate::signals::spans::query::{Column, Listed, Operator, Predicate};
use crate::signals::spans::{SpanId, TraceId};
use crate::state::{Error, Result};

/// A place in the order of receipt.
#[derive(Clone, Copy)]
pub struct Watermark {
    micros: u64,
    /// The last span that was seen of that save. `None` means all.
    span: Option<(TraceId, SpanId)>,
}

impl Watermark {
    /// No save can still appear at or before it, although saves finish in any order.
    pub async fn head(saves: &Arrivals) -> Self {
        let (micros, span) = (saves.settled().await, None);
        Self { micros, span }
    }

    pub fn parse(text: &str) -> Result<Self> {
        let read = || {
            let (micros, span) = match text.split('.').collect::<Vec<_>>()[..] {
                [micros] => (micros, None),
                [micros, trace, span] => {
                    let ids = (trace.parse().ok()?, hex::decode_to_array(span).ok()?);
                    (micros, Some(ids))
                }
                _ => return None,
            };
            let micros = micros.parse().ok()?;
            Some(Self { micros, span })
        };
        read().ok_or_else(|| Error::invalid("after", "must be the cursor of an earlier answer"))
    }

    /// The spans after this, up to and including `head`.
    pub fn until(self, head: Self) -> Predicate {
        let mut later = Column::ReceivedMicros.compare(Operator::Greater, self.micros);
        if let Some((trace_id, span_id)) = self.span {
            let later_span = Column::SpanId.compare(Operator::Greater, span_id);
            later = Predicate::any([
                later,
                Column::TraceId.compare(Operator::Greater, trace_id),
                Column::TraceId.equals(trace_id).and(later_span),
            ]);
        }
        Predicate::all([
            Column::ReceivedMicros.at_least(self.micros),
            Column::ReceivedMicros.at_most(head.micros),
            later,
        ])
    }

    /// At the last span of an answer that was cut short, if there is one.
    pub fn or_at(self, last: Option<&Listed>) -> Self {
        last.map_or(self, |last| Self {
            micros: last.received_micros,
            span: Some((last.trace_id, last.span_id)),
        })
    }
}

impl fmt::Display for Watermark {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.micros)?;
        match self.span {
            Some((trace_id, span_id)) => write!(out, ".{trace_id}.{}", hex::encode(span_id)),
            None => Ok(()),
        }
    }
}
