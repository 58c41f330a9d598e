//! What a query asks of a span, as data. Every kind of filter is translated to this tree, and only
//! `source` translates it to SQL.

use serde_json::Number;

use crate::signals::spans::ids::{SpanId, TraceId};

#[derive(Clone)]
pub enum Predicate {
    /// True if the list is empty.
    All(Vec<Predicate>),
    /// False if the list is empty.
    Any(Vec<Predicate>),
    Not(Box<Predicate>),
    /// Some span of the same trace, at any time, meets this.
    SomeSpan(Box<Predicate>),
    Is(Flag),
    Compare(Column, Operator, Value),
    OneOf(Column, Vec<Value>),
    /// The attribute with this key exists and passes the test.
    Attribute(Owner, String, Test),
    /// The value of some attribute of the span contains this text, in either case.
    Mentions(String),
}

#[derive(Clone, Copy)]
pub enum Flag {
    HasParent,
    HasEnded,
    /// It was saved through Mastra's storage API.
    FromMastra,
    /// It has no parent, or one outside Mastra.
    MastraRoot,
}

#[derive(Clone, Copy)]
pub enum Column {
    TraceId,
    SpanId,
    Service,
    Name,
    /// OTLP's number.
    Kind,
    /// OTLP's number.
    Status,
    StartNanos,
    EndMillis,
    DurationNanos,
    Operation,
    Model,
    ThreadId,
    UserId,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

#[derive(Clone)]
pub enum Value {
    Text(String),
    Number(Number),
    SpanId(SpanId),
}

/// Whose attribute is meant.
#[derive(Clone, Copy)]
pub enum Owner {
    Span,
    Resource,
}

#[derive(Clone)]
pub enum Test {
    Exists,
    /// Against a number, an attribute that is not a number fails.
    Compare(Operator, Value),
    Contains(String),
}

impl Predicate {
    pub const TRUE: Self = Self::All(Vec::new());

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::All(parts.into_iter().collect())
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::Any(parts.into_iter().collect())
    }

    pub fn and(self, other: Self) -> Self {
        Self::All(vec![self, other])
    }

    /// This if `wanted`, and otherwise its negation.
    pub fn is(self, wanted: bool) -> Self {
        match wanted {
            true => self,
            false => Self::Not(Box::new(self)),
        }
    }

    pub fn for_some_span(self) -> Self {
        Self::SomeSpan(Box::new(self))
    }

    /// The span's attribute or its resource's passes the test.
    pub fn either_attribute(key: &str, test: &Test) -> Self {
        let of = |owner| Self::Attribute(owner, key.to_owned(), test.clone());
        Self::any([Owner::Span, Owner::Resource].map(of))
    }

    /// The parts that must all hold, with nested lists flattened.
    pub(super) fn conjuncts(&self) -> Vec<&Self> {
        match self {
            Self::All(parts) => parts.iter().flat_map(Self::conjuncts).collect(),
            other => vec![other],
        }
    }

    /// Whether it has a subquery over all time.
    pub(super) fn asks_about_other_spans(&self) -> bool {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().any(Self::asks_about_other_spans),
            Self::Not(inner) => inner.asks_about_other_spans(),
            other => matches!(other, Self::SomeSpan(_)),
        }
    }
}

impl Column {
    pub fn compare(self, operator: Operator, value: impl Into<Value>) -> Predicate {
        Predicate::Compare(self, operator, value.into())
    }

    pub fn equals(self, value: impl Into<Value>) -> Predicate {
        self.compare(Operator::Equal, value)
    }

    pub fn at_least(self, value: impl Into<Value>) -> Predicate {
        self.compare(Operator::AtLeast, value)
    }

    pub fn at_most(self, value: impl Into<Value>) -> Predicate {
        self.compare(Operator::AtMost, value)
    }

    pub fn one_of<Item: Into<Value>>(self, values: impl IntoIterator<Item = Item>) -> Predicate {
        Predicate::OneOf(self, values.into_iter().map(Into::into).collect())
    }
}

impl Test {
    pub fn equals(text: &str) -> Self {
        Self::Compare(Operator::Equal, text.into())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<TraceId> for Value {
    fn from(id: TraceId) -> Self {
        Self::Text(id.to_string())
    }
}

impl From<SpanId> for Value {
    fn from(id: SpanId) -> Self {
        Self::SpanId(id)
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Self::Number(number.into())
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Number(number.into())
    }
}
