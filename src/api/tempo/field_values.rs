//! The values that a TraceQL field has, for Grafana's query editor and for ours.

use indexmap::IndexSet;
use serde_json::Value as JsonValue;

use super::values::text_of;
use crate::api::App;
use crate::api::problem::Problem;
use crate::signals::spans::query::{AttributeScope, Completion, Filter, Paging, ValueCount};
use crate::traceql::{self, Body, Field, Pipeline, Scope, Stage, Value};

fn parse_field(text: &str) -> Option<Field> {
    let query = traceql::parse(&format!("{{}} | select({text})")).ok()?;
    let Body::Spans(Pipeline(stages)) = query.body else {
        return None;
    };
    match &stages[..] {
        [_, Stage::Select(fields)] if fields.len() == 1 => fields[0].field().cloned(),
        _ => None,
    }
}

/// Each value's type and text, the most frequent first. An attribute's must contain `contains`.
pub async fn field_values(
    app: &App,
    filter: &Filter,
    tag: String,
    contains: &str,
    most: u32,
) -> Result<Vec<(&'static str, String)>, Problem> {
    let field = parse_field(&tag).unwrap_or(Field::Attribute(Scope::Any, tag));
    let Field::Attribute(scope, key) = field else {
        let found = app.reader.intrinsic_values(filter, &field, most).await?;
        let typed = |value: &Value| match value {
            Value::Status(_) | Value::Kind(_) => ("keyword", text_of(value)),
            _ => ("string", text_of(value)),
        };
        return Ok(found.iter().map(typed).collect());
    };
    let scopes = match scope {
        Scope::Any => vec![AttributeScope::Span, AttributeScope::Resource],
        Scope::Span => vec![AttributeScope::Span],
        Scope::Resource => vec![AttributeScope::Resource],
        Scope::Event => vec![AttributeScope::Event],
        Scope::Link => vec![AttributeScope::Link],
        Scope::Instrumentation => vec![AttributeScope::Instrumentation],
    };
    let wanted = Completion {
        scopes,
        contains: contains.to_owned(),
        paging: Paging::first(most),
    };
    let found = app.reader.attribute_values(filter, &key, &wanted).await?;
    let distinct = IndexSet::<_>::from_iter(found.items.into_iter().flat_map(literals));
    Ok(distinct.into_iter().take(most as usize).collect())
}

/// What a query can compare the attribute with: the value, or an array's elements.
fn literals(found: ValueCount) -> Vec<(&'static str, String)> {
    let element = |element: JsonValue| match element {
        JsonValue::String(text) => Some(("string", text)),
        JsonValue::Bool(flag) => Some(("bool", flag.to_string())),
        JsonValue::Number(number) if number.is_f64() => Some(("float", number.to_string())),
        JsonValue::Number(number) => Some(("int", number.to_string())),
        _ => None,
    };
    match found.type_name() {
        "array" => {
            let elements: Vec<JsonValue> = serde_json::from_str(&found.text).unwrap_or_default();
            elements.into_iter().filter_map(element).collect()
        }
        "map" | "null" => Vec::new(),
        "bytes" => vec![("string", found.text)],
        name => vec![(name, found.text)],
    }
}
