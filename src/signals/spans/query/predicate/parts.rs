//! What a predicate can name of a span, and how it can test that.

use serde_json::Number;

use crate::clickhouse::Sql;
use crate::signals::spans::ids::{SpanId, TraceId};
use crate::traceql::Arithmetic;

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
    SpanIdHex,
    ParentIdHex,
    Service,
    Name,
    /// OTLP's number.
    Kind,
    /// OTLP's number.
    Status,
    StatusMessage,
    ScopeName,
    ScopeVersion,
    TraceState,
    StartNanos,
    EndMillis,
    ReceivedMicros,
    DurationNanos,
    Operation,
    Provider,
    Model,
    Agent,
    Tool,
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
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Span,
    Resource,
    Scope,
    Event,
    Link,
}

#[derive(Clone)]
pub enum Test {
    Exists,
    /// Against a number, an attribute that is not a number fails.
    Compare(Operator, Value),
    Contains(String),
    /// With whether the whole text must match the regular expression, or must not.
    Matches(String, bool),
    /// The others go by a value's text, whatever its type.
    Typed(Type, Box<Test>),
    /// It is an array.
    SomeElement(Box<Test>),
    EveryElement(Box<Test>),
}

#[derive(Clone, Copy)]
pub enum Type {
    /// Also bytes, as base64.
    Text,
    Number,
    Bool,
}

#[derive(Clone, Copy)]
pub enum Member {
    EventName,
    /// Since the span's start.
    EventNanos,
    LinkTraceId,
    LinkSpanId,
}

/// A value in a span's own row.
#[derive(Clone)]
pub enum Stored {
    Column(Column),
    Attribute(Owner, String),
    Member(Member),
    /// The second, for a span that lacks the first.
    Else(Box<Stored>, Box<Stored>),
}

#[derive(Clone)]
pub enum Term {
    Integer(i64),
    Float(f64),
    Stored(Stored),
    Compute(Box<Term>, Arithmetic, Box<Term>),
}

#[derive(Clone, Copy)]
pub enum Measure {
    InputTokens,
    OutputTokens,
    Tokens,
    Cost,
}

/// The span is a model call with this measure, or its trace has such calls.
#[derive(Clone)]
pub struct UsageTest {
    /// From `source::model_calls`.
    pub calls: Sql,
    pub measure: Measure,
    pub of_trace: bool,
    pub bound: Option<(Operator, Value)>,
}

impl Member {
    pub fn owner(self) -> Owner {
        match self {
            Self::EventName | Self::EventNanos => Owner::Event,
            Self::LinkTraceId | Self::LinkSpanId => Owner::Link,
        }
    }
}

impl Column {
    /// Whether its empty text means that the span has none.
    pub fn is_optional(self) -> bool {
        use Column::{Agent, Model, Operation, ParentIdHex, Provider, ThreadId, Tool, UserId};
        matches!(
            self,
            ParentIdHex | Operation | Provider | Model | Agent | Tool | ThreadId | UserId
        )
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
