//! The tree, and ways to build one.

use super::parts::{Column, Flag, Member, Operator, Owner, Term, Test, UsageTest, Value};

#[derive(Clone)]
pub enum Predicate {
    /// True if the list is empty.
    All(Vec<Predicate>),
    /// False if the list is empty.
    Any(Vec<Predicate>),
    Not(Box<Predicate>),
    /// Some span of the same trace, at any time, meets this.
    SomeSpan(Box<Predicate>),
    /// At least so many stored copies in the same trace meet this. Replaced ones count, so it only
    /// narrows a search down.
    SomeCopies(u64, Box<Predicate>),
    /// The nanoseconds from the first start to the last end of the trace's spans that meet this.
    TraceLasts(Box<Predicate>, Operator, Value),
    Usage(Box<UsageTest>),
    /// Its `source::SPAN_KEY` is one of these.
    Keys(Vec<u64>),
    Is(Flag),
    Compare(Column, Operator, Value),
    OneOf(Column, Vec<Value>),
    /// The whole text matches this regular expression.
    Matches(Column, String),
    /// Both are numbers, or both strings or booleans, and they compare so.
    Relates(Term, Operator, Term),
    /// Some event or link passes the test.
    Member(Member, Test),
    /// The attribute with this key exists and passes the test. Of events or links, any one may.
    Attribute(Owner, String, Test),
    /// The value of some attribute of the span contains this text, in either case.
    Mentions(String),
    /// Or its name does, its status message, an event, or a value of its resource.
    MentionsAnywhere(String),
}

impl Predicate {
    pub const TRUE: Self = Self::All(Vec::new());

    pub const FALSE: Self = Self::Any(Vec::new());

    pub fn constant(holds: bool) -> Self {
        if holds { Self::TRUE } else { Self::FALSE }
    }

    pub fn is_true(&self) -> bool {
        self.conjuncts().is_empty()
    }

    pub fn is_false(&self) -> bool {
        matches!(self, Self::Any(parts) if parts.is_empty())
    }

    /// Like [`Self::all`], without constants and without lists in lists.
    pub fn simplest_all(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut flat = Vec::new();
        for part in parts {
            match part {
                Self::All(inner) => flat.extend(inner),
                _ if part.is_false() => return Self::FALSE,
                _ => flat.push(part),
            }
        }
        <[Self; 1]>::try_from(flat).map_or_else(Self::All, |[only]| only)
    }

    pub fn simplest_any(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut flat = Vec::new();
        for part in parts {
            match part {
                Self::Any(inner) => flat.extend(inner),
                _ if part.is_true() => return Self::TRUE,
                _ => flat.push(part),
            }
        }
        <[Self; 1]>::try_from(flat).map_or_else(Self::Any, |[only]| only)
    }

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

    /// An attribute of the span, of its resource or of one of its events compares so, by its text.
    /// In an array some element must, and for `!=` all.
    pub fn some_attribute(key: &str, operator: Operator, value: Value) -> Self {
        let of = |owner| {
            let passes = |test| Self::Attribute(owner, key.to_owned(), test);
            let test = |operator| Test::Compare(operator, value.clone());
            let element = |operator| passes(Test::SomeElement(Box::new(test(operator))));
            match operator {
                Operator::NotEqual => {
                    passes(test(operator)).and(element(Operator::Equal).is(false))
                }
                _ => Self::any([passes(test(operator)), element(operator)]),
            }
        };
        Self::simplest_any([Owner::Span, Owner::Resource, Owner::Event].map(of))
    }

    /// The predicates directly within it.
    pub(in crate::signals::spans::query) fn parts(&self) -> &[Self] {
        match self {
            Self::All(parts) | Self::Any(parts) => parts,
            Self::Not(inner) | Self::SomeSpan(inner) | Self::SomeCopies(_, inner) => {
                std::slice::from_ref(inner)
            }
            _ => &[],
        }
    }

    /// The parts that must all hold, with nested lists flattened.
    pub(in crate::signals::spans::query) fn conjuncts(&self) -> Vec<&Self> {
        match self {
            Self::All(parts) => parts.iter().flat_map(Self::conjuncts).collect(),
            other => vec![other],
        }
    }

    /// Whether it tests only what summaries know of a span: its service, name, kind and status.
    pub(in crate::signals::spans::query) fn is_about_operations(&self) -> bool {
        match self {
            Self::All(_) | Self::Any(_) | Self::Not(_) => {
                self.parts().iter().all(Self::is_about_operations)
            }
            Self::Compare(column, ..) | Self::OneOf(column, _) | Self::Matches(column, _) => {
                matches!(
                    column,
                    Column::Service | Column::Name | Column::Kind | Column::Status
                )
            }
            _ => false,
        }
    }

    /// Whether it has a subquery that a shorter range does not make cheaper.
    pub(in crate::signals::spans::query) fn asks_about_other_spans(&self) -> bool {
        let own = matches!(self, Self::Usage(_)) || self.is_about_the_trace();
        own || self.parts().iter().any(Self::asks_about_other_spans)
    }

    /// Whether it is a subquery whose answer is the same for all spans of a trace.
    pub(in crate::signals::spans::query) fn is_about_the_trace(&self) -> bool {
        match self {
            Self::SomeSpan(_) | Self::SomeCopies(..) | Self::TraceLasts(..) => true,
            Self::Usage(test) => test.of_trace,
            _ => false,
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
