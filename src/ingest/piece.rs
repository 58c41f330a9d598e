//! What an encoder gives the writer.

/// A part of a batch, ready to insert. An ordinary batch is one piece. One that grows when it is
/// encoded is several, and each is inserted and freed before the next is made.
pub struct Piece<Rows> {
    pub rows: Rows,
    /// How many spans, or other items, the rows hold.
    pub items: u64,
    /// About how much memory the rows take.
    pub bytes: usize,
    /// Encodes the next piece, unless this is the last.
    pub next: Option<Box<dyn FnOnce() -> Self + Send>>,
}
