//! Where each of TraceQL's fields is stored, and a comparison of one with a literal.

use serde_json::Number;

use crate::signals::spans::query::predicate::{
    Column, Measure, Member, Operator, Owner, Predicate, Stored, Test, Type, Value,
};
use crate::traceql::{self, Comparison, Field, Intrinsic, Scope};
use crate::wire::write_double;

/// Below this, a whole number has the same text as an integer and as a double.
const SAME_DIGITS: f64 = 1e15;

/// `None` for a field that is not in the span's own row.
pub fn stored(field: &Field) -> Option<Stored> {
    let column = match field {
        Field::Attribute(scope, key) => return Some(attribute(*scope, key)),
        Field::Score(_) => return None,
        Field::Intrinsic(intrinsic) => match intrinsic {
            Intrinsic::EventName => return Some(Stored::Member(Member::EventName)),
            Intrinsic::EventTimeSinceStart => return Some(Stored::Member(Member::EventNanos)),
            Intrinsic::LinkTraceId => return Some(Stored::Member(Member::LinkTraceId)),
            Intrinsic::LinkSpanId => return Some(Stored::Member(Member::LinkSpanId)),
            Intrinsic::Name => Column::Name,
            Intrinsic::Status => Column::Status,
            Intrinsic::StatusMessage => Column::StatusMessage,
            Intrinsic::Kind => Column::Kind,
            Intrinsic::Duration => Column::DurationNanos,
            Intrinsic::SpanId => Column::SpanIdHex,
            Intrinsic::ParentId => Column::ParentIdHex,
            Intrinsic::TraceId => Column::TraceId,
            Intrinsic::InstrumentationName => Column::ScopeName,
            Intrinsic::InstrumentationVersion => Column::ScopeVersion,
            Intrinsic::Operation => Column::Operation,
            Intrinsic::Provider => Column::Provider,
            Intrinsic::Model => Column::Model,
            Intrinsic::Agent => Column::Agent,
            Intrinsic::Tool => Column::Tool,
            _ => return None,
        },
    };
    Some(Stored::Column(column))
}

fn attribute(scope: Scope, key: &str) -> Stored {
    let owner = match scope {
        Scope::Any => {
            let [own, inherited] = [Scope::Span, Scope::Resource].map(|it| attribute(it, key));
            return Stored::Else(Box::new(own), Box::new(inherited));
        }
        Scope::Resource if key == "service.name" => return Stored::Column(Column::Service),
        Scope::Span => Owner::Span,
        Scope::Resource => Owner::Resource,
        Scope::Event => Owner::Event,
        Scope::Link => Owner::Link,
        Scope::Instrumentation => Owner::Scope,
    };
    Stored::Attribute(owner, key.to_owned())
}

/// For a field of the trace that is some span's column: that column, and whether the span is a root.
pub fn of_some_span(field: &Field) -> Option<(Column, bool)> {
    match field {
        Field::Intrinsic(Intrinsic::RootName) => Some((Column::Name, true)),
        Field::Intrinsic(Intrinsic::RootService) => Some((Column::Service, true)),
        Field::Intrinsic(Intrinsic::User) => Some((Column::UserId, false)),
        Field::Intrinsic(Intrinsic::Conversation) => Some((Column::ThreadId, false)),
        _ => None,
    }
}

/// For a field of model calls: its measure, and whether it is the total of the trace.
pub fn measure_of(field: &Field) -> Option<(Measure, bool)> {
    let Field::Intrinsic(intrinsic) = field else {
        return None;
    };
    Some(match intrinsic {
        Intrinsic::InputTokens => (Measure::InputTokens, false),
        Intrinsic::OutputTokens => (Measure::OutputTokens, false),
        Intrinsic::Tokens => (Measure::Tokens, false),
        Intrinsic::Cost => (Measure::Cost, false),
        Intrinsic::TraceInputTokens => (Measure::InputTokens, true),
        Intrinsic::TraceOutputTokens => (Measure::OutputTokens, true),
        Intrinsic::TraceTokens => (Measure::Tokens, true),
        Intrinsic::TraceCost => (Measure::Cost, true),
        _ => return None,
    })
}

/// For a score: its scorer, or `None` within for all of them.
pub fn scorer_of(field: &Field) -> Option<Option<&str>> {
    match field {
        Field::Score(scorer) => Some(Some(scorer)),
        Field::Intrinsic(Intrinsic::Score) => Some(None),
        _ => None,
    }
}

/// `None` for a pattern.
pub fn operator(comparison: Comparison) -> Option<Operator> {
    Some(match comparison {
        Comparison::Equal => Operator::Equal,
        Comparison::NotEqual => Operator::NotEqual,
        Comparison::Less => Operator::Less,
        Comparison::AtMost => Operator::AtMost,
        Comparison::Greater => Operator::Greater,
        Comparison::AtLeast => Operator::AtLeast,
        Comparison::Matches | Comparison::NotMatches => return None,
    })
}

pub fn number(literal: &traceql::Value) -> Option<Value> {
    match literal {
        traceql::Value::Int(whole) | traceql::Value::Duration(whole) => Some((*whole).into()),
        other => Number::from_f64(other.number()?).map(Value::Number),
    }
}

pub fn exists(stored: &Stored) -> Predicate {
    match stored {
        Stored::Column(column) if column.is_optional() => column.compare(Operator::NotEqual, ""),
        Stored::Column(_) => Predicate::TRUE,
        Stored::Attribute(owner, key) => Predicate::Attribute(*owner, key.clone(), Test::Exists),
        Stored::Member(member) => Predicate::Member(*member, Test::Exists),
        Stored::Else(first, second) => Predicate::simplest_any([exists(first), exists(second)]),
    }
}

pub fn compared(stored: &Stored, how: Comparison, literal: &traceql::Value) -> Predicate {
    if *literal == traceql::Value::Nil {
        return exists(stored).is(how == Comparison::NotEqual);
    }
    let found = match stored {
        Stored::Column(column) => of_column(*column, how, literal),
        Stored::Attribute(owner, key) => of_attribute(*owner, key, how, literal),
        Stored::Member(member) => {
            let digits = match member {
                Member::LinkTraceId => Some(32),
                Member::LinkSpanId => Some(16),
                Member::EventName | Member::EventNanos => None,
            };
            untyped(how, &as_id(how, literal, digits)).map(|test| Predicate::Member(*member, test))
        }
        Stored::Else(first, second) => Some(Predicate::any([
            compared(first, how, literal),
            exists(first).is(false).and(compared(second, how, literal)),
        ])),
    };
    found.unwrap_or(Predicate::FALSE)
}

/// An id may be written in either case, and without its leading zeros.
fn as_id(how: Comparison, literal: &traceql::Value, digits: Option<usize>) -> traceql::Value {
    match (literal, digits) {
        (traceql::Value::Text(id), Some(digits)) if how.is_equality() => {
            traceql::Value::Text(format!("{:0>digits$}", id.to_ascii_lowercase()))
        }
        _ => literal.clone(),
    }
}

/// `None` where the types differ, as below.
fn of_column(column: Column, how: Comparison, literal: &traceql::Value) -> Option<Predicate> {
    let digits = match column {
        Column::TraceId => Some(32),
        Column::SpanIdHex | Column::ParentIdHex => Some(16),
        _ => None,
    };
    let value = match (column, as_id(how, literal, digits)) {
        (Column::Status, traceql::Value::Status(code))
        | (Column::Kind, traceql::Value::Kind(code)) => u64::from(code).into(),
        (Column::DurationNanos, literal) => number(&literal)?,
        (_, traceql::Value::Text(text)) => Value::Text(text),
        _ => return None,
    };
    let test = match (operator(how), value) {
        (Some(Operator::Equal), Value::Text(text)) if !text.is_empty() => {
            return Some(column.equals(&*text));
        }
        (Some(operator), value) => column.compare(operator, value),
        (None, Value::Text(pattern)) => {
            Predicate::Matches(column, pattern).is(how == Comparison::Matches)
        }
        (None, _) => return None,
    };
    Some(Predicate::simplest_all([
        exists(&Stored::Column(column)),
        test,
    ]))
}

fn untyped(how: Comparison, literal: &traceql::Value) -> Option<Test> {
    let value = match literal {
        traceql::Value::Text(pattern) if how.is_pattern() => {
            return Some(Test::Matches(pattern.clone(), how == Comparison::Matches));
        }
        traceql::Value::Text(text) => text.as_str().into(),
        traceql::Value::Bool(flag) => flag.to_string().as_str().into(),
        other => number(other)?,
    };
    Some(Test::Compare(operator(how)?, value))
}

fn of_attribute(
    owner: Owner,
    key: &str,
    how: Comparison,
    literal: &traceql::Value,
) -> Option<Predicate> {
    let r#type = match literal.r#type() {
        traceql::Type::Text => Type::Text,
        traceql::Type::Number => Type::Number,
        traceql::Type::Bool => Type::Bool,
        _ => return None,
    };
    let typed = |test| Test::Typed(r#type, Box::new(test));
    let test = match literal {
        traceql::Value::Text(text) if how == Comparison::Equal && is_only_a_string(text) => {
            Test::equals(text)
        }
        _ => typed(untyped(how, literal)?),
    };
    let of_elements = match how {
        Comparison::NotEqual | Comparison::NotMatches => Test::EveryElement(Box::new(test.clone())),
        _ => Test::SomeElement(Box::new(test.clone())),
    };
    // The index holds texts.
    let own = match only_text_of(literal).filter(|_| how == Comparison::Equal) {
        Some(digits) => typed(Test::equals(&digits)),
        None => test,
    };
    let tests = [own, of_elements];
    Some(Predicate::any(tests.map(|test| {
        Predicate::Attribute(owner, key.to_owned(), test)
    })))
}

/// Whether no value of another type is stored as this text.
fn is_only_a_string(text: &str) -> bool {
    let is_word = matches!(text, "" | "true" | "false" | "null");
    !is_word && !text.starts_with(['[', '{']) && text.parse::<f64>().is_err()
}

/// The text with which a number is stored, unless it has several.
fn only_text_of(literal: &traceql::Value) -> Option<String> {
    let number = literal
        .number()
        .filter(|it| *it != 0.0 && it.abs() < SAME_DIGITS)?;
    let mut text = Vec::new();
    write_double(&mut text, number, b"");
    String::from_utf8(text).ok()
}
