//! What the grammar cannot say: types, patterns, and how deep a query may be.

use regex_syntax::ast::{self, ErrorKind};

use super::error::Error;
use super::tree::{Body, Compare, Expr, Function, Kind, Metrics, Pipeline, Query, Sets, Stage};
use super::value::{Arithmetic, Comparison, Type, Value};

/// Everything that walks the tree recurses, and so does ClickHouse.
const MAX_DEPTH: usize = 48;

type Result<T = ()> = std::result::Result<T, Error>;

pub fn checked(query: Query) -> Result<Query> {
    let checker = Checker {
        text: &query.text,
        depth: 0,
    };
    match &query.body {
        Body::Spans(pipeline) => checker.pipeline(pipeline)?,
        Body::Metrics(metrics) => checker.metrics(metrics, true)?,
    }
    Ok(query)
}

#[derive(Clone, Copy)]
struct Checker<'a> {
    text: &'a str,
    depth: usize,
}

impl Checker<'_> {
    fn deeper(self, offset: usize) -> Result<Self> {
        if self.depth == MAX_DEPTH {
            let why = format!("operators may nest at most {MAX_DEPTH} deep");
            return Err(Error::at(self.text, offset, why));
        }
        let depth = self.depth + 1;
        Ok(Self { depth, ..self })
    }

    fn require(self, holds: bool, expr: &Expr, why: &str) -> Result {
        match holds {
            true => Ok(()),
            false => Err(Error::at(self.text, expr.place.start, why)),
        }
    }

    fn metrics(self, metrics: &Metrics, is_whole: bool) -> Result {
        let inner = self.deeper(0)?;
        let (spans, function, by) = match metrics {
            Metrics::Number(_) => return Ok(()),
            Metrics::Keep(kept, _) => return inner.metrics(kept, false),
            Metrics::Compute(left, _, right) => {
                return inner.metrics(left, false).and(inner.metrics(right, false));
            }
            Metrics::Of {
                spans,
                function,
                by,
            } => (spans, function, by),
        };
        inner.pipeline(spans)?;
        self.fields(by)?;
        match function {
            Function::Rate | Function::OverTime(_, None) => Ok(()),
            Function::OverTime(_, Some(of))
            | Function::Quantiles(of, _)
            | Function::Histogram(of) => {
                self.fields(std::slice::from_ref(of))?;
                self.expect(Type::Number, of)
            }
            Function::Compare(Compare { selection, .. }) => {
                let why = "compare() must be the last of a query, without by()";
                self.require(is_whole && by.is_empty(), selection, why)?;
                self.expect(Type::Bool, selection)
            }
        }
    }

    fn fields(self, fields: &[Expr]) -> Result {
        let is_field = |expr: &Expr| self.require(expr.field().is_some(), expr, "expected a field");
        fields.iter().try_for_each(is_field)
    }

    fn reads_span(self, expr: &Expr) -> Result {
        let why = "expected an expression with a field in it";
        self.require(!expr.fields().is_empty(), expr, why)
    }

    fn pipeline(self, Pipeline(stages): &Pipeline) -> Result {
        for stage in stages {
            match stage {
                Stage::Sets(sets) => self.sets(sets)?,
                Stage::Having(test) => {
                    self.expect(Type::Bool, test)?;
                    let varies = test.operands().iter().any(|it| it.literal().is_none());
                    self.require(varies, test, "expected an aggregate, such as count()")?;
                }
                Stage::By(key) => self.type_of(key).and_then(|_| self.reads_span(key))?,
                Stage::Coalesce => {}
                Stage::Select(fields) => self.fields(fields)?,
            }
        }
        Ok(())
    }

    fn sets(self, sets: &Sets) -> Result {
        let inner = self.deeper(0)?;
        match sets {
            Sets::Filter(test) => inner.expect(Type::Bool, test),
            Sets::Pipeline(pipeline) => inner.pipeline(pipeline),
            Sets::Both(left, right)
            | Sets::Either(left, right)
            | Sets::Related(left, _, _, right) => inner.sets(left).and_then(|()| inner.sets(right)),
        }
    }

    fn expect(self, wanted: Type, expr: &Expr) -> Result {
        let found = self.type_of(expr)?;
        let why = format!("expected {}, but this is {}", wanted.name(), found.name());
        self.require(found == wanted || found == Type::Unknown, expr, &why)
    }

    fn type_of(self, expr: &Expr) -> Result<Type> {
        let inner = self.deeper(expr.place.start)?;
        let all_are = |wanted| {
            let mut operands = expr.operands().into_iter();
            operands.try_for_each(|operand| inner.expect(wanted, operand))?;
            Ok(wanted)
        };
        match &expr.kind {
            Kind::Literal(value) => Ok(value.r#type()),
            Kind::Field(field) => Ok(field.r#type()),
            Kind::Not(_) | Kind::All(_) | Kind::Any(_) => all_are(Type::Bool),
            Kind::Negate(_) | Kind::Aggregate(_, None) => all_are(Type::Number),
            Kind::Compute(_, operator, right) => {
                let divides = matches!(operator, Arithmetic::Divide | Arithmetic::Remainder);
                let is_zero = right.literal().and_then(Value::number) == Some(0.0);
                self.require(!(divides && is_zero), right, "this divides by zero")?;
                all_are(Type::Number)
            }
            Kind::Aggregate(_, Some(of)) => {
                all_are(Type::Number)?;
                self.reads_span(of).map(|()| Type::Number)
            }
            Kind::After(pipeline, aggregate) => {
                inner.pipeline(pipeline)?;
                inner.type_of(aggregate)
            }
            Kind::Compare(left, how, right) => {
                inner.comparison(left, *how, right).map(|()| Type::Bool)
            }
        }
    }

    fn comparison(self, left: &Expr, how: Comparison, right: &Expr) -> Result {
        if how.is_pattern() {
            self.expect(Type::Text, left)?;
            return self.pattern(right);
        }
        let (a, b) = (self.type_of(left)?, self.type_of(right)?);
        for (side, r#type) in [(left, a), (right, b)] {
            let is_ordered = matches!(r#type, Type::Number | Type::Text | Type::Unknown);
            let why = format!("expected = or != with {}", r#type.name());
            self.require(is_ordered || how.is_equality(), side, &why)?;
        }
        let is_open = |r#type| matches!(r#type, Type::Unknown | Type::Nil);
        let hint = match a {
            Type::Status | Type::Kind if b == Type::Text => ": write it without quotes",
            _ => "",
        };
        let why = format!("expected {}, but this is {}{hint}", a.name(), b.name());
        self.require(a == b || is_open(a) || is_open(b), right, &why)
    }

    /// Go's syntax is nearly Rust's. This finds what both refuse, and leaves the rest to whoever
    /// runs the pattern.
    fn pattern(self, expr: &Expr) -> Result {
        let Some(Value::Text(pattern)) = expr.literal() else {
            return self.require(false, expr, "expected a pattern in quotes");
        };
        let Err(error) = ast::parse::Parser::new().parse(pattern) else {
            return Ok(());
        };
        let follows_brace = pattern[error.span().start.offset..].starts_with('{');
        let is_wrong_in_go = match error.kind() {
            ErrorKind::RepetitionMissing => !follows_brace,
            ErrorKind::GroupUnclosed
            | ErrorKind::GroupUnopened
            | ErrorKind::ClassRangeInvalid
            | ErrorKind::EscapeUnexpectedEof
            | ErrorKind::UnsupportedLookAround => true,
            ErrorKind::ClassUnclosed => !pattern.contains(']'),
            _ => false,
        };
        let why = format!("expected a regular expression: {}", error.kind());
        self.require(!is_wrong_in_go, expr, &why)
    }
}
