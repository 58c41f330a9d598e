//! What the files of `schema/` say, and the DDL that follows from it. It runs nothing.

mod ddl;
mod files;
mod parse;
#[cfg(test)]
mod tests;
mod versions;

pub use ddl::{Shards, Target, keeper_path};
pub use versions::Schema;
