//! Column buffers in ClickHouse's Native format, the cheapest for it to read.
//!
//! The client crate's own block builder has no `LowCardinality`, which most of our columns use.

use bytes::{BufMut, Bytes};
use hashbrown::HashTable;
use std::hash::BuildHasher;

use crate::wire::close_field;

pub fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
pub fn varint_len(value: usize) -> usize {
    (value | 1).ilog2() as usize / 7 + 1
}

/// Appends one value of a `String` column.
#[inline]
pub fn put_string(column: &mut Vec<u8>, value: &[u8]) {
    put_varint(column, value.len() as u64);
    column.extend_from_slice(value);
}

/// Appends what `write` writes as one value of a `String` column, with no second copy of it, and
/// returns its length. Native prefixes a string with its length just as protobuf does a field.
#[inline]
pub fn put_written(column: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) -> usize {
    column.push(0);
    let start = column.len();
    write(column);
    let len = column.len() - start;
    close_field(column, start);
    len
}

/// A `LowCardinality(String)` column: each distinct value once, and a number for every row.
pub struct Dictionary {
    /// The distinct values, as a `String` column.
    values: Vec<u8>,
    lookup: HashTable<Entry>,
    hasher: foldhash::fast::RandomState,
    rows: Vec<u32>,
}

struct Entry {
    start: usize,
    len: u32,
    number: u32,
}

impl Entry {
    fn value<'a>(&self, values: &'a [u8]) -> &'a [u8] {
        &values[self.start..self.start + self.len as usize]
    }
}

impl Default for Dictionary {
    fn default() -> Self {
        Self {
            // Number 0 is the empty string, as in ClickHouse's own dictionaries.
            values: vec![0],
            lookup: HashTable::new(),
            hasher: foldhash::fast::RandomState::default(),
            rows: Vec::new(),
        }
    }
}

impl Dictionary {
    /// The number of `value`. New values are numbered in order, from 1.
    #[inline]
    pub fn intern(&mut self, value: &[u8]) -> u32 {
        if value.is_empty() {
            return 0;
        }
        let hash = self.hasher.hash_one(value);
        let same = |entry: &Entry| entry.value(&self.values) == value;
        match self.lookup.find(hash, same) {
            Some(entry) => entry.number,
            None => self.add(hash, value),
        }
    }

    #[cold]
    fn add(&mut self, hash: u64, value: &[u8]) -> u32 {
        put_string(&mut self.values, value);
        let number = self.lookup.len() as u32 + 1;
        let entry = Entry {
            start: self.values.len() - value.len(),
            len: value.len() as u32,
            number,
        };
        let rehash = |entry: &Entry| self.hasher.hash_one(entry.value(&self.values));
        self.lookup.insert_unique(hash, entry, rehash);
        number
    }

    #[inline]
    pub fn push_number(&mut self, number: u32) {
        self.rows.push(number);
    }

    #[inline]
    pub fn push(&mut self, value: &[u8]) {
        let number = self.intern(value);
        self.rows.push(number);
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// An estimate of the column's peak memory, which it reaches while it is copied into its block.
    #[inline]
    pub fn bytes(&self) -> usize {
        2 * self.values.len() + 4 * size_of::<Entry>() * self.lookup.len() + 6 * self.rows.len()
    }

    fn into_data(self) -> Vec<u8> {
        const HAS_ADDITIONAL_KEYS: u64 = 1 << 9;
        const NEEDS_UPDATE_DICTIONARY: u64 = 1 << 10;
        if self.rows.is_empty() {
            return Vec::new();
        }
        let distinct = self.lookup.len() + 1;
        let log2_width = u64::from(distinct > 0xff) + u64::from(distinct > 0xffff);
        let mut data = Vec::with_capacity(24 + self.values.len() + (self.rows.len() << log2_width));
        data.put_u64_le(log2_width | HAS_ADDITIONAL_KEYS | NEEDS_UPDATE_DICTIONARY);
        data.put_u64_le(distinct as u64);
        data.extend_from_slice(&self.values);
        data.put_u64_le(self.rows.len() as u64);
        let rows = self.rows.into_iter();
        match log2_width {
            0 => data.extend(rows.map(|number| number as u8)),
            1 => data.extend(rows.flat_map(|number| (number as u16).to_le_bytes())),
            _ => data.extend(rows.flat_map(u32::to_le_bytes)),
        }
        data
    }
}

/// A `Nullable(Float64)` column.
#[derive(Default)]
pub struct Nullable {
    is_null: Vec<u8>,
    values: Vec<u8>,
}

impl Nullable {
    pub fn push(&mut self, value: Option<f64>) {
        self.is_null.push(value.is_none().into());
        self.values.put_f64_le(value.unwrap_or(0.0));
    }

    pub fn push_nulls(&mut self, rows: usize) {
        self.is_null.put_bytes(1, rows);
        self.values.put_bytes(0, rows * 8);
    }
}

/// Precedes a column that has a dictionary anywhere in it.
const SHARED_DICTIONARIES: [u8; 8] = 1u64.to_le_bytes();

/// One block, kept in pieces so that no column is copied again.
pub struct Block {
    rows: usize,
    names: Vec<&'static str>,
    pieces: Vec<Bytes>,
}

impl Block {
    pub fn new(rows: usize) -> Self {
        Self {
            rows,
            names: Vec::new(),
            pieces: Vec::new(),
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// More data of the column that was added last.
    pub fn continue_column(&mut self, data: impl Into<Bytes>) {
        self.pieces.push(data.into());
    }

    fn start_column(&mut self, name: &'static str, data_type: &str, prefix: &[u8]) {
        let mut header = Vec::new();
        put_string(&mut header, name.as_bytes());
        put_string(&mut header, data_type.as_bytes());
        header.extend_from_slice(prefix);
        self.names.push(name);
        self.pieces.push(header.into());
    }

    /// A column of little-endian numbers, fixed strings, or values of [`put_string`].
    pub fn plain(&mut self, name: &'static str, data_type: &str, data: Vec<u8>) {
        self.start_column(name, data_type, &[]);
        self.pieces.push(data.into());
    }

    pub fn dictionary(&mut self, name: &'static str, column: Dictionary) {
        self.start_column(name, "LowCardinality(String)", &SHARED_DICTIONARIES);
        self.pieces.push(column.into_data().into());
    }

    pub fn nullable(&mut self, name: &'static str, column: Nullable) {
        self.start_column(name, "Nullable(Float64)", &[]);
        self.pieces
            .extend([column.is_null, column.values].map(Bytes::from));
    }

    /// An array of plain values, with `ends` as in [`Self::map`].
    pub fn array(&mut self, name: &'static str, data_type: &str, ends: Vec<u8>, items: Vec<u8>) {
        self.plain(name, data_type, ends);
        self.pieces.push(items.into());
    }

    /// `ends` holds the offsets: for each row, as a `u64`, the number of entries up to its end.
    pub fn map(&mut self, name: &'static str, ends: Vec<u8>, keys: Dictionary, values: Vec<u8>) {
        let data_type = "Map(LowCardinality(String), String)";
        self.start_column(name, data_type, &SHARED_DICTIONARIES);
        self.pieces
            .extend([ends, keys.into_data(), values].map(Bytes::from));
    }

    /// For a block in which no row replaces another.
    pub fn into_insert(mut self, table: &'static str, token: String) -> super::Insert {
        let mut header = Vec::new();
        put_varint(&mut header, self.names.len() as u64);
        put_varint(&mut header, self.rows as u64);
        self.pieces.insert(0, header.into());
        // Otherwise ClickHouse deduplicates the rows within the block, which costs more than
        // storing it.
        let settings = "SETTINGS optimize_on_insert = 0";
        super::Insert {
            table,
            clause: format!("({}) {settings} FORMAT Native", self.names.join(", ")),
            token,
            data: self.pieces,
        }
    }
}
