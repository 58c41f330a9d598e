//! Datasets, whose items keep every version.

mod domain;
mod import;
mod items;
mod purge;
mod reads;
mod records;

pub use domain::{DatasetQuery, Datasets, Scope};
pub use import::DatasetImport;
pub use purge::PurgeProgress;
pub use records::{Dataset, Item, Version};
