//! How a domain describes a table: the fields of its record, and which of them are the key.

use bytes::Bytes;

use super::codec;

/// Holds the members of a record that its table does not name, so that none is lost.
pub(super) const EXTRA: &str = "extra";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A string of bounded length that is matched exactly.
    Id,
    Text,
    Choice(&'static [&'static str]),
    /// Any JSON, kept as text.
    Json,
    Object,
    Array,
    Time,
    Count,
    Number,
    Flag,
}

impl Kind {
    pub fn is_json(self) -> bool {
        matches!(self, Self::Json | Self::Object | Self::Array)
    }
}

pub struct Field {
    pub name: &'static str,
    /// The name in snake case.
    pub column: String,
    pub kind: Kind,
    pub required: bool,
    /// The server sets it, and ignores what a caller sends.
    pub computed: bool,
    /// Not part of the record that callers send or see.
    pub hidden: bool,
    /// Cannot change once the record exists.
    pub fixed: bool,
    /// Left out of reads that do not ask for the whole row.
    pub heavy: bool,
}

impl Field {
    pub fn optional(name: &'static str, kind: Kind) -> Self {
        let mut column = String::new();
        for letter in name.chars() {
            if letter.is_ascii_uppercase() {
                column.push('_');
            }
            column.push(letter.to_ascii_lowercase());
        }
        Self {
            name,
            column,
            kind,
            required: false,
            computed: false,
            hidden: false,
            fixed: false,
            heavy: false,
        }
    }

    pub fn required(name: &'static str, kind: Kind) -> Self {
        let mut field = Self::optional(name, kind);
        field.required = true;
        field
    }

    /// Holds the terms by which filters find what is in a payload.
    pub fn terms(name: &'static str) -> Self {
        Self::required(name, Kind::Text).hidden()
    }

    pub fn computed(mut self) -> Self {
        self.computed = true;
        self
    }

    pub fn hidden(mut self) -> Self {
        self.hidden = true;
        self
    }

    pub fn fixed(mut self) -> Self {
        self.fixed = true;
        self
    }

    pub fn heavy(mut self) -> Self {
        self.heavy = true;
        self
    }
}

/// A ReplacingMergeTree table of `schema/`, sorted by its key.
pub struct Table {
    pub name: &'static str,
    /// What one record is called.
    pub noun: &'static str,
    pub fields: Vec<Field>,
    /// How many of the first fields are the key. Rows that share the very first form a group.
    pub key_len: usize,
    pub(super) header: Bytes,
    pub(super) cached: bool,
}

impl Table {
    pub fn new(name: &'static str, noun: &'static str, key_len: usize, fields: Vec<Field>) -> Self {
        Self {
            name,
            noun,
            header: codec::header(&fields),
            fields,
            key_len,
            cached: true,
        }
    }

    /// A table whose records keep the members that `fields` does not name.
    pub fn open(
        name: &'static str,
        noun: &'static str,
        key_len: usize,
        mut fields: Vec<Field>,
    ) -> Self {
        fields.push(Field::optional(EXTRA, Kind::Object).hidden());
        Self::new(name, noun, key_len, fields)
    }

    /// For rows that are seldom read by key, which would only push others out of the cache.
    pub fn uncached(mut self) -> Self {
        self.cached = false;
        self
    }

    pub fn key_fields(&self) -> &[Field] {
        &self.fields[..self.key_len]
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name == name)
    }

    /// Names come from the domain's code, never from a request.
    pub(super) fn index(&self, name: &str) -> usize {
        let missing = || panic!("{} has no field {name}", self.name);
        self.find(name).unwrap_or_else(missing)
    }

    pub fn field(&self, name: &str) -> &Field {
        &self.fields[self.index(name)]
    }

    pub(super) fn key_columns(&self) -> String {
        let columns = self.key_fields().iter().map(|field| &*field.column);
        Vec::from_iter(columns).join(", ")
    }
}
