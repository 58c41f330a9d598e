//! The language's values, with their comparisons and arithmetic.

use std::cmp::Ordering;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// In nanoseconds.
    Duration(i64),
    Text(String),
    /// OTLP's number.
    Status(u8),
    /// OTLP's number.
    Kind(u8),
    /// An attribute's array or map, as JSON. No literal is one.
    Json(String),
}

/// What an expression is known to give before it is run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Nil,
    Bool,
    /// Also a duration.
    Number,
    Text,
    Status,
    Kind,
    /// An attribute's.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Matches,
    NotMatches,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
}

impl Type {
    pub fn name(self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::Bool => "true or false",
            Self::Number => "a number",
            Self::Text => "a string",
            Self::Status => "a status",
            Self::Kind => "a kind",
            Self::Unknown => "an attribute",
        }
    }
}

impl Comparison {
    /// The same test with its sides swapped.
    pub fn flipped(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            other => other,
        }
    }

    pub fn is_equality(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual)
    }

    pub fn is_pattern(self) -> bool {
        matches!(self, Self::Matches | Self::NotMatches)
    }

    /// False for values of different types, for nil, and for patterns, which are not run here.
    pub fn holds(self, left: &Value, right: &Value) -> bool {
        use Value::{Bool, Duration, Int, Kind, Status, Text};
        let order = match (left, right) {
            (Int(a) | Duration(a), Int(b) | Duration(b)) => Some(a.cmp(b)),
            (Text(a), Text(b)) => Some(a.cmp(b)),
            (Bool(a), Bool(b)) if self.is_equality() => Some(a.cmp(b)),
            (Status(a), Status(b)) | (Kind(a), Kind(b)) if self.is_equality() => Some(a.cmp(b)),
            _ => match left.number().zip(right.number()) {
                Some((a, b)) => a.partial_cmp(&b),
                None => return false,
            },
        };
        match self {
            Self::Equal => order.is_some_and(Ordering::is_eq),
            Self::NotEqual => order.is_none_or(Ordering::is_ne),
            Self::Less => order.is_some_and(Ordering::is_lt),
            Self::AtMost => order.is_some_and(Ordering::is_le),
            Self::Greater => order.is_some_and(Ordering::is_gt),
            Self::AtLeast => order.is_some_and(Ordering::is_ge),
            Self::Matches | Self::NotMatches => false,
        }
    }
}

impl Arithmetic {
    /// Nil unless both are numbers, and for a division by zero.
    pub fn apply(self, left: &Value, right: &Value) -> Value {
        let Some((a, b)) = left.number().zip(right.number()) else {
            return Value::Nil;
        };
        let exact = match (left, right) {
            (Value::Int(a), Value::Int(b)) => self.of_integers(*a, *b).map(Value::Int),
            (Value::Duration(a), Value::Duration(b))
                if matches!(self, Self::Add | Self::Subtract) =>
            {
                self.of_integers(*a, *b).map(Value::Duration)
            }
            _ => None,
        };
        exact.unwrap_or(match self {
            Self::Divide | Self::Remainder if b == 0.0 => Value::Nil,
            Self::Add => Value::Float(a + b),
            Self::Subtract => Value::Float(a - b),
            Self::Multiply => Value::Float(a * b),
            Self::Divide => Value::Float(a / b),
            Self::Remainder => Value::Float(a % b),
            Self::Power => Value::Float(a.powf(b)),
        })
    }

    fn of_integers(self, a: i64, b: i64) -> Option<i64> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide => a.checked_div(b),
            Self::Remainder => a.checked_rem(b),
            Self::Power => None,
        }
    }
}

impl Value {
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Int(whole) | Self::Duration(whole) => Some(*whole as f64),
            Self::Float(number) => Some(*number),
            _ => None,
        }
    }

    pub fn negated(&self) -> Self {
        match self {
            Self::Duration(nanos) => Self::Duration(nanos.saturating_neg()),
            other => Arithmetic::Subtract.apply(&Self::Int(0), other),
        }
    }

    pub fn r#type(&self) -> Type {
        match self {
            Self::Nil => Type::Nil,
            Self::Bool(_) => Type::Bool,
            Self::Int(_) | Self::Float(_) | Self::Duration(_) => Type::Number,
            Self::Text(_) => Type::Text,
            Self::Status(_) => Type::Status,
            Self::Kind(_) => Type::Kind,
            Self::Json(_) => Type::Unknown,
        }
    }
}
