//! The rows of one `INSERT`.

use bytes::Bytes;

/// It is held whole, so that it can be sent again.
pub struct Insert {
    pub table: &'static str,
    /// What follows the table's name, such as `FORMAT Native`.
    pub clause: String,
    /// Names the rows, so that retries do not pile up copies. The table's name is added.
    pub token: String,
    pub data: Vec<Bytes>,
}
