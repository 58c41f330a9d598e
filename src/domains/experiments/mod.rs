//! Experiments over a dataset, and their result for each item.

mod cascade;
mod compare;
mod domain;
mod records;
mod results;

pub use compare::{Comparison, ItemComparison, ScorePair};
pub use domain::Experiments;
pub use records::{Experiment, ItemPurge, ItemResult};
pub use results::ReviewCounts;
