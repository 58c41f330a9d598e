//! Parses the files of `schema/`, and derives the DDL from them. It executes nothing.

mod ddl;
mod files;
mod parse;
#[cfg(test)]
mod tests;
mod versions;

pub use ddl::{Shards, Target, keeper_path};
pub use files::DICTIONARY;
pub use versions::Schema;
