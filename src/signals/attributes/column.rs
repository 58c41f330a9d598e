//! The columns `attributes` and `attribute_types`, which are filled straight from protobuf.

use std::ops::Range;

use super::values;
use crate::clickhouse::native::{Block, Dictionary, put_string, put_written};
use crate::wire::{Attribute, attribute};

#[derive(Default)]
pub struct AttributeColumns<'a> {
    ends: Vec<u8>,
    keys: Dictionary,
    /// The values' texts, as a `String` column.
    pub texts: Vec<u8>,
    types: Dictionary,
    /// By a key's number: the last row that had it, from 1.
    last_rows: Vec<usize>,
    // Of the row at hand, and kept to spare allocations.
    gathered: Vec<Attribute<'a>>,
    key_numbers: Vec<u32>,
    codes: Vec<u8>,
}

impl<'a> AttributeColumns<'a> {
    /// Adds a checked `KeyValue` to the row at hand.
    #[inline]
    pub fn gather(&mut self, bytes: &'a [u8]) {
        values::gather(&mut self.gathered, attribute(bytes));
    }

    /// Ends the row. `each` gets every attribute's key, the key's number, and the place of its text
    /// in `texts`. The empty key has number 0, and others are numbered from 1 as they first appear.
    #[inline]
    pub fn end_row(&mut self, mut each: impl FnMut(&'a [u8], usize, Range<usize>)) {
        if self.number_keys() {
            values::keep_last_of_each_key(&mut self.gathered);
            self.number_keys();
        }
        self.codes.clear();
        for (number, (key, value)) in self.key_numbers.iter().zip(&self.gathered) {
            self.keys.push_number(*number);
            let len = put_value(&mut self.texts, value, &mut self.codes);
            let end = self.texts.len();
            each(key, *number as usize, end - len..end);
        }
        self.gathered.clear();
        self.ends.extend((self.keys.len() as u64).to_le_bytes());
        self.types.push(&self.codes);
    }

    /// Fills `key_numbers`, and returns whether a key is repeated.
    fn number_keys(&mut self) -> bool {
        let (row, mut repeated) = (self.types.len() + 1, false);
        self.key_numbers.clear();
        for (key, _) in &self.gathered {
            let number = self.keys.intern(key);
            if number as usize >= self.last_rows.len() {
                self.last_rows.resize(number as usize + 1, 0);
            }
            repeated |= std::mem::replace(&mut self.last_rows[number as usize], row) == row;
            self.key_numbers.push(number);
        }
        repeated
    }

    /// Whether the row that was just ended has an array.
    #[inline]
    pub fn has_array(&self) -> bool {
        self.codes.contains(&b'[')
    }

    /// About how much memory they take.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.keys.bytes() + self.texts.len() + self.types.bytes()
    }

    /// The texts come last.
    pub fn add_to(self, block: &mut Block) {
        block.dictionary("attribute_types", self.types);
        block.map("attributes", self.ends, self.keys, self.texts);
    }
}

/// Appends an `AnyValue`'s text to a `String` column and its code to `types`, and returns the
/// text's length.
#[inline]
pub fn put_value(column: &mut Vec<u8>, value: &[u8], types: &mut Vec<u8>) -> usize {
    match values::as_string(value, types) {
        Some(text) => {
            put_string(column, text);
            text.len()
        }
        None => put_written(column, |out| values::write_text(value, out, types)),
    }
}
