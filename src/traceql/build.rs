//! What the grammar's rules do with the pieces that they matched.

use std::cell::RefCell;

use super::field::{Field, Intrinsic};
use super::literal;
use super::tree::{Expr, Keep, Kind, Metrics, Pipeline, Place, Sets, Stage};
use super::value::{Arithmetic, Comparison, Value};

/// The first mistake that is better told in words than as a list of what was expected. Parsing goes
/// on after it, with a stand-in for what was wrong.
#[derive(Default)]
pub struct Mistake(pub RefCell<Option<(usize, String)>>);

impl Mistake {
    pub fn note(&self, offset: usize, message: String) -> Kind {
        self.0.borrow_mut().get_or_insert((offset, message));
        Kind::Literal(Value::Nil)
    }

    /// A word that is not followed by a dot.
    pub fn word(&self, offset: usize, word: &str) -> Kind {
        let intrinsic = Intrinsic::named(word).map(|it| Kind::Field(Field::Intrinsic(it)));
        if let Some(known) = intrinsic.or(literal::word(word).map(Kind::Literal)) {
            return known;
        }
        let scope = word
            .split_inclusive(':')
            .next()
            .filter(|_| word.contains(':'));
        let of_scope = |name: &&str| scope.is_some_and(|scope| name.starts_with(scope));
        let names = Vec::from_iter(Intrinsic::names().filter(of_scope)).join(", ");
        let message = match word {
            _ if word.split('.').next() == Some("parent") => {
                "expected a field of the span itself: test its parent with { … } > { … }".into()
            }
            _ if !names.is_empty() => format!("expected one of {names}, but found {word:?}"),
            _ => format!(
                "expected a value or a field, but found {word:?}: write a string in double \
                 quotes, and an attribute with a scope, such as span.{word} or .{word}"
            ),
        };
        self.note(offset, message)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Logic {
    And,
    Or,
}

/// Joins operands from left to right.
pub fn chain<Item, Operator>(
    first: Item,
    rest: Vec<(Operator, Item)>,
    join: impl Fn(Item, Operator, Item) -> Item,
) -> Item {
    let rest = rest.into_iter();
    rest.fold(first, |left, (operator, right)| join(left, operator, right))
}

fn across(left: &Expr, right: &Expr) -> Place {
    left.place.start..right.place.end
}

/// A run of one operator is one list, so it does not count as nesting.
pub fn logic(left: Expr, operator: Logic, right: Expr) -> Expr {
    let place = across(&left, &right);
    let mut parts = match (operator, left.kind) {
        (Logic::And, Kind::All(parts)) | (Logic::Or, Kind::Any(parts)) => parts,
        (_, kind) => vec![Expr { kind, ..left }],
    };
    parts.push(right);
    let kind = match operator {
        Logic::And => Kind::All(parts),
        Logic::Or => Kind::Any(parts),
    };
    Expr { place, kind }
}

pub fn compare(left: Expr, comparison: Comparison, right: Expr) -> Expr {
    Expr {
        place: across(&left, &right),
        kind: Kind::Compare(Box::new(left), comparison, Box::new(right)),
    }
}

pub fn compute(left: Expr, operator: Arithmetic, right: Expr) -> Expr {
    let place = across(&left, &right);
    let known = left.literal().zip(right.literal());
    let known = known.map(|(left, right)| operator.apply(left, right));
    let kind = match known.filter(|value| value.number().is_some_and(f64::is_finite)) {
        Some(value) => Kind::Literal(value),
        None => Kind::Compute(Box::new(left), operator, Box::new(right)),
    };
    Expr { place, kind }
}

/// `signs` are the offsets and letters of the `-` and `!` before it.
pub fn signed(signs: Vec<(usize, char)>, operand: Expr) -> Expr {
    signs.into_iter().rfold(operand, |inner, (start, sign)| {
        let place = start..inner.place.end;
        let kind = match inner.literal() {
            _ if sign == '!' => Kind::Not(Box::new(inner)),
            Some(value) if value.number().is_some() => Kind::Literal(value.negated()),
            _ => Kind::Negate(Box::new(inner)),
        };
        Expr { place, kind }
    })
}

/// Operands with their signs, which `^` joins from right to left. It binds tighter than a sign.
pub fn powers(first: Signed, mut rest: Vec<Signed>) -> Expr {
    let Some((signs, last)) = rest.pop() else {
        return signed(first.0, first.1);
    };
    let bases = std::iter::once(first).chain(rest);
    bases.rfold(signed(signs, last), |exponent, (signs, base)| {
        signed(signs, compute(base, Arithmetic::Power, exponent))
    })
}

pub type Signed = (Vec<(usize, char)>, Expr);

pub fn logic_of_sets(left: Sets, operator: Logic, right: Sets) -> Sets {
    match operator {
        Logic::And => Sets::Both(Box::new(left), Box::new(right)),
        Logic::Or => Sets::Either(Box::new(left), Box::new(right)),
    }
}

pub fn enclosed(Pipeline(stages): Pipeline) -> Sets {
    match <[Stage; 1]>::try_from(stages) {
        Ok([Stage::Sets(sets)]) => sets,
        Ok(stage) => Sets::Pipeline(Pipeline(stage.into())),
        Err(stages) => Sets::Pipeline(Pipeline(stages)),
    }
}

pub fn compute_metrics(left: Metrics, operator: Arithmetic, right: Metrics) -> Metrics {
    match (left, right) {
        (Metrics::Number(a), Metrics::Number(b)) => {
            let result = operator.apply(&Value::Float(a), &Value::Float(b));
            Metrics::Number(result.number().unwrap_or(f64::NAN))
        }
        (left, right) => Metrics::Compute(Box::new(left), operator, Box::new(right)),
    }
}

pub fn keeping(metrics: Metrics, steps: Vec<Keep>) -> Metrics {
    let steps = steps.into_iter();
    steps.fold(metrics, |inner, keep| Metrics::Keep(Box::new(inner), keep))
}
