//! The OpenAPI schemas that follow from the declarations of records and parameters.

use utoipa::openapi::schema::{SchemaType, Type};
use utoipa::openapi::{
    ArrayBuilder, KnownFormat, ObjectBuilder, OneOfBuilder, RefOr, Schema, SchemaFormat,
};

use crate::api::routing::{Description, object_of};
use crate::state::{Column, Form, Kind, Table};

const DATE_TIME: SchemaFormat = SchemaFormat::KnownFormat(KnownFormat::DateTime);

/// A reference to the whole record.
pub fn record(description: &mut Description, table: &Table) -> RefOr<Schema> {
    let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
    let name = table.noun.split(' ').map(capitalised).collect();
    description.component(name, fields(table, |_| true))
}

/// An object with an array of records under `name`.
pub fn list(description: &mut Description, name: &str, table: &Table) -> ObjectBuilder {
    let records = ArrayBuilder::new().items(record(description, table));
    ObjectBuilder::new().property(name, records)
}

/// The fields that a caller can set, and these further members.
pub fn patch(table: &Table, others: &[&str]) -> ObjectBuilder {
    object_of(
        fields(table, |column| !column.computed),
        others.iter().copied(),
    )
}

pub fn members(names: &[&str]) -> ObjectBuilder {
    object_of(ObjectBuilder::new(), names.iter().copied())
}

fn fields(table: &Table, wanted: fn(&Column) -> bool) -> ObjectBuilder {
    let columns = table.columns.iter().filter(|it| !it.hidden && wanted(it));
    columns.fold(ObjectBuilder::new(), |object, column| {
        object.property(column.member, property(column))
    })
}

fn property(column: &Column) -> ObjectBuilder {
    let schema = ObjectBuilder::new();
    let (kind, schema) = match column.kind {
        Kind::Json | Kind::Floats => return schema.schema_type(SchemaType::AnyValue),
        Kind::Text => (Type::String, schema),
        Kind::Choice(words) => {
            let none = (!column.required).then_some(None);
            let values = words.iter().copied().map(Some).chain(none);
            (Type::String, schema.enum_values(Some(values)))
        }
        Kind::Time => (Type::String, schema.format(Some(DATE_TIME))),
        Kind::Object | Kind::Extra => (Type::Object, schema),
        Kind::Array => (Type::Array, schema),
        Kind::Count => (Type::Integer, schema),
        Kind::Number => (Type::Number, schema),
        Kind::Flag => (Type::Boolean, schema),
    };
    match column.required {
        true => schema.schema_type(kind),
        false => schema.schema_type(SchemaType::Array(vec![kind, Type::Null])),
    }
}

pub fn parameter(form: Form) -> RefOr<Schema> {
    let of = |kind| ObjectBuilder::new().schema_type(kind);
    match form {
        Form::Text => of(Type::String).into(),
        Form::Choice(words) => of(Type::String).enum_values(Some(words.to_vec())).into(),
        Form::Time => of(Type::String).format(Some(DATE_TIME)).into(),
        Form::Count => of(Type::Integer).minimum(Some(0)).into(),
        Form::Limit => {
            let none = of(Type::Boolean).enum_values(Some([false]));
            Schema::from(OneOfBuilder::new().item(parameter(Form::Count)).item(none)).into()
        }
        Form::Integer => of(Type::Integer).into(),
        Form::Flag => of(Type::Boolean).into(),
    }
}
