//! The sets of attributes in a batch, each encoded once however many points share it.

use foldhash::HashMap;
use twox_hash::XxHash3_64;

use crate::clickhouse::native::Dictionary;
use crate::signals::attributes::{documents, values};
use crate::wire::schema::{RESOURCE, resource};
use crate::wire::{Fields, Value, put_field};

const ENTRY_BYTES: usize = 96;

#[derive(Default)]
pub struct Labels {
    pub column: Dictionary,
    /// By the attributes' protobuf: their number in the column, and their hash.
    known: HashMap<Vec<u8>, (u32, u64)>,
    known_bytes: usize,
    scratch: Vec<u8>,
}

impl Labels {
    /// For the attributes in field `number` of a message.
    pub fn add(&mut self, message: &[u8], number: u32) -> (u32, u64) {
        // As a resource, so that they are stored in the same form.
        self.scratch.clear();
        for attribute in Fields(message).each(number).map(Value::Delimited) {
            put_field(&mut self.scratch, resource::ATTRIBUTES, attribute);
        }
        if let Some(known) = self.known.get(&self.scratch) {
            return *known;
        }
        let mut document = Vec::new();
        documents::write(&mut document, &RESOURCE, &self.scratch, &[]);
        let new = (self.column.intern(&document), hash(&self.scratch));
        self.known_bytes += self.scratch.len() + ENTRY_BYTES;
        self.known.insert(self.scratch.clone(), new);
        new
    }

    pub fn bytes(&self) -> usize {
        self.known_bytes + self.column.bytes()
    }
}

/// Of a resource's attributes, in whatever order they come. This is stored data: never change it.
pub fn hash(message: &[u8]) -> u64 {
    let (mut sum, mut scratch, mut types) = (0u64, Vec::new(), Vec::new());
    for (key, value) in values::attributes_of(message, resource::ATTRIBUTES) {
        types.clear();
        let text = values::text(value, &mut scratch, &mut types);
        sum = sum.wrapping_add(chain(0, &[key, text, &types]));
    }
    sum
}

pub fn chain(seed: u64, parts: &[&[u8]]) -> u64 {
    let with = |seed, part: &&[u8]| XxHash3_64::oneshot_with_seed(seed, part);
    parts.iter().fold(seed, with)
}
