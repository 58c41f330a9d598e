//! One route's part of `/openapi.json`.

use utoipa::ToSchema;
use utoipa::openapi::header::HeaderBuilder;
use utoipa::openapi::path::{Operation, Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::request_body::RequestBodyBuilder;
use utoipa::openapi::schema::{SchemaType, Type};
use utoipa::openapi::{Content, ObjectBuilder, Ref, RefOr, Required, Response, Schema};

use crate::api::problem::{PROBLEM_JSON, Problem};

const JSON: &str = "application/json";

#[derive(Default)]
pub struct Description {
    pub(super) operation: Operation,
    /// The named schemas that it refers to.
    pub(super) schemas: Vec<(String, RefOr<Schema>)>,
}

/// An object with these members, of any type.
pub fn object_of<'a>(
    object: ObjectBuilder,
    members: impl IntoIterator<Item = &'a str>,
) -> ObjectBuilder {
    let any = || ObjectBuilder::new().schema_type(SchemaType::AnyValue);
    members
        .into_iter()
        .fold(object, |object, name| object.property(name, any()))
}

fn text() -> ObjectBuilder {
    ObjectBuilder::new().schema_type(Type::String)
}

impl Description {
    pub fn add_parameter(&mut self, parameter: Parameter) {
        self.operation
            .parameters
            .get_or_insert_default()
            .push(parameter.into());
    }

    pub fn query_parameter(&mut self, name: &str, schema: impl Into<RefOr<Schema>>) {
        let parameter = ParameterBuilder::new()
            .name(name)
            .parameter_in(ParameterIn::Query);
        self.add_parameter(
            parameter
                .required(Required::False)
                .schema(Some(schema))
                .build(),
        );
    }

    pub(super) fn text_parameter(&mut self, name: &str, place: ParameterIn) {
        let required = match place {
            ParameterIn::Path => Required::True,
            _ => Required::False,
        };
        let parameter = ParameterBuilder::new().name(name).parameter_in(place);
        self.add_parameter(parameter.required(required).schema(Some(text())).build());
    }

    fn parameters(&mut self) -> impl Iterator<Item = &mut Parameter> {
        let all = self.operation.parameters.iter_mut().flatten();
        all.filter_map(|parameter| match parameter {
            RefOr::T(parameter) => Some(parameter),
            RefOr::Ref(_) => None,
        })
    }

    pub(super) fn query_names(&mut self) -> Vec<String> {
        let in_query = self
            .parameters()
            .filter(|it| it.parameter_in == ParameterIn::Query);
        in_query.map(|parameter| parameter.name.clone()).collect()
    }

    pub fn explain_parameter(&mut self, name: &str, text: &str) {
        for parameter in self.parameters().filter(|it| it.name == name) {
            parameter.description = Some(text.to_owned());
        }
    }

    /// Adds a schema to the document's components, and gives a reference to it.
    pub fn component(&mut self, name: String, schema: impl Into<RefOr<Schema>>) -> RefOr<Schema> {
        let reference = Ref::from_schema_name(&name).into();
        self.schemas.push((name, schema.into()));
        reference
    }

    pub fn component_of<T: ToSchema>(&mut self) -> RefOr<Schema> {
        T::schemas(&mut self.schemas);
        self.component(T::name().into_owned(), T::schema())
    }

    pub fn takes(&mut self, schema: impl Into<RefOr<Schema>>) {
        let body = RequestBodyBuilder::new().content(JSON, Content::new(Some(schema)));
        self.operation.request_body = Some(body.build().into());
    }

    fn change_response(&mut self, status: &str, change: impl FnOnce(&mut Response)) {
        let response = self.operation.responses.responses.entry(status.to_owned());
        if let RefOr::T(response) = response.or_insert_with(|| Response::new("").into()) {
            change(response);
        }
    }

    /// Says what a status means.
    pub fn means(&mut self, status: &str, meaning: &str) {
        self.change_response(status, |response| response.description = meaning.to_owned());
    }

    pub fn gives(&mut self, status: &str, content_type: &str, schema: Option<RefOr<Schema>>) {
        self.change_response(status, |response| {
            response
                .content
                .insert(content_type.to_owned(), Content::new(schema).into());
        });
    }

    pub fn gives_json(&mut self, status: &str, schema: impl Into<RefOr<Schema>>) {
        self.gives(status, JSON, Some(schema.into()));
    }

    pub fn gives_text(&mut self) {
        self.gives("200", "text/plain", Some(text().into()));
    }

    pub fn gives_problem(&mut self, status: &str) {
        let problem = self.component_of::<Problem>();
        self.gives(status, PROBLEM_JSON, Some(problem));
    }

    /// A header of the answer with status 200.
    pub fn gives_header(&mut self, name: &str, meaning: &str) {
        let header = HeaderBuilder::new()
            .schema(Some(text()))
            .description(Some(meaning));
        self.change_response("200", |response| {
            response
                .headers
                .insert(name.to_owned(), header.build().into());
        });
    }

    /// For routes whose answers another product defines.
    pub fn gives_any_object(&mut self) {
        self.operation.responses.responses.clear();
        self.gives_json("default", ObjectBuilder::new());
    }
}
