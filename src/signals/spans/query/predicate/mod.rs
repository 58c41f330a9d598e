//! What a query asks of a span, as data. Every kind of filter is translated to this tree, and only
//! `source` translates it to SQL.

mod parts;
mod tree;

pub use parts::{
    Column, Flag, Measure, Member, Operator, Owner, Stored, Term, Test, Type, UsageTest, Value,
};
pub use tree::Predicate;
