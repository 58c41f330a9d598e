//! The keys of values that the index of attributes does not hold: those within arrays, events,
//! links and scopes. A search for any other key can leave these out, and use the index.

use foldhash::HashSet;

use crate::wire::schema::any_value;
use crate::wire::{Attribute, Fields};

/// What a key takes in the set, beside its text.
const ENTRY_BYTES: usize = 64;

/// The row that says that the table also covers the spans that were stored before it existed.
pub const COMPLETE: &str = "complete";

#[derive(Clone, Copy)]
pub enum Nest {
    /// Of a span or a resource.
    Array,
    Event,
    Link,
    Scope,
}

impl Nest {
    /// What a row of the table `nested_keys` has before the key.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Array => "array:",
            Self::Event => "event:",
            Self::Link => "link:",
            Self::Scope => "scope:",
        }
    }
}

#[derive(Default)]
pub struct NestedKeys {
    pub rows: HashSet<Vec<u8>>,
    /// About how much memory they take.
    pub bytes: usize,
    row: Vec<u8>,
}

impl NestedKeys {
    pub fn note<'a>(&mut self, nest: Nest, attributes: impl IntoIterator<Item = Attribute<'a>>) {
        for (key, value) in attributes {
            let is_array = || matches!(Fields(value).next(), Some((any_value::ARRAY, _)));
            if matches!(nest, Nest::Array) && !is_array() {
                continue;
            }
            self.row.clear();
            self.row.extend_from_slice(nest.prefix().as_bytes());
            self.row.extend_from_slice(key);
            if !self.rows.contains(&self.row) {
                self.rows.insert(self.row.clone());
                self.bytes += self.row.len() + ENTRY_BYTES;
            }
        }
    }
}
