//! What scorers and evals made of an agent's work.

mod averages;
mod domain;
mod records;

pub use averages::{Averages, ItemScore};
pub use domain::{ScoreFilter, Scores};
pub use records::{Eval, Score};
