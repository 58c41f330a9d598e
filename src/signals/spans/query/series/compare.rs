//! `compare`: each attribute's commonest values, inside a selection and outside it.

use serde::Deserialize;

use super::steps::{Gathered, Labels, Series, Steps};
use crate::clickhouse::sql;
use crate::signals::spans::query::error::Result;
use crate::signals::spans::query::filter::{Filter, TimeRange};
use crate::signals::spans::query::predicate::Predicate;
use crate::signals::spans::query::source;
use crate::signals::spans::reader::SpanReader;
use crate::traceql::{Compare, Pipeline, Query, Sets, Stage, Value};

const DEFAULT_TOP: u64 = 10;
/// Of one attribute on one side in one step. With more, such as ids, counts are lower bounds.
const COUNTED_VALUES: u64 = 1000;

#[derive(clickhouse::Row, Deserialize)]
struct Counted {
    is_selected: bool,
    field: String,
    step: u32,
    spans: u64,
    has_too_many: bool,
    /// Each coded value, and its number of spans.
    commonest: Vec<(String, u64)>,
}

fn labels(meta: &str, text: &str, field: &str, value: Value) -> Labels {
    vec![
        (meta.into(), Value::Text(text.into())),
        (field.into(), value),
    ]
}

impl SpanReader {
    pub(super) async fn compared(
        &self,
        matching: &Predicate,
        how: &Compare,
        query: &Query,
        steps: Steps,
    ) -> Result<Vec<Series>> {
        let (from, to) = how.during.unzip();
        let selection = Pipeline(vec![Stage::Sets(Sets::Filter(how.selection.clone()))]);
        let selection = Filter::during(steps.range()).and_parsed(query.part(selection));
        let selected = self
            .span_predicate(&selection)
            .await?
            .and(TimeRange { from, to }.predicate());
        let top = how.top.unwrap_or(DEFAULT_TOP).min(COUNTED_VALUES);
        let sql = sql!(
            "SELECT is_selected, pair.1 AS field, step, count() AS spans, toBool(uniq(pair.2) > {counted}) AS has_too_many,
                arrayMap(it -> (it.1, toUInt64(it.2 - it.3)), approx_top_k({listed}, {reserved})(pair.2)) AS commonest
             FROM ({pairs}) GROUP BY is_selected, field, step ORDER BY is_selected, field, step",
            counted = COUNTED_VALUES,
            reserved = 2 * COUNTED_VALUES,
            // Over several steps, the top is known only once they are added up.
            listed = if steps.count == 1 { top } else { COUNTED_VALUES },
            pairs = source::field_pairs(matching, &selected, &steps.sql()),
        );
        let rows: Vec<Counted> = self.fetch(sql).await?;
        let mut all = Gathered::new("compare", steps, 0.0);
        for rows in rows.chunk_by(|a, b| (a.is_selected, &a.field) == (b.is_selected, &b.field)) {
            let (side, field) = (
                if rows[0].is_selected {
                    "selection"
                } else {
                    "baseline"
                },
                &rows[0].field,
            );
            for coded in commonest(rows, top as usize) {
                let series =
                    all.series(labels("__meta_type", side, field, source::decode(coded)))?;
                for row in rows {
                    let found = row.commonest.iter().find(|it| it.0 == coded);
                    series.values[row.step as usize] += found.map_or(0.0, |it| it.1 as f64);
                }
            }
            let total = all.series(labels(
                "__meta_type",
                &format!("{side}_total"),
                field,
                Value::Nil,
            ))?;
            rows.iter()
                .for_each(|row| total.values[row.step as usize] = row.spans as f64);
            if rows.iter().any(|row| row.has_too_many) {
                all.series(labels(
                    "__meta_error",
                    "__too_many_values__",
                    field,
                    Value::Nil,
                ))?;
            }
        }
        Ok(all.into_series())
    }
}

fn commonest(rows: &[Counted], top: usize) -> Vec<&str> {
    let mut totals = std::collections::BTreeMap::<&str, u64>::new();
    for (coded, spans) in rows.iter().flat_map(|row| &row.commonest) {
        *totals.entry(coded).or_default() += spans;
    }
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_key(|(_, spans)| std::cmp::Reverse(*spans));
    totals
        .into_iter()
        .take(top)
        .map(|(coded, _)| coded)
        .collect()
}
