//! TraceQL: text to a checked syntax tree. `docs/traceql.md` is the language's manual.

mod build;
mod check;
mod error;
mod field;
mod grammar;
mod literal;
#[cfg(test)]
mod tests;
mod tree;
mod value;

pub use error::Error;
pub use field::{Field, Intrinsic, Scope};
pub use grammar::parse;
pub use literal::quoted;
pub use tree::{
    Aggregate, Body, Compare, Expr, Function, Keep, Kind, Metrics, Pipeline, Place, Query,
    Relation, Returns, Sets, Stage,
};
pub use value::{Arithmetic, Comparison, Type, Value};
