//! What a query can read of a span: attributes, intrinsics and scores.

use std::fmt;

use super::literal::quoted;
use super::value::Type;

#[derive(Clone, Debug, PartialEq)]
pub enum Field {
    Attribute(Scope, String),
    Intrinsic(Intrinsic),
    /// The mean of the trace's scores by this scorer.
    Score(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    /// The span's, or else its resource's.
    Any,
    Span,
    Resource,
    Event,
    Link,
    Instrumentation,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intrinsic {
    Name,
    Status,
    StatusMessage,
    Kind,
    Duration,
    SpanId,
    ParentId,
    ChildCount,
    NestedSetLeft,
    NestedSetRight,
    NestedSetParent,
    TraceId,
    TraceDuration,
    RootName,
    RootService,
    EventName,
    EventTimeSinceStart,
    LinkTraceId,
    LinkSpanId,
    InstrumentationName,
    InstrumentationVersion,
    Operation,
    Provider,
    Model,
    Agent,
    Tool,
    InputTokens,
    OutputTokens,
    Tokens,
    Cost,
    TraceInputTokens,
    TraceOutputTokens,
    TraceTokens,
    TraceCost,
    User,
    Conversation,
    Score,
}

/// An intrinsic's first name is the one that is shown.
const INTRINSICS: &[(&str, Intrinsic, Type)] = &[
    ("span:name", Intrinsic::Name, Type::Text),
    ("span:status", Intrinsic::Status, Type::Status),
    ("span:statusMessage", Intrinsic::StatusMessage, Type::Text),
    ("span:kind", Intrinsic::Kind, Type::Kind),
    ("span:duration", Intrinsic::Duration, Type::Number),
    ("span:id", Intrinsic::SpanId, Type::Text),
    ("span:parentID", Intrinsic::ParentId, Type::Text),
    ("span:childCount", Intrinsic::ChildCount, Type::Number),
    ("span:operation", Intrinsic::Operation, Type::Text),
    ("span:provider", Intrinsic::Provider, Type::Text),
    ("span:model", Intrinsic::Model, Type::Text),
    ("span:agent", Intrinsic::Agent, Type::Text),
    ("span:tool", Intrinsic::Tool, Type::Text),
    ("span:inputTokens", Intrinsic::InputTokens, Type::Number),
    ("span:outputTokens", Intrinsic::OutputTokens, Type::Number),
    ("span:tokens", Intrinsic::Tokens, Type::Number),
    ("span:cost", Intrinsic::Cost, Type::Number),
    ("trace:id", Intrinsic::TraceId, Type::Text),
    ("trace:duration", Intrinsic::TraceDuration, Type::Number),
    ("trace:rootName", Intrinsic::RootName, Type::Text),
    ("trace:rootService", Intrinsic::RootService, Type::Text),
    (
        "trace:inputTokens",
        Intrinsic::TraceInputTokens,
        Type::Number,
    ),
    (
        "trace:outputTokens",
        Intrinsic::TraceOutputTokens,
        Type::Number,
    ),
    ("trace:tokens", Intrinsic::TraceTokens, Type::Number),
    ("trace:cost", Intrinsic::TraceCost, Type::Number),
    ("trace:user", Intrinsic::User, Type::Text),
    ("trace:conversation", Intrinsic::Conversation, Type::Text),
    ("trace:score", Intrinsic::Score, Type::Number),
    ("event:name", Intrinsic::EventName, Type::Text),
    (
        "event:timeSinceStart",
        Intrinsic::EventTimeSinceStart,
        Type::Number,
    ),
    ("link:traceID", Intrinsic::LinkTraceId, Type::Text),
    ("link:spanID", Intrinsic::LinkSpanId, Type::Text),
    (
        "instrumentation:name",
        Intrinsic::InstrumentationName,
        Type::Text,
    ),
    (
        "instrumentation:version",
        Intrinsic::InstrumentationVersion,
        Type::Text,
    ),
    ("nestedSetLeft", Intrinsic::NestedSetLeft, Type::Number),
    ("nestedSetRight", Intrinsic::NestedSetRight, Type::Number),
    ("nestedSetParent", Intrinsic::NestedSetParent, Type::Number),
];

const SHORT_NAMES: &[(&str, Intrinsic)] = &[
    ("name", Intrinsic::Name),
    ("status", Intrinsic::Status),
    ("statusMessage", Intrinsic::StatusMessage),
    ("kind", Intrinsic::Kind),
    ("duration", Intrinsic::Duration),
    ("traceDuration", Intrinsic::TraceDuration),
    ("rootName", Intrinsic::RootName),
    ("rootServiceName", Intrinsic::RootService),
];

impl Intrinsic {
    pub(super) fn named(name: &str) -> Option<Self> {
        let long = INTRINSICS.iter().map(|(name, it, _)| (*name, *it));
        let mut all = long.chain(SHORT_NAMES.iter().copied());
        all.find_map(|(known, it)| (known == name).then_some(it))
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        INTRINSICS.iter().map(|(name, ..)| *name)
    }

    fn entry(self) -> (&'static str, Type) {
        let found = INTRINSICS.iter().find(|(_, it, _)| *it == self);
        found.map_or(("", Type::Unknown), |(name, _, r#type)| (name, *r#type))
    }
}

impl Field {
    pub fn r#type(&self) -> Type {
        match self {
            Self::Attribute(..) => Type::Unknown,
            Self::Intrinsic(intrinsic) => intrinsic.entry().1,
            Self::Score(_) => Type::Number,
        }
    }
}

/// Whether it may stand in an attribute's name without quotes.
pub(super) fn is_name_char(letter: char) -> bool {
    !letter.is_whitespace() && !"{}()=~!<>&|^,\"".contains(letter)
}

/// As a query would name it.
impl fmt::Display for Field {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (prefix, key) = match self {
            Self::Intrinsic(intrinsic) => return out.write_str(intrinsic.entry().0),
            Self::Score(scorer) => ("score", scorer),
            Self::Attribute(Scope::Any, key) => ("", key),
            Self::Attribute(Scope::Span, key) => ("span", key),
            Self::Attribute(Scope::Resource, key) => ("resource", key),
            Self::Attribute(Scope::Event, key) => ("event", key),
            Self::Attribute(Scope::Link, key) => ("link", key),
            Self::Attribute(Scope::Instrumentation, key) => ("instrumentation", key),
        };
        let starts_well = key.starts_with(|first: char| !first.is_ascii_digit());
        if starts_well && key.chars().all(is_name_char) {
            return write!(out, "{prefix}.{key}");
        }
        write!(out, "{prefix}.{}", quoted(key))
    }
}
