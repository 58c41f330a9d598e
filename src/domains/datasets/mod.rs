//! Datasets, whose items keep every version.

mod domain;
mod items;
mod purge;
mod reads;
mod records;

pub use domain::{Datasets, Scope};
pub use purge::PurgeProgress;
pub use records::{Dataset, Item, Version};
