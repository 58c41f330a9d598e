//! From what a caller sent to a valid record.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::row::Record;
use super::table::{Column, Field};
use super::value::{Kind, Value};
use crate::state::error::{Error, Result};
use crate::state::json::{self, NULL, Object};
use crate::state::time::Time;

/// The fields of an `R` that a caller sent. Absent ones stay as they are, and `null` clears.
/// They are validated when a [`Draft`] applies them.
pub struct Patch<R>(Object, PhantomData<fn() -> R>);

impl<R> From<Object> for Patch<R> {
    fn from(members: Object) -> Self {
        Self(members, PhantomData)
    }
}

impl<R> Patch<R> {
    /// Whether the field was sent, even as `null`.
    pub fn has<T>(&self, field: Field<R, T>) -> bool {
        self.0.has(field.column.member)
    }

    /// Whether the field was sent, and is not `null`.
    pub fn has_value<T>(&self, field: Field<R, T>) -> bool {
        self.0.get(field.column.member).is_some()
    }

    /// The field if it is a string, before any validation. For choosing what to lock.
    pub fn text<T>(&self, field: Field<R, T>) -> Option<String> {
        json::string(self.0.get(field.column.member)?)
    }

    /// Removes the field, and returns its value unless that is `null`.
    pub fn take<T: Value>(&mut self, field: Field<R, T>) -> Result<Option<T>> {
        let member = field.column.member;
        let value = self.0.take(member).map(|json| T::from_json(&json));
        value.transpose().map_err(|why| Error::invalid(member, why))
    }

    /// Also accepts each field under the name of its column.
    pub fn with_column_names(mut self) -> Self
    where
        R: Record,
    {
        for column in R::TABLE.columns.iter().filter(|c| c.name != c.member) {
            if let Some(value) = self.0.take(column.name) {
                self.0.set(column.member, value);
            }
        }
        self
    }
}

/// A builder for a record. It tracks which required fields still lack a value, and dereferences to
/// the record with defaults in those. Set them with [`Self::with`] or [`Self::or`]; any other field
/// can simply be assigned.
pub struct Draft<R> {
    record: R,
    /// The columns' names.
    missing: Vec<&'static str>,
}

/// Starts a change to a stored record.
impl<R: Record> From<&R> for Draft<R> {
    fn from(record: &R) -> Self {
        Self {
            record: record.clone(),
            missing: Vec::new(),
        }
    }
}

impl<R: Record> Draft<R> {
    pub fn new() -> Self {
        let is_required = |column: &&Column| column.required && !column.hidden;
        let required = R::TABLE.columns.iter().filter(is_required);
        Self {
            record: R::default(),
            missing: required.map(|column| column.name).collect(),
        }
    }

    pub fn lacks<T>(&self, field: Field<R, T>) -> bool {
        self.missing.contains(&field.column.name)
    }

    pub fn with<T>(mut self, field: Field<R, T>, value: T) -> Self {
        *(field.get_mut)(&mut self.record) = value;
        self.missing.retain(|name| *name != field.column.name);
        self
    }

    /// Sets a required field that has no value yet.
    pub fn or<T>(self, field: Field<R, T>, value: T) -> Self {
        match self.missing.contains(&field.column.name) {
            true => self.with(field, value),
            false => self,
        }
    }

    /// Gives the present time to those of `fields` that have no value yet.
    pub fn or_now<const N: usize>(self, fields: [Field<R, Time>; N]) -> Self {
        let now = Time::now();
        fields
            .into_iter()
            .fold(self, |draft, field| draft.or(field, now))
    }

    /// See [`Record::take_place_of`].
    pub fn in_place_of(mut self, old: Option<&R>, created_at: Field<R, Time>) -> Self {
        self.missing
            .retain(|name| old.is_none() || *name != created_at.column.name);
        self.record.take_place_of(old, created_at);
        self
    }

    /// Takes a required field's value away. A patch may then set it, even if it is part of the key.
    pub fn without<T>(mut self, field: Field<R, T>) -> Self {
        self.missing.push(field.column.name);
        self
    }

    pub fn apply(self, patch: Patch<R>) -> Result<Self> {
        self.set(patch, false)
    }

    /// Like [`Self::apply`], but for a record from another store, whose computed fields are kept.
    pub fn import(self, patch: Patch<R>) -> Result<Self> {
        self.set(patch, true)
    }

    fn set(mut self, Patch(mut members, _): Patch<R>, with_computed: bool) -> Result<Self> {
        let is_stored = self.record.meta().version != 0;
        let mut extra = None;
        for (column, value) in R::TABLE.columns.iter().zip(self.record.values_mut()) {
            if column.kind == Kind::Extra {
                extra = Some(value);
                continue;
            }
            if column.hidden || !members.has(column.member) {
                continue;
            }
            let json = members.take(column.member).unwrap_or(NULL);
            if column.computed && !with_computed {
                continue;
            }
            let invalid = |why| Error::invalid(column.member, why);
            let is_settled = match column.key {
                true => !self.missing.contains(&column.name),
                false => column.fixed && is_stored,
            };
            // To a field that takes any JSON, `null` is a value like any other.
            let is_cleared = json == NULL && column.required && column.kind != Kind::Json;
            let is_changed = is_cleared || value.set_json(&json).map_err(invalid)?;
            if is_settled && is_changed {
                return Err(invalid("cannot be changed".to_owned()));
            }
            self.missing.retain(|name| *name != column.name);
            self.missing.extend(is_cleared.then_some(column.name));
        }
        let Some(extra) = extra.filter(|_| !members.is_empty()) else {
            return members.refuse_rest().map(|()| self);
        };
        let mut merged = Object::or_empty(extra.json().as_ref());
        merged.merge(members);
        let kept = extra.set_json(&merged.to_json());
        kept.map_err(|why| Error::invalid("body", why))?;
        Ok(self)
    }

    pub fn finish(self) -> Result<R> {
        for (column, value) in R::TABLE.columns.iter().zip(self.record.values()) {
            let missing = self.missing.contains(&column.name);
            let missing = missing.then(|| "is required".to_owned());
            if let Some(reason) = missing.or_else(|| value.check()) {
                return Err(Error::invalid(column.member, reason));
            }
        }
        Ok(self.record)
    }
}

impl<R> Deref for Draft<R> {
    type Target = R;

    fn deref(&self) -> &R {
        &self.record
    }
}

impl<R> DerefMut for Draft<R> {
    fn deref_mut(&mut self) -> &mut R {
        &mut self.record
    }
}
