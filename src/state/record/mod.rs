//! Records: Rust structs that are also rows of a table and JSON objects.

pub(super) mod codec;
pub(super) mod draft;
pub(super) mod row;
pub(super) mod table;
pub(super) mod value;
