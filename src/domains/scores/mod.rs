//! Scores and evals: the ratings of an agent's work.

mod averages;
mod domain;
mod erasable;
mod of_traces;
mod records;

pub use averages::{Averages, ItemScore};
pub use domain::{ScoreFilter, Scores};
pub use records::{Eval, Score};
