//! A route's part of `/openapi.json`, from its declaration and the fields of its tables.

use utoipa::openapi::path::{OperationBuilder, ParameterBuilder, ParameterIn};
use utoipa::openapi::request_body::RequestBodyBuilder;
use utoipa::openapi::schema::{SchemaType, Type};
use utoipa::openapi::{
    ArrayBuilder, Content, KnownFormat, ObjectBuilder, OneOfBuilder, Paths, Ref, RefOr, Required,
    ResponseBuilder, Schema, SchemaFormat,
};

use super::route::{Route, Shape};
use crate::api::problem::PROBLEM_JSON;
use crate::state::{Field, Kind, Table};

const JSON: &str = "application/json";
const DATE_TIME: SchemaFormat = SchemaFormat::KnownFormat(KnownFormat::DateTime);
const WRITE_HEADERS: [&str; 4] = ["Idempotency-Key", "If-Match", "If-None-Match", "Prefer"];

type Schemas = Vec<(String, RefOr<Schema>)>;

pub fn route(route: &Route, tag: &str) -> anyhow::Result<(Schemas, Paths)> {
    let problem = Content::new(Some(Ref::from_schema_name("Problem")));
    let refused = ResponseBuilder::new().description("Not carried out");
    let mut operation = OperationBuilder::new()
        .tag(tag)
        .summary(Some(route.summary))
        .operation_id(Some(route.summary.to_lowercase().replace(' ', "_")))
        .response("default", refused.content(PROBLEM_JSON, problem));
    let segments = route.path.split('/');
    for name in segments.filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
        operation = operation.parameter(parameter(name, ParameterIn::Path, Required::True));
    }
    for name in &route.arguments {
        let query = parameter(name, ParameterIn::Query, Required::False);
        operation = operation.parameter(query.schema(Some(argument(name))));
    }
    for name in WRITE_HEADERS.iter().filter(|_| !route.method.is_safe()) {
        operation = operation.parameter(parameter(name, ParameterIn::Header, Required::False));
    }
    if let Some(schema) = body(route, route.takes) {
        let body = RequestBodyBuilder::new().content(JSON, Content::new(Some(schema)));
        operation = operation.request_body(Some(body.build()));
    }
    let done = ResponseBuilder::new().description("Done");
    if !route.method.is_safe() {
        let minimal = "Done, and there is nothing to show or `Prefer: return=minimal` was sent";
        operation = operation.response("204", ResponseBuilder::new().description(minimal));
    }
    operation = match body(route, route.gives) {
        Some(schema) => operation.response("200", done.content(JSON, Content::new(Some(schema)))),
        None => operation.response("204", done),
    };

    let mut paths = Paths::new();
    let method = serde_json::from_value(route.method.as_str().to_lowercase().into())?;
    paths.add_path_operation(route.path, vec![method], operation);
    let mut schemas = Vec::new();
    for shape in [route.takes, route.gives] {
        if let Shape::Record(table) | Shape::List(_, table) = shape {
            schemas.push((schema_name(table), fields(table, |_| true).into()));
        }
    }
    Ok((schemas, paths))
}

fn parameter(name: &str, place: ParameterIn, required: Required) -> ParameterBuilder {
    let text = ObjectBuilder::new().schema_type(Type::String);
    let parameter = ParameterBuilder::new().name(name).parameter_in(place);
    parameter.required(required).schema(Some(text))
}

/// A name has one type on every route.
fn argument(name: &str) -> RefOr<Schema> {
    let of = |kind| ObjectBuilder::new().schema_type(kind);
    let count = || of(Type::Integer).minimum(Some(0));
    match name {
        "page" | "offset" | "limit" | "version" | "beforeGeneration" | "afterGeneration" => {
            count().into()
        }
        "perPage" => {
            let all = of(Type::Boolean).enum_values(Some([false]));
            Schema::from(OneOfBuilder::new().item(count()).item(all)).into()
        }
        "direction" => of(Type::String).enum_values(Some(["ASC", "DESC"])).into(),
        "all" | "includeTotal" | "light" | "root" | "summary" | "traceHasError"
        | "startExclusive" | "endExclusive" => of(Type::Boolean).into(),
        "from" | "to" | "fromDate" | "toDate" | "start" | "end" | "startDate" | "endDate" => {
            of(Type::String).format(Some(DATE_TIME)).into()
        }
        _ => of(Type::String).into(),
    }
}

fn schema_name(table: &Table) -> String {
    let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
    table.noun.split(' ').map(capitalised).collect()
}

fn body(route: &Route, shape: Shape) -> Option<RefOr<Schema>> {
    let reference = |table| Ref::from_schema_name(schema_name(table));
    let (mut object, others) = match shape {
        Shape::Nothing => return None,
        Shape::Record(table) => return Some(reference(table).into()),
        Shape::Fields(table, others) => (fields(table, |field| !field.computed), others),
        Shape::List(name, table) => {
            let list = ArrayBuilder::new().items(reference(table));
            (ObjectBuilder::new().property(name, list), &[][..])
        }
        Shape::Members(names) => (ObjectBuilder::new(), names),
        Shape::Arguments => (ObjectBuilder::new(), &route.arguments[..]),
    };
    for name in others {
        object = object.property(
            *name,
            ObjectBuilder::new().schema_type(SchemaType::AnyValue),
        );
    }
    Some(object.into())
}

fn fields(table: &Table, wanted: fn(&Field) -> bool) -> ObjectBuilder {
    let fields = table
        .fields
        .iter()
        .filter(|field| !field.hidden && wanted(field));
    fields.fold(ObjectBuilder::new(), |object, field| {
        object.property(field.name, property(field))
    })
}

fn property(field: &Field) -> ObjectBuilder {
    let schema = ObjectBuilder::new();
    let (kind, schema) = match field.kind {
        Kind::Json => return schema.schema_type(SchemaType::AnyValue),
        Kind::Id | Kind::Text => (Type::String, schema),
        Kind::Choice(choices) => {
            let none = (!field.required).then_some(None);
            let values = choices.iter().copied().map(Some).chain(none);
            (Type::String, schema.enum_values(Some(values)))
        }
        Kind::Time => (Type::String, schema.format(Some(DATE_TIME))),
        Kind::Object => (Type::Object, schema),
        Kind::Array => (Type::Array, schema),
        Kind::Count => (Type::Integer, schema),
        Kind::Number => (Type::Number, schema),
        Kind::Flag => (Type::Boolean, schema),
    };
    match field.required {
        true => schema.schema_type(kind),
        false => schema.schema_type(SchemaType::Array(vec![kind, Type::Null])),
    }
}
