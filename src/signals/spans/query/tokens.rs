//! The tokens of a trace, each counted once. The view `model_usage` has the same rule.

use foldhash::{HashMap, HashSet};
use serde::Deserialize;

use crate::signals::spans::ids::SpanId;

/// All that the rule needs of a span. The fields are the columns' names.
#[derive(clickhouse::Row, Deserialize)]
pub struct Link {
    pub span_id: SpanId,
    pub parent_span_id: SpanId,
    pub has_usage: bool,
    pub input_tokens: u32,
    pub output_tokens: u32,
}

/// Input and output. A span with usage below it only repeats that usage, and is not counted.
/// Spans that have neither usage nor children may be left out of `spans`.
pub fn count(spans: &[Link]) -> (u64, u64) {
    let parents = HashMap::from_iter(spans.iter().map(|span| (span.span_id, span.parent_span_id)));
    let mut ancestors = HashSet::default();
    for span in spans.iter().filter(|span| span.has_usage) {
        let mut at = span.span_id;
        while let Some(parent) = parents.get(&at)
            && *parent != at
            && ancestors.insert(*parent)
        {
            at = *parent;
        }
    }
    let (mut input, mut output) = (0, 0);
    for span in spans
        .iter()
        .filter(|span| !ancestors.contains(&span.span_id))
    {
        input += u64::from(span.input_tokens);
        output += u64::from(span.output_tokens);
    }
    (input, output)
}
