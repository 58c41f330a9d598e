//! Experiments over a dataset, and their result for each item.

mod cascade;
mod compare;
mod domain;
mod import;
mod prune;
mod records;
mod results;

pub use compare::{Average, Comparison, ItemComparison, ItemOrder, ScorePair};
pub use domain::Experiments;
pub use import::ExperimentImport;
pub use prune::Pruned;
pub use records::{Experiment, ItemPurge, ItemResult};
pub use results::ReviewCounts;
