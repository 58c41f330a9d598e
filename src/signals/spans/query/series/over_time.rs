//! `rate` and the functions `…_over_time`.

use serde::Deserialize;

use super::steps::{Exemplar, Gathered, Labels, Series, Steps};
use crate::clickhouse::{Sql, sql};
use crate::signals::spans::ids::TraceId;
use crate::signals::spans::query::error::{ReadError, Result};
use crate::signals::spans::query::plan::{measure_of, of_some_span, stored};
use crate::signals::spans::query::predicate::Predicate;
use crate::signals::spans::query::source::{self, FieldSource};
use crate::signals::spans::reader::SpanReader;
use crate::traceql::{Aggregate, Expr, Field, Function, Intrinsic, Query, Value};

#[derive(clickhouse::Row, Deserialize)]
struct Point {
    step: u32,
    labels: Vec<String>,
    bucket: f64,
    results: Vec<f64>,
    /// A trace, a start and a value.
    exemplar: (TraceId, i64, f64),
}

/// A function's name, the field that it reads, and its results from each span's `amount`.
fn parts(function: &Function, steps: Steps) -> (&'static str, Option<&Expr>, Sql) {
    match function {
        Function::Rate => (
            "rate",
            None,
            sql!("[count() / {it}]", it = steps.nanos as f64 / 1e9),
        ),
        Function::Histogram(of) => ("histogram_over_time", Some(of), sql!("[count()]")),
        Function::Quantiles(of, shares) => {
            let shares = Sql::join(", ", shares.iter().map(|share| sql!("{share}", share)));
            (
                "quantile_over_time",
                Some(of),
                sql!("quantilesExact({shares})(amount)", shares),
            )
        }
        Function::OverTime(Aggregate::Avg, of) => {
            ("avg_over_time", of.as_ref(), sql!("[avg(amount)]"))
        }
        Function::OverTime(Aggregate::Min, of) => {
            ("min_over_time", of.as_ref(), sql!("[min(amount)]"))
        }
        Function::OverTime(Aggregate::Max, of) => {
            ("max_over_time", of.as_ref(), sql!("[max(amount)]"))
        }
        Function::OverTime(Aggregate::Sum, of) => {
            ("sum_over_time", of.as_ref(), sql!("[sum(amount)]"))
        }
        Function::OverTime(Aggregate::Count, _) | Function::Compare(_) => {
            ("count_over_time", None, sql!("[count()]"))
        }
    }
}

impl SpanReader {
    pub(super) async fn over_time(
        &self,
        matching: &Predicate,
        (function, by): (&Function, &[Expr]),
        query: &Query,
        steps: Steps,
    ) -> Result<Vec<Series>> {
        let (name, of, results) = parts(function, steps);
        let source_of = |expr| self.field_source(expr, query, steps);
        let keys: Vec<FieldSource> = by.iter().map(source_of).collect::<Result<_>>()?;
        let is_histogram = matches!(function, Function::Histogram(_));
        let sql = sql!(
            "SELECT step, labels, {bucket} AS bucket, CAST({results}, 'Array(Float64)') AS results,
                argMax((trace_id, nanos, amount), amount) AS exemplar
             FROM ({amounts}) GROUP BY step, labels, bucket ORDER BY labels, bucket, step",
            bucket = match is_histogram {
                true => sql!("exp2(ceil(log2(greatest(raw_amount, 1)))) / unit"),
                false => sql!("toFloat64(0)"),
            },
            results,
            amounts = source::amounts(matching, &steps.sql(), of.map(source_of).transpose()?, keys),
        );
        let counts = of.is_none() || is_histogram;
        let mut all = Gathered::new(name, steps, if counts { 0.0 } else { f64::NAN });
        if of.is_none() && by.is_empty() {
            all.series(Labels::new())?;
        }
        for point in self.fetch::<Point>(sql).await? {
            let names = by.iter().map(|key| query.source(key).to_owned());
            let group =
                Labels::from_iter(names.zip(point.labels.iter().map(|it| source::decode(it))));
            let (trace_id, nanos, amount) = point.exemplar;
            for (number, result) in point.results.into_iter().enumerate() {
                let own = match function {
                    Function::Histogram(_) => Some(("__bucket".into(), Value::Float(point.bucket))),
                    Function::Quantiles(_, shares) => {
                        Some(("p".into(), Value::Float(shares[number])))
                    }
                    _ => None,
                };
                let series = all.series(group.iter().cloned().chain(own).collect())?;
                series.values[point.step as usize] = result;
                series.exemplars.push(Exemplar {
                    trace_id,
                    nanos: nanos.cast_unsigned(),
                    value: if of.is_none() { result } else { amount },
                });
            }
        }
        Ok(all.into_series())
    }

    fn field_source(&self, expr: &Expr, query: &Query, steps: Steps) -> Result<FieldSource> {
        let horizon = steps.range().horizon();
        let found = expr.field().and_then(|field| {
            if let Some((measure, of_trace)) = measure_of(field) {
                let calls = source::model_calls(horizon, &self.prices);
                return Some(FieldSource::usage(&calls, measure, of_trace));
            }
            if let Some((column, is_root)) = of_some_span(field) {
                return Some(FieldSource::first_span(
                    &horizon.predicate(),
                    column,
                    is_root,
                ));
            }
            match field {
                Field::Intrinsic(Intrinsic::TraceDuration) => {
                    Some(FieldSource::trace_duration(&horizon.predicate()))
                }
                _ => stored(field).map(FieldSource::Own),
            }
        });
        let why = "expected another field: metrics can filter by this one, but not measure or group by it";
        found.ok_or_else(|| ReadError::BadQuery(query.mistake(expr.place.start, why)))
    }
}
