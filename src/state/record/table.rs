//! The description of a table, which `record!` derives from a struct.

use super::value::{Kind, Value};

/// A ReplacingMergeTree table of `schema/`, sorted by its key.
pub struct Table {
    pub name: &'static str,
    /// What one record is called in messages and in `/openapi.json`.
    pub noun: &'static str,
    /// The key's columns come first. Rows that share the very first column form a group.
    pub columns: &'static [Column],
    pub(in crate::state) cached: bool,
}

impl Table {
    pub const fn new(name: &'static str, noun: &'static str, columns: &'static [Column]) -> Self {
        Self {
            name,
            noun,
            columns,
            cached: true,
        }
    }

    /// For rows that are seldom read by key, which would only push others out of the cache.
    pub const fn uncached(mut self) -> Self {
        self.cached = false;
        self
    }

    pub fn key(&self) -> &'static [Column] {
        &self.columns[..self.columns.iter().take_while(|column| column.key).count()]
    }
}

/// One field of a record, without its Rust type.
#[derive(Clone, Copy)]
pub struct Column {
    /// Its name in JSON and in parameters, in camel case.
    pub member: &'static str,
    /// Its name in SQL, in snake case.
    pub name: &'static str,
    pub kind: Kind,
    pub required: bool,
    pub key: bool,
    pub computed: bool,
    pub hidden: bool,
    pub fixed: bool,
    pub heavy: bool,
}

impl Column {
    pub const fn of<T: Value>(member: &'static str, name: &'static str) -> Self {
        Self {
            member,
            name,
            kind: T::KIND,
            required: T::REQUIRED,
            key: false,
            computed: false,
            hidden: matches!(T::KIND, Kind::Extra),
            fixed: false,
            heavy: false,
        }
    }

    /// Part of the record's key.
    pub const fn key(mut self) -> Self {
        self.key = true;
        self
    }

    /// The server sets it, and ignores what a caller sends.
    pub const fn computed(mut self) -> Self {
        self.computed = true;
        self
    }

    /// Callers neither send nor see it.
    pub const fn hidden(mut self) -> Self {
        self.hidden = true;
        self
    }

    /// It cannot change once the record exists.
    pub const fn fixed(mut self) -> Self {
        self.fixed = true;
        self
    }

    /// Marks a large field, which a light read skips and leaves at its default.
    pub const fn heavy(mut self) -> Self {
        self.heavy = true;
        self
    }
}

/// The field of type `T` of the record `R`, such as `Thread::RESOURCE_ID`.
pub struct Field<R, T> {
    pub column: Column,
    pub get: fn(&R) -> &T,
    pub get_mut: fn(&mut R) -> &mut T,
}
