//! An expression about one span, as a predicate.

use super::fields::{self, compared, exists, measure_of, of_some_span, scorer_of, stored};
use crate::clickhouse::Sql;
use crate::signals::spans::query::filter::TimeRange;
use crate::signals::spans::query::predicate::{Column, Flag, Predicate, Stored, Term, UsageTest};
use crate::signals::spans::score_source::Means;
use crate::traceql::{Arithmetic, Comparison, Expr, Field, Intrinsic, Kind, Type, Value};

/// More traces than this are common enough to find among candidates.
const MAX_LISTED_TRACES: usize = 20_000;
/// Of one comparison. The SQL of a division grows with the square of its fields.
const MAX_FIELDS_IN_SQL: usize = 8;

#[derive(Clone, Copy)]
pub struct Lowering<'a> {
    /// The spans that the query sees.
    pub horizon: TimeRange,
    /// The model calls within that.
    pub calls: &'a Sql,
    /// Every trace's value, for those of the query's scores that not too many traces have.
    pub scores: &'a [(Field, Means)],
    /// Whether to use subqueries that read every span of the horizon. They pay where matches are rare,
    /// or all are wanted.
    pub is_thorough: bool,
}

/// A comparison of a field with a literal, whichever side each was on.
fn field_test(expr: &Expr) -> Option<(&Field, Comparison, &Value)> {
    let Kind::Compare(left, how, right) = &expr.kind else {
        return None;
    };
    match left.literal() {
        Some(literal) => Some((right.field()?, how.flipped(), literal)),
        None => Some((left.field()?, *how, right.literal()?)),
    }
}

/// For a test of the trace's root, user or conversation: what a span must meet, and whether some span
/// must or none may.
pub fn about_some_span(expr: &Expr) -> Option<(Predicate, bool)> {
    let (field, how, literal) = field_test(expr)?;
    let (column, is_root) = of_some_span(field)?;
    let (test, wanted) = match literal {
        Value::Nil => (exists(&Stored::Column(column)), how == Comparison::NotEqual),
        _ => (compared(&Stored::Column(column), how, literal), true),
    };
    let root = is_root.then(|| Predicate::Is(Flag::HasParent).is(false));
    Some((
        Predicate::simplest_all(root.into_iter().chain([test])),
        wanted,
    ))
}

impl Lowering<'_> {
    /// `None` if it takes the trace's tree to decide.
    pub fn exact(self, expr: &Expr) -> Option<Predicate> {
        let is = |field, flag| {
            Some(compared(
                &stored(field)?,
                Comparison::Equal,
                &Value::Bool(flag),
            ))
        };
        let each = |parts: &[Expr]| {
            parts
                .iter()
                .map(|part| self.exact(part))
                .collect::<Option<Vec<_>>>()
        };
        match &expr.kind {
            Kind::Literal(value) => Some(Predicate::constant(*value == Value::Bool(true))),
            Kind::Field(field) => is(field, true),
            Kind::Not(inner) => match inner.field() {
                Some(field) => is(field, false),
                None => Some(self.exact(inner)?.is(false)),
            },
            Kind::All(parts) => each(parts).map(Predicate::simplest_all),
            Kind::Any(parts) => each(parts).map(Predicate::simplest_any),
            Kind::Compare(left, how, right) => {
                if let Some((field, how, literal)) = field_test(expr) {
                    return match stored(field) {
                        Some(stored) => Some(compared(&stored, how, literal)),
                        None => self.beyond_the_row(expr, field, how, literal),
                    };
                }
                if let Some((left, right)) = left.literal().zip(right.literal()) {
                    return Some(Predicate::constant(how.holds(left, right)));
                }
                if expr.fields().len() > MAX_FIELDS_IN_SQL {
                    return None;
                }
                Some(Predicate::Relates(
                    term(left)?,
                    fields::operator(*how)?,
                    term(right)?,
                ))
            }
            Kind::Negate(_) | Kind::Compute(..) | Kind::Aggregate(..) | Kind::After(..) => None,
        }
    }

    /// A predicate that every span meets for which the expression is true.
    pub fn loose(self, expr: &Expr) -> Predicate {
        match &expr.kind {
            Kind::All(parts) => Predicate::simplest_all(parts.iter().map(|part| self.loose(part))),
            Kind::Any(parts) => Predicate::simplest_any(parts.iter().map(|part| self.loose(part))),
            _ => self.exact(expr).unwrap_or(Predicate::TRUE),
        }
    }

    fn beyond_the_row(
        self,
        expr: &Expr,
        field: &Field,
        how: Comparison,
        literal: &Value,
    ) -> Option<Predicate> {
        let visible = || self.horizon.predicate();
        if let Some((test, wanted)) = about_some_span(expr) {
            let is_of_root = of_some_span(field).is_some_and(|(_, is_root)| is_root);
            // A user or a conversation is found by an index, at any time.
            let test = if is_of_root {
                visible().and(test)
            } else {
                test
            };
            return (self.is_thorough || !is_of_root).then(|| test.for_some_span().is(wanted));
        }
        let is_absent = *literal == Value::Nil && how == Comparison::Equal;
        let bound = fields::operator(how).zip(fields::number(literal));
        if let Some((measure, of_trace)) = measure_of(field) {
            let test = UsageTest {
                calls: self.calls.clone(),
                measure,
                of_trace,
                bound,
            };
            return Some(Predicate::Usage(Box::new(test)).is(!is_absent));
        }
        if scorer_of(field).is_some() {
            let (_, means) = self.scores.iter().find(|(known, _)| known == field)?;
            let passes = |mean| *literal == Value::Nil || how.holds(&Value::Float(mean), literal);
            let ids = Vec::from_iter(means.iter().filter(|it| passes(it.1)).map(|it| it.0));
            return (ids.len() <= MAX_LISTED_TRACES)
                .then(|| Column::TraceId.one_of(ids).is(!is_absent));
        }
        let Some((operator, value)) = bound else {
            return Some(Predicate::constant(!is_absent));
        };
        match field {
            Field::Intrinsic(Intrinsic::TraceDuration) if self.is_thorough => {
                Some(Predicate::TraceLasts(Box::new(visible()), operator, value))
            }
            Field::Intrinsic(Intrinsic::NestedSetParent) => by_having_a_parent(how, literal),
            _ => None,
        }
    }
}

/// A root's `nestedSetParent` is -1, and any other span's is 0 or more.
fn by_having_a_parent(how: Comparison, literal: &Value) -> Option<Predicate> {
    let bound = literal.number()?;
    let splits_at_zero = bound == 0.0 && matches!(how, Comparison::Less | Comparison::AtLeast);
    if bound >= 0.0 && !splits_at_zero {
        return None;
    }
    Some(
        match [-1, 0].map(|parent| how.holds(&Value::Int(parent), literal)) {
            [root, other] if root == other => Predicate::constant(root),
            [_, other] => Predicate::Is(Flag::HasParent).is(other),
        },
    )
}

fn term(expr: &Expr) -> Option<Term> {
    let computed =
        |left, how, right| Some(Term::Compute(Box::new(left), how, Box::new(term(right)?)));
    match &expr.kind {
        Kind::Literal(Value::Int(whole)) => Some(Term::Integer(*whole)),
        Kind::Literal(value) => value.number().map(Term::Float),
        Kind::Field(field) if matches!(field.r#type(), Type::Status | Type::Kind) => None,
        Kind::Field(field) => stored(field).map(Term::Stored),
        Kind::Negate(inner) => computed(Term::Integer(0), Arithmetic::Subtract, inner),
        Kind::Compute(left, how, right) => computed(term(left)?, *how, right),
        _ => None,
    }
}
