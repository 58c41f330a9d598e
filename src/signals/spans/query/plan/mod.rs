//! A filter's TraceQL, divided into what ClickHouse tests and what is left for `trees`.
//!
//! A query that is about one span at a time becomes a [`Predicate`](super::Predicate), and nothing is
//! left. Any other becomes a predicate that finds its candidates, and one more for each of its tests.

mod candidates;
mod fields;
mod lowering;
mod planner;
mod program;
#[cfg(test)]
mod tests;

pub(super) use fields::{measure_of, of_some_span, scorer_of, stored};
pub(super) use planner::Plan;
pub(super) use program::{Program, Slot};
