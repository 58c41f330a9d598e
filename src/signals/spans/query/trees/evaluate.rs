//! A pipeline's stages, on one trace.

use indexmap::IndexMap;

use super::relations::{relate, union};
use super::trace::Trace;
use crate::signals::spans::query::plan::{Program, Slot};
use crate::traceql::{
    Aggregate, Arithmetic, Body, Comparison, Expr, Kind, Pipeline, Query, Sets, Stage, Value,
};

#[derive(Clone, Default)]
pub struct Set {
    /// Sorted numbers in the trace's spans.
    pub spans: Vec<usize>,
    pub attributes: Vec<(String, Value)>,
}

/// None of them is empty.
pub fn results(trace: &Trace, program: &Program) -> Vec<Set> {
    let mut sets = vec![Set {
        spans: (0..trace.spans.len()).collect(),
        attributes: Vec::new(),
    }];
    if let Some(query) = program.query.as_deref()
        && let Body::Spans(pipeline) = &query.body
    {
        sets = Run {
            trace,
            program,
            query,
        }
        .pipeline(pipeline, sets);
    }
    for set in &mut sets {
        set.spans.retain(|at| trace.spans[*at].row.passed[0] != 0);
    }
    sets.retain(|set| !set.spans.is_empty());
    sets
}

struct Run<'a> {
    trace: &'a Trace<'a>,
    program: &'a Program,
    query: &'a Query,
}

fn spans_of(sets: Vec<Set>) -> Vec<usize> {
    union(sets.into_iter().map(|set| set.spans))
}

impl Run<'_> {
    fn pipeline(&self, Pipeline(stages): &Pipeline, mut sets: Vec<Set>) -> Vec<Set> {
        for stage in stages {
            let input = sets.into_iter();
            sets = match stage {
                Stage::Sets(wanted) => input.flat_map(|set| self.sets(wanted, &set)).collect(),
                Stage::Having(test) => input.filter_map(|set| self.having(test, set)).collect(),
                Stage::By(key) => input.flat_map(|set| self.groups(key, &set)).collect(),
                Stage::Select(_) => input.collect(),
                Stage::Coalesce => Self::within(&Set::default(), spans_of(input.collect())),
            };
        }
        sets
    }

    /// One set with the attributes of `input`, or none if there is no span.
    fn within(input: &Set, spans: Vec<usize>) -> Vec<Set> {
        let attributes = input.attributes.clone();
        Vec::from_iter((!spans.is_empty()).then_some(Set { spans, attributes }))
    }

    fn sets(&self, wanted: &Sets, input: &Set) -> Vec<Set> {
        let side = |sets| spans_of(self.sets(sets, input));
        let spans = match wanted {
            Sets::Pipeline(pipeline) => return self.pipeline(pipeline, vec![input.clone()]),
            Sets::Filter(test) => input
                .spans
                .iter()
                .copied()
                .filter(|at| self.is_true(test, *at))
                .collect(),
            Sets::Either(left, right) => union([side(left), side(right)]),
            Sets::Both(left, right) => match [side(left), side(right)] {
                sides if sides.iter().any(Vec::is_empty) => Vec::new(),
                sides => union(sides),
            },
            Sets::Related(left, relation, returns, right) => relate(
                &self.trace.spans,
                &side(left),
                *relation,
                *returns,
                &side(right),
            ),
        };
        Self::within(input, spans)
    }

    fn groups(&self, key: &Expr, input: &Set) -> Vec<Set> {
        let mut groups = IndexMap::new();
        for at in &input.spans {
            let value = self.value(key, *at);
            // By its text, since floats have no hash.
            let group = groups.entry(format!("{value:?}")).or_insert_with(|| {
                let mut attributes = input.attributes.clone();
                attributes.push((format!("by({})", self.query.source(key)), value));
                let spans = Vec::new();
                Set { spans, attributes }
            });
            group.spans.push(*at);
        }
        groups.into_values().collect()
    }

    fn having(&self, test: &Expr, mut set: Set) -> Option<Set> {
        (self.of_set(test, &mut set) == Value::Bool(true)).then_some(set)
    }

    /// Each aggregate becomes an attribute of the set.
    fn of_set(&self, expr: &Expr, set: &mut Set) -> Value {
        let value = match &expr.kind {
            Kind::Aggregate(how, of) => self.aggregate(*how, of.as_deref(), &set.spans),
            Kind::After(pipeline, aggregate) => {
                let spans = spans_of(self.pipeline(pipeline, vec![set.clone()]));
                let attributes = Vec::new();
                self.of_set(aggregate, &mut Set { spans, attributes })
            }
            _ => return operate(expr, |operand| self.of_set(operand, set)),
        };
        let name = self.query.source(expr);
        set.attributes.retain(|(known, _)| known != name);
        set.attributes.push((name.to_owned(), value.clone()));
        value
    }

    /// Of the spans for which `of` is a number.
    fn aggregate(&self, how: Aggregate, of: Option<&Expr>, spans: &[usize]) -> Value {
        let Some(of) = of else {
            return Value::Int(spans.len() as i64);
        };
        let values = spans.iter().map(|at| self.value(of, *at));
        let values = Vec::from_iter(values.filter(|value| value.number().is_some()));
        let count = Value::Float(values.len() as f64);
        let folded = values.into_iter().reduce(|kept, next| match how {
            Aggregate::Min if Comparison::Less.holds(&next, &kept) => next,
            Aggregate::Max if Comparison::Greater.holds(&next, &kept) => next,
            Aggregate::Min | Aggregate::Max => kept,
            _ => Arithmetic::Add.apply(&kept, &next),
        });
        match (how, folded.unwrap_or(Value::Nil)) {
            (Aggregate::Avg, Value::Duration(sum)) => {
                Value::Duration(sum / count.number().unwrap_or(1.0) as i64)
            }
            (Aggregate::Avg, sum) => Arithmetic::Divide.apply(&sum, &count),
            (_, value) => value,
        }
    }

    fn is_true(&self, test: &Expr, at: usize) -> bool {
        self.value(test, at) == Value::Bool(true)
    }

    fn value(&self, expr: &Expr, at: usize) -> Value {
        match (self.program.slots.get(&expr.place), &expr.kind) {
            (Some(Slot::Own(test)), _) => Value::Bool(self.trace.spans[at].row.passed[*test] != 0),
            (Some(Slot::OfSomeSpan(test, wanted)), _) => {
                Value::Bool(self.trace.some_passed[*test] == *wanted)
            }
            (None, Kind::Field(field)) => self.trace.value(field, at),
            (None, _) => operate(expr, |operand| self.value(operand, at)),
        }
    }
}

/// A literal, or an operator on the values that `of` gives its operands.
fn operate(expr: &Expr, mut of: impl FnMut(&Expr) -> Value) -> Value {
    let yes = Value::Bool(true);
    match &expr.kind {
        Kind::Literal(value) => value.clone(),
        Kind::Not(inner) => Value::Bool(of(inner) != yes),
        Kind::Negate(inner) => of(inner).negated(),
        Kind::All(parts) => Value::Bool(parts.iter().all(|part| of(part) == yes)),
        Kind::Any(parts) => Value::Bool(parts.iter().any(|part| of(part) == yes)),
        Kind::Compute(left, how, right) => how.apply(&of(left), &of(right)),
        Kind::Compare(left, how, right) => {
            let asks_for_nil = [left, right]
                .iter()
                .any(|side| side.literal() == Some(&Value::Nil));
            let (left, right) = (of(left), of(right));
            Value::Bool(match asks_for_nil {
                true => (left == right) == (*how == Comparison::Equal),
                false => how.holds(&left, &right),
            })
        }
        Kind::Field(_) | Kind::Aggregate(..) | Kind::After(..) => Value::Nil,
    }
}
