//! Arithmetic on series, and the points that `topk`, `bottomk` and thresholds keep.

use std::collections::HashMap;

use super::steps::Series;
use crate::traceql::{Arithmetic, Keep, Value};

/// Series with the same labels are paired. One without labels is paired with every series of the other side.
pub fn compute(left: Vec<Series>, how: Arithmetic, right: Vec<Series>) -> Vec<Series> {
    let paired = |a: &Series, b: &Series| {
        let apply = |(a, b): (&f64, &f64)| how.apply(&Value::Float(*a), &Value::Float(*b)).number();
        Series {
            function: if a.function.is_empty() {
                b.function
            } else {
                a.function
            },
            labels: if a.labels.is_empty() {
                &b.labels
            } else {
                &a.labels
            }
            .clone(),
            values: Vec::from_iter(
                a.values
                    .iter()
                    .zip(&b.values)
                    .map(|it| apply(it).unwrap_or(f64::NAN)),
            ),
            exemplars: Vec::new(),
        }
    };
    match (&left[..], &right[..]) {
        ([only], _) if only.labels.is_empty() => right.iter().map(|b| paired(only, b)).collect(),
        (_, [only]) if only.labels.is_empty() => left.iter().map(|a| paired(a, only)).collect(),
        _ => {
            let by_labels: HashMap<_, _> = right.iter().map(|b| (key(b), b)).collect();
            left.iter()
                .filter_map(|a| Some(paired(a, by_labels.get(&key(a))?)))
                .collect()
        }
    }
}

/// The order of labels does not matter.
fn key(series: &Series) -> Vec<String> {
    let mut labels = Vec::from_iter(series.labels.iter().map(|label| format!("{label:?}")));
    labels.sort();
    labels
}

pub fn keep(all: &mut [Series], keep: Keep) {
    for step in 0..all.first().map_or(0, |series| series.values.len()) {
        let points = all.iter_mut().map(|series| &mut series.values[step]);
        let mut points = Vec::from_iter(points.filter(|value| !value.is_nan()));
        let dropped = match keep {
            Keep::Where(how, bound) => {
                points.retain(|value| !how.holds(&Value::Float(**value), &Value::Float(bound)));
                points
            }
            Keep::Top(count) | Keep::Bottom(count) => {
                let sign = if matches!(keep, Keep::Top(_)) {
                    -1.0
                } else {
                    1.0
                };
                points.sort_by(|a, b| (sign * **a).total_cmp(&(sign * **b)));
                points.split_off(points.len().min(count as usize))
            }
        };
        dropped.into_iter().for_each(|value| *value = f64::NAN);
    }
}
