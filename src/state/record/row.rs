//! What every record can do, and the macro that declares one.

use std::any::Any;

use bytes::Bytes;

use super::table::{Field, Table};
use super::value::{AnyValue, Kind};
use crate::state::error::{Error, Result};
use crate::state::json;
use crate::state::time::Time;

/// What the store knows of a record, beside its fields.
#[derive(Clone, Copy, Default)]
pub struct Meta {
    /// The writer's epoch and a counter. Zero until the record is first written.
    pub version: u64,
    /// Fixed at the record's first write, to order records whose times are equal.
    pub sequence: u64,
    pub(in crate::state) deleted: bool,
    /// Its heavy fields were not read.
    pub(in crate::state) light: bool,
}

/// A record's table, and its key fields as text.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub(in crate::state) table: &'static str,
    pub(in crate::state) parts: Vec<String>,
}

/// A struct that `record!` declared.
pub trait Record: Row + Clone + Default {
    const TABLE: &'static Table;
    const NOT_FOUND: Error = Error::NotFound(Self::TABLE.noun);

    /// Keeps the creation time and the sort position of `old`, if there is one.
    fn take_place_of(&mut self, old: Option<&Self>, created_at: Field<Self, Time>) {
        if let Some(old) = old {
            self.meta_mut().sequence = old.meta().sequence;
            *(created_at.get_mut)(self) = *(created_at.get)(old);
        }
    }

    fn key_of(parts: &[&str]) -> Key {
        debug_assert_eq!(parts.len(), Self::TABLE.key().len());
        Key {
            table: Self::TABLE.name,
            parts: parts.iter().map(|part| part.to_string()).collect(),
        }
    }
}

/// A record of any table, as the cache and the journal see it.
pub trait Row: Any + Send + Sync {
    fn table(&self) -> &'static Table;
    fn meta(&self) -> &Meta;
    fn meta_mut(&mut self) -> &mut Meta;
    /// In the order of the table's columns.
    fn values(&self) -> Vec<&dyn AnyValue>;
    fn values_mut(&mut self) -> Vec<&mut dyn AnyValue>;

    fn key(&self) -> Key {
        let values = &self.values()[..self.table().key().len()];
        Key {
            table: self.table().name,
            parts: values.iter().map(|value| value.as_key_part()).collect(),
        }
    }

    /// About how much memory it takes.
    fn weight(&self) -> usize {
        let values = self.values().into_iter();
        256 + values.map(|value| 48 + value.heap_bytes()).sum::<usize>()
    }

    /// Refuses an id that is empty or too long.
    fn check(&self) -> Result<()> {
        for (column, value) in self.table().columns.iter().zip(self.values()) {
            if let Some(reason) = value.check() {
                return Err(Error::invalid(column.member, reason));
            }
        }
        Ok(())
    }

    /// The fields that callers see, in order, and then the members that the record does not declare.
    fn to_json(&self) -> Bytes {
        let mut out = Vec::with_capacity(self.weight());
        out.push(b'{');
        for (column, value) in self.table().columns.iter().zip(self.values()) {
            if column.hidden && column.kind != Kind::Extra {
                continue;
            }
            let Some(json) = value.json() else { continue };
            json::separate(&mut out);
            if column.kind == Kind::Extra {
                out.extend_from_slice(json.get(1..json.len() - 1).unwrap_or_default());
                continue;
            }
            for piece in [b"\"", column.member.as_bytes(), b"\":", &json] {
                out.extend_from_slice(piece);
            }
        }
        out.push(b'}');
        out.into()
    }
}

/// Declares a record. Its table's columns, its validation, its JSON and its OpenAPI schema all
/// follow from this one declaration:
///
/// ```text
/// record! {
///     pub struct Note in "note_rows" as "note" [uncached] {
///         id: Id [key],
///         text: Option<String> [heavy],
///         created_at: Time [computed],
///         extra: Extra,
///     }
/// }
/// ```
///
/// A field's type is any [`Value`](super::value::Value). The words in brackets are the builder
/// methods of [`Table`] and of [`Column`](super::table::Column). The struct also gets the field
/// `meta`, and a constant for each field, such as `Note::CREATED_AT`, by which queries name it.
macro_rules! record {
    (
        $(#[$doc:meta])*
        $vis:vis struct $name:ident in $table:literal as $noun:literal $([$($option:ident),+])? {
            $($(#[$field_doc:meta])* $field:ident: $type:ty $([$($flag:ident),+])?,)+
        }
    ) => { pastey::paste! {
        $(#[$doc])*
        #[derive(Clone, Default)]
        $vis struct $name {
            $($(#[$field_doc])* pub $field: $type,)+
            pub meta: $crate::state::Meta,
        }

        impl $name {
            $(pub const [<$field:upper>]: $crate::state::Field<Self, $type> = $crate::state::Field {
                column: $crate::state::Column::of::<$type>(
                    stringify!([<$field:lower_camel>]),
                    stringify!([<$field>]),
                )$($(.$flag())+)?,
                get: |record| &record.$field,
                get_mut: |record| &mut record.$field,
            };)+
        }

        impl $crate::state::Record for $name {
            const TABLE: &'static $crate::state::Table =
                &$crate::state::Table::new($table, $noun, &[$(Self::[<$field:upper>].column),+])
                    $($(.$option())+)?;
        }

        impl $crate::state::Row for $name {
            fn table(&self) -> &'static $crate::state::Table {
                <Self as $crate::state::Record>::TABLE
            }

            fn meta(&self) -> &$crate::state::Meta {
                &self.meta
            }

            fn meta_mut(&mut self) -> &mut $crate::state::Meta {
                &mut self.meta
            }

            fn values(&self) -> Vec<&dyn $crate::state::AnyValue> {
                vec![$(&self.$field),+]
            }

            fn values_mut(&mut self) -> Vec<&mut dyn $crate::state::AnyValue> {
                vec![$(&mut self.$field),+]
            }
        }
    }};
}
pub(crate) use record;
