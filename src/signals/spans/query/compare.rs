//! The attribute values that set some spans apart from the rest.
//!
//! A value is ranked by how much more common it is in the selection, as a difference of shares. The
//! rank uses the lower end of that difference's confidence interval, so a few cases do not pass for
//! a pattern. The evidence is counted in traces, because the spans of one trace share its ids.

use clickhouse::Row;
use serde::Deserialize;

use super::error::Result;
use super::filter::Filter;
use super::predicate::{Column, Predicate};
use super::source;
use crate::clickhouse::{Sql, sql};
use crate::signals::spans::reader::SpanReader;

/// A larger side is sampled down to about this, which bounds the memory that ids take.
const SAMPLE_SPANS: u64 = 20_000;
const MIN_TRACES: u64 = 3;
const MIN_SCORE: f64 = 0.01;
/// In standard deviations. It is high because thousands of values are tried.
const CONFIDENCE: f64 = 3.0;
/// Of the values that are most common in the selection.
const MAX_CANDIDATES: u32 = 10_000;

pub struct Selection {
    pub filter: Filter,
    /// Also only this share of the slowest, from 0 to a half.
    pub slowest: Option<f64>,
}

#[derive(Default)]
pub struct Comparison {
    pub selection: Side,
    pub baseline: Side,
    /// Where `slowest` put the line.
    pub min_duration_nanos: Option<u64>,
    /// The most telling first.
    pub differences: Vec<Difference>,
}

#[derive(Default, Clone, Copy)]
pub struct Side {
    pub spans: u64,
    /// Those that the differences count.
    pub sampled: u64,
}

pub struct Difference {
    pub counts: TraitCounts,
    /// From 0 to 1.
    pub score: f64,
}

#[derive(Row, Deserialize)]
pub struct TraitCounts {
    pub scope: String,
    pub key: String,
    pub text: String,
    pub selected: u64,
    pub others: u64,
    selected_traces: u64,
}

impl SpanReader {
    /// Compares the spans of `among` that are in the selection with those that are not.
    pub async fn compare(&self, among: &Filter, selection: &Selection) -> Result<Comparison> {
        let spans = source::current(&self.span_predicate(among).await?);
        let mut selected = self.span_predicate(&selection.filter).await?;
        let mut found = Comparison::default();
        if let Some(share) = selection.slowest {
            let least = self.least_slow(&spans, share).await?;
            selected = selected.and(Column::DurationNanos.at_least(least));
            found.min_duration_nanos = Some(least);
        }
        let sizes = sql!(
            "SELECT countIf(is_selected), countIf(NOT is_selected)
             FROM (SELECT {is_selected} AS is_selected FROM {spans})",
            is_selected = is_true(&selected),
            spans,
        );
        let sizes = self.fetch(sizes).await?.pop().unwrap_or_default();
        (found.selection.spans, found.baseline.spans) = sizes;
        if sizes.0 == 0 || sizes.1 == 0 {
            return Ok(found);
        }
        let counts: Vec<TraitCounts> = self.fetch(count_traits(&spans, &selected, sizes)).await?;
        let mut counts = counts.into_iter();
        let Some(all) = counts.next() else {
            return Ok(found);
        };
        (found.selection.sampled, found.baseline.sampled) = (all.selected, all.others);
        let scored = counts.map(|counts| Difference {
            score: score(&counts, &all),
            counts,
        });
        found.differences = scored.filter(|it| it.score >= MIN_SCORE).collect();
        found
            .differences
            .sort_by(|a, b| b.score.total_cmp(&a.score));
        Ok(found)
    }

    /// The shortest duration among the slowest. It is above the median, even if most spans tie.
    async fn least_slow(&self, spans: &Sql, share: f64) -> Result<u64> {
        let query = sql!(
            "WITH quantilesExact(0.5, {level})(duration_ns) AS found
             SELECT toUInt64(greatest(found[1] + 1, found[2])) FROM {spans}",
            level = 1.0 - share,
            spans,
        );
        Ok(self.fetch(query).await?.pop().unwrap_or_default())
    }
}

fn is_true(predicate: &Predicate) -> Sql {
    let condition = source::truth(predicate);
    sql!("toBool(ifNull({condition}, 0))", condition)
}

/// The first row has the empty trait, which every span is given, and so the sizes of the samples.
fn count_traits(spans: &Sql, selected: &Predicate, sizes: (u64, u64)) -> Sql {
    sql!(
        "SELECT found.1 AS scope, found.2 AS key, found.3 AS text,
            countIf(is_selected) AS selected, countIf(NOT is_selected) AS others,
            uniqIf(trace_hash, is_selected) AS selected_traces
         FROM (SELECT is_selected, trace_hash, arrayJoin(arrayPushBack({traits}, ('', '', ''))) AS found
            FROM (SELECT {is_selected} AS is_selected, cityHash64(trace_id) AS trace_hash, {columns}
                FROM {spans} AND cityHash64(trace_id, span_id) % if(is_selected, {stride}, {other_stride}) = 0))
         GROUP BY scope, key, text HAVING selected_traces >= {min_traces} OR scope = ''
         ORDER BY scope != '', selected DESC, scope, key, text LIMIT {most}",
        traits = source::traits(),
        is_selected = is_true(selected),
        columns = Sql::trusted(source::TRAIT_COLUMNS),
        spans,
        stride = sizes.0.div_ceil(SAMPLE_SPANS),
        other_stride = sizes.1.div_ceil(SAMPLE_SPANS),
        min_traces = MIN_TRACES,
        most = MAX_CANDIDATES,
    )
}

/// The lower end of Newcombe's interval for the difference of two shares.
fn score(value: &TraitCounts, all: &TraitCounts) -> f64 {
    let share = |part: u64, whole: u64| part as f64 / whole.max(1) as f64;
    // The smaller, so that one trace of many spans does not make its values common.
    let inside =
        share(value.selected, all.selected).min(share(value.selected_traces, all.selected_traces));
    let outside = share(value.others, all.others);
    // As many independent trials as would give the value once in each trace that has it.
    let trials = (value.selected_traces as f64 / inside).min(all.selected_traces as f64);
    let below = inside - wilson(inside, trials, -CONFIDENCE);
    let above = wilson(outside, all.others.max(1) as f64, CONFIDENCE) - outside;
    inside - outside - below.hypot(above)
}

/// One end of Wilson's interval for a share: the lower if `z` is negative.
fn wilson(share: f64, trials: f64, z: f64) -> f64 {
    let spread = (share * (1.0 - share) / trials + z * z / (4.0 * trials * trials)).sqrt();
    (share + z * z / (2.0 * trials) + z * spread) / (1.0 + z * z / trials)
}
