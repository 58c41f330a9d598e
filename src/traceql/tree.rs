//! The syntax tree.

use std::ops::Range;

use super::error::Error;
use super::field::Field;
use super::value::{Arithmetic, Comparison, Value};

/// Bytes of the query's text. No two expressions of a query have the same.
pub type Place = Range<usize>;

#[derive(Clone, Debug)]
pub struct Query {
    pub text: String,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub enum Body {
    Spans(Pipeline),
    Metrics(Metrics),
}

/// Each stage takes the sets of spans that the one before gave, and the first the whole trace.
#[derive(Clone, Debug)]
pub struct Pipeline(pub Vec<Stage>);

#[derive(Clone, Debug)]
pub enum Stage {
    Sets(Sets),
    /// Keeps the sets for which a comparison of aggregates holds.
    Having(Expr),
    By(Expr),
    Coalesce,
    /// Each is a field.
    Select(Vec<Expr>),
}

#[derive(Clone, Debug)]
pub enum Sets {
    Filter(Expr),
    Pipeline(Pipeline),
    Both(Box<Sets>, Box<Sets>),
    Either(Box<Sets>, Box<Sets>),
    Related(Box<Sets>, Relation, Returns, Box<Sets>),
}

/// What a span on the right is to one on the left.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relation {
    Child,
    Descendant,
    Parent,
    Ancestor,
    Sibling,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Returns {
    /// The spans on the right that have the relation.
    Related,
    /// Those, and their relatives on the left.
    BothSides,
    /// The spans on the right that lack it.
    Unrelated,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub place: Place,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// Also arithmetic on literals, which is done while parsing.
    Literal(Value),
    Field(Field),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    All(Vec<Expr>),
    Any(Vec<Expr>),
    Compare(Box<Expr>, Comparison, Box<Expr>),
    Compute(Box<Expr>, Arithmetic, Box<Expr>),
    /// Only `count` has no argument.
    Aggregate(Aggregate, Option<Box<Expr>>),
    /// An aggregate of all the spans that a pipeline leaves.
    After(Pipeline, Box<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aggregate {
    Count,
    Avg,
    Min,
    Max,
    Sum,
}

#[derive(Clone, Debug)]
pub enum Metrics {
    Number(f64),
    Of {
        spans: Pipeline,
        function: Function,
        /// Each is a field.
        by: Vec<Expr>,
    },
    Compute(Box<Metrics>, Arithmetic, Box<Metrics>),
    Keep(Box<Metrics>, Keep),
}

/// Its expressions are fields.
#[derive(Clone, Debug)]
pub enum Function {
    Rate,
    /// Only `count_over_time` has no argument.
    OverTime(Aggregate, Option<Expr>),
    Quantiles(Expr, Vec<f64>),
    Histogram(Expr),
    Compare(Compare),
}

#[derive(Clone, Debug)]
pub struct Compare {
    pub selection: Expr,
    /// Values for each attribute.
    pub top: Option<u64>,
    /// Unix nanoseconds in which the selection's spans must start.
    pub during: Option<(u64, u64)>,
}

/// Which points of each step remain.
#[derive(Clone, Copy, Debug)]
pub enum Keep {
    Top(u64),
    Bottom(u64),
    Where(Comparison, f64),
}

impl Relation {
    pub fn inverse(self) -> Self {
        match self {
            Self::Child => Self::Parent,
            Self::Parent => Self::Child,
            Self::Descendant => Self::Ancestor,
            Self::Ancestor => Self::Descendant,
            Self::Sibling => Self::Sibling,
        }
    }
}

impl Query {
    pub fn for_spans(self) -> Result<Self, Error> {
        let why = "expected a query for spans, but this one computes metrics";
        match self.body {
            Body::Spans(_) => Ok(self),
            Body::Metrics(_) => Err(self.mistake(0, why)),
        }
    }

    /// `offset` is in bytes.
    pub fn mistake(&self, offset: usize, why: &str) -> Error {
        Error::at(&self.text, offset, why)
    }

    /// One of its pipelines, as a query of its own.
    pub fn part(&self, pipeline: Pipeline) -> Self {
        let (text, body) = (self.text.clone(), Body::Spans(pipeline));
        Self { text, body }
    }

    pub fn source(&self, expr: &Expr) -> &str {
        self.text[expr.place.clone()].trim_end()
    }
}

impl Expr {
    pub fn literal(&self) -> Option<&Value> {
        match &self.kind {
            Kind::Literal(value) => Some(value),
            _ => None,
        }
    }

    pub fn field(&self) -> Option<&Field> {
        match &self.kind {
            Kind::Field(field) => Some(field),
            _ => None,
        }
    }

    /// The expressions directly within it.
    pub fn operands(&self) -> Vec<&Self> {
        match &self.kind {
            Kind::Literal(_) | Kind::Field(_) => Vec::new(),
            Kind::Not(inner) | Kind::Negate(inner) => vec![inner],
            Kind::All(parts) | Kind::Any(parts) => parts.iter().collect(),
            Kind::Compare(left, _, right) | Kind::Compute(left, _, right) => vec![left, right],
            Kind::Aggregate(_, argument) => Vec::from_iter(argument.as_deref()),
            Kind::After(pipeline, aggregate) => [pipeline.expressions(), vec![aggregate]].concat(),
        }
    }

    /// Itself if it is a field, and otherwise the fields within it.
    pub fn fields(&self) -> Vec<&Self> {
        match self.field() {
            Some(_) => vec![self],
            None => self.operands().into_iter().flat_map(Self::fields).collect(),
        }
    }
}

impl Pipeline {
    /// Its stages, and those of the pipelines within its sets.
    pub fn stages(&self) -> Vec<&Stage> {
        let mut all = Vec::new();
        for stage in &self.0 {
            all.push(stage);
            if let Stage::Sets(sets) = stage {
                let inner = sets.leaves().into_iter().filter_map(|leaf| match leaf {
                    Sets::Pipeline(inner) => Some(inner.stages()),
                    _ => None,
                });
                all.extend(inner.flatten());
            }
        }
        all
    }

    /// The outermost expressions of [`Self::stages`].
    pub fn expressions(&self) -> Vec<&Expr> {
        let stages = self.stages().into_iter();
        stages.flat_map(Stage::expressions).collect()
    }
}

impl Stage {
    /// Without those of the pipelines within it.
    pub fn expressions(&self) -> Vec<&Expr> {
        match self {
            Self::Sets(sets) => {
                let filters = sets.leaves().into_iter().filter_map(|leaf| match leaf {
                    Sets::Filter(test) => Some(test),
                    _ => None,
                });
                filters.collect()
            }
            Self::Having(expr) | Self::By(expr) => vec![expr],
            Self::Coalesce => Vec::new(),
            Self::Select(fields) => fields.iter().collect(),
        }
    }
}

impl Sets {
    /// The filters and pipelines that its operators join.
    fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::Filter(_) | Self::Pipeline(_) => vec![self],
            Self::Both(left, right)
            | Self::Either(left, right)
            | Self::Related(left, _, _, right) => [left.leaves(), right.leaves()].concat(),
        }
    }
}
