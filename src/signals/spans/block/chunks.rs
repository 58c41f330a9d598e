//! Takes the long attribute values out of a piece's rows, and cuts them into chunks that repeat.
//!
//! The cuts depend on the text around them, so a history that has grown by one message has nearly
//! all the chunks of the last one. `spans::text` stores each chunk once.

use std::ops::Range;
use std::sync::LazyLock;

use bytes::{BufMut, Bytes};
use foldhash::HashMap;
use mincdc::{MinCdcHash4, SliceChunker};
use twox_hash::XxHash3_128;

use super::rows::Row;
use crate::clickhouse::native::{Block, put_string, put_varint, varint_len};

/// Stands for a shared value in the column `attributes`. It is not UTF-8, so no text equals it.
pub const SHARED: u8 = 0xff;
/// A shorter value is never shared.
pub const MIN_SHARED_BYTES: usize = 256;
/// A chunk also holds this much of what follows it, so a phrase of this size is whole in some chunk.
pub const OVERLAP_BYTES: usize = 64;
/// Only the last chunk of a value is shorter.
pub const MIN_CHUNK_BYTES: usize = 384;
const MAX_CHUNK_BYTES: usize = 1536;
/// A trace takes the ids of its chunks this many at a time, so that merges bring its text together.
/// That makes it compress well, and quick to fetch.
pub const IDS_PER_RUN: u32 = 64;
/// A span with less in its long values, such as one SQL statement, keeps them.
const MIN_SPAN_BYTES: usize = 1024;
/// A span gets a byte of ballast for every eight shared bytes beyond this.
const UNBALLASTED_BYTES: usize = 64 << 10;

/// Never stored, and keyed by a secret of this process so that nobody can make two that are equal.
pub type Digest = [u64; 2];

pub struct Chunk {
    pub digest: Digest,
    pub received_day: u16,
    /// A hash of the first trace that has it.
    pub trace: u64,
    pub overlap: u8,
    place: Range<usize>,
}

impl Chunk {
    /// Without its overlap.
    pub fn bytes(&self) -> usize {
        self.place.len() - usize::from(self.overlap)
    }
}

#[derive(Default)]
pub struct Chunks {
    /// Each once for a day of receipt.
    pub distinct: Vec<Chunk>,
    /// A `String` column of those, with their overlaps.
    texts: Bytes,
    /// The chunks of every shared value in turn, by their places in `distinct`.
    uses: Vec<u32>,
    /// For each shared value, its place in the column of values, and where it ends in `uses`.
    values: Vec<(usize, usize)>,
    /// For each row that has any, its number, its count of attributes and its ballast.
    rows: Vec<(usize, usize, usize)>,
    /// For each attribute of those rows, where it ends in `uses`.
    attribute_ends: Vec<u8>,
    shared_bytes: usize,
}

#[derive(Default)]
pub struct Chunker {
    found: Chunks,
    texts: Vec<u8>,
    numbers: HashMap<(Digest, u16), u32>,
}

impl Chunker {
    /// `values` are the places of one row's values, at the end of the `String` column `column`.
    #[inline]
    pub fn take(
        &mut self,
        number: usize,
        row: &Row,
        values: &[Range<usize>],
        column: &mut Vec<u8>,
    ) {
        let lengths = values.iter().map(Range::len);
        let bytes: usize = lengths.filter(|len| *len >= MIN_SHARED_BYTES).sum();
        if bytes >= MIN_SPAN_BYTES {
            if self.texts.is_empty() {
                self.texts.reserve(column.capacity());
            }
            self.found.shared_bytes += bytes;
            let ballast = bytes.saturating_sub(UNBALLASTED_BYTES) / 8;
            self.found.rows.push((number, values.len(), ballast));
            self.take_long(row, values, column);
        }
    }

    fn take_long(&mut self, row: &Row, values: &[Range<usize>], column: &mut Vec<u8>) {
        let mut end = values.first().map_or(0, |first| with_length(first).start);
        for value in values {
            if value.len() < MIN_SHARED_BYTES {
                column.copy_within(with_length(value), end);
                end += with_length(value).len();
            } else {
                self.cut(row, &column[value.clone()]);
                self.found.values.push((end, self.found.uses.len()));
                column[end..end + 2].copy_from_slice(&[1, SHARED]);
                end += 2;
            }
            self.found
                .attribute_ends
                .put_u64_le(self.found.uses.len() as u64);
        }
        column.truncate(end);
    }

    fn cut(&mut self, row: &Row, value: &[u8]) {
        let mut start = 0;
        while start < value.len() {
            let rest = &value[start..];
            // With room for a last chunk, which would otherwise often be tiny.
            let len = match rest.len() <= MAX_CHUNK_BYTES {
                true => None,
                false => first_cut(rest),
            };
            let end = character_start(rest, len.unwrap_or(rest.len()));
            let overlap = character_start(rest, end + OVERLAP_BYTES) - end;
            self.add(row, &rest[..end + overlap], overlap as u8);
            start += end;
        }
    }

    fn add(&mut self, row: &Row, text: &[u8], overlap: u8) {
        let (digest, received_day) = (digest(text, overlap), row.received_day());
        let add = || {
            put_string(&mut self.texts, text);
            self.found.distinct.push(Chunk {
                digest,
                received_day,
                trace: (row.trace_id >> 64) as u64 ^ row.trace_id as u64,
                overlap,
                place: self.texts.len() - text.len()..self.texts.len(),
            });
            self.found.distinct.len() as u32 - 1
        };
        let number = self.numbers.entry((digest, received_day));
        self.found.uses.push(*number.or_insert_with(add));
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.found.shared_bytes
    }

    pub fn finish(mut self) -> Chunks {
        self.texts.shrink_to_fit();
        self.found.texts = self.texts.into();
        self.found
    }
}

impl Chunks {
    /// The data of a `String` column, without a copy. `wanted` are places in `distinct`, in order.
    pub fn column_of(&self, wanted: &[usize]) -> Vec<Bytes> {
        let place = |at: usize| with_length(&self.distinct[at].place);
        let runs = wanted.chunk_by(|a, b| a + 1 == *b);
        let runs = runs.map(|run| place(run[0]).start..place(run[run.len() - 1]).end);
        runs.map(|run| self.texts.slice(run)).collect()
    }

    /// The size of the values that were taken out.
    pub fn bytes(&self) -> usize {
        self.shared_bytes
    }

    /// The column of values as it was before any was taken out.
    pub fn put_back(&self, column: &[u8]) -> Vec<u8> {
        let mut whole = Vec::with_capacity(column.len() + self.shared_bytes);
        let (mut copied, mut used) = (0, 0);
        for &(place, end) in &self.values {
            whole.extend_from_slice(&column[copied..place]);
            let parts = self.uses[used..end].iter().map(|number| {
                let chunk = &self.distinct[*number as usize];
                &self.texts[chunk.place.start..][..chunk.bytes()]
            });
            put_varint(&mut whole, parts.clone().map(|it| it.len() as u64).sum());
            parts.for_each(|part| whole.extend_from_slice(part));
            (copied, used) = (place + 2, end);
        }
        whole.extend_from_slice(&column[copied..]);
        whole
    }

    /// Adds the columns that refer to the chunks. `ids` has one for each of `distinct`.
    pub fn add_to(&self, block: &mut Block, ids: &[u64]) {
        let (mut ends, mut ballast, mut attributes) = (Vec::new(), Vec::new(), 0);
        let mut shared = self.rows.iter().peekable();
        for number in 0..block.rows() {
            let row = shared.next_if(|row| row.0 == number);
            let (_, count, zeros) = row.copied().unwrap_or_default();
            attributes += count;
            ends.put_u64_le(attributes as u64);
            put_varint(&mut ballast, zeros as u64);
            ballast.put_bytes(0, zeros);
        }
        ends.extend_from_slice(&self.attribute_ends);
        let uses = self.uses.iter().map(|number| ids[*number as usize]);
        let uses = uses.flat_map(u64::to_le_bytes).collect();
        block.array("text_chunks", "Array(Array(UInt64))", ends, uses);
        block.plain("ballast", "String", ballast);
    }
}

/// The place of a value of a `String` column, from that of its text.
fn with_length(text: &Range<usize>) -> Range<usize> {
    text.start - varint_len(text.len())..text.end
}

fn first_cut(text: &[u8]) -> Option<usize> {
    let mut chunks = SliceChunker::new(text, MIN_CHUNK_BYTES, MAX_CHUNK_BYTES, MinCdcHash4::new());
    chunks.next().map(|chunk| chunk.len())
}

/// The first place from `at` on that is not within a character.
fn character_start(text: &[u8], at: usize) -> usize {
    let is_within = |byte: &&u8| **byte & 0xc0 == 0x80;
    let rest = text.get(at..).unwrap_or_default();
    text.len()
        .min(at + rest.iter().take(3).take_while(is_within).count())
}

fn digest(text: &[u8], overlap: u8) -> Digest {
    static SECRET: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let random = std::iter::repeat_with(uuid::Uuid::new_v4);
        random.take(12).flat_map(uuid::Uuid::into_bytes).collect()
    });
    let hash = XxHash3_128::oneshot_with_secret(&SECRET, text).expect("the secret is long enough");
    [(hash >> 64) as u64, hash as u64 ^ u64::from(overlap)]
}
