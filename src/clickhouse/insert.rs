//! The rows of one `INSERT`.

use bytes::Bytes;

/// An insert, held whole in memory so that it can be retried.
pub struct Insert {
    pub table: &'static str,
    /// What follows the table's name, such as `FORMAT Native`.
    pub clause: String,
    /// The deduplication token, which identifies the rows. The table's name is added to it.
    pub token: String,
    pub data: Vec<Bytes>,
}
