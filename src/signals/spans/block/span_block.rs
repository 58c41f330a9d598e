//! A piece's rows of `span_rows`, before it is known whether their long values will be shared.

use super::chunks::Chunks;
use crate::clickhouse::Insert;
use crate::clickhouse::native::Block;

const TABLE: &str = "span_rows";

pub struct SpanBlock {
    /// It ends in the attributes, which lack their values.
    pub(super) block: Block,
    /// Without those that are in `chunks`.
    pub(super) values: Vec<u8>,
    pub chunks: Chunks,
    pub(super) token: String,
}

impl SpanBlock {
    /// With every value in its row.
    pub fn whole(mut self) -> Insert {
        self.block.continue_column(match self.chunks.bytes() {
            0 => self.values,
            _ => self.chunks.put_back(&self.values),
        });
        self.block.into_insert(TABLE, self.token)
    }

    /// `ids` has one for each distinct chunk.
    pub fn with_ids(mut self, ids: &[u64]) -> (Insert, Chunks) {
        self.block.continue_column(self.values);
        self.chunks.add_to(&mut self.block, ids);
        (self.block.into_insert(TABLE, self.token), self.chunks)
    }
}
