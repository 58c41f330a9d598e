//! A tool's arguments: their schema, from the API's own description, and the URL that they make.

use anyhow::Context;
use serde_json::{Map, Value, json};
use url::form_urlencoded::Serializer;

use super::catalogue::{Form, Tool};
use super::fit::Excerpt;
use crate::api::escape_segment;
use crate::api::problem::Problem;

const V1: &str = "/api/v1";

pub type Object = Map<String, Value>;

/// The text between placeholders at even places, and their names at odd ones.
fn pieces(template: &str) -> impl Iterator<Item = &str> {
    template.split(['{', '}'])
}

fn placeholders(template: &str) -> impl Iterator<Item = &str> {
    pieces(template).skip(1).step_by(2)
}

/// `document` is `/openapi.json`.
pub fn schema(tool: &Tool, document: &Value) -> anyhow::Result<Object> {
    let mut properties = match tool.form {
        Form::Manual(_) => Object::new(),
        _ => parameters(tool, document)?,
    };
    if tool.form == Form::Json {
        let about = "To read on in a value that was cut: the pointer in its [cut] mark";
        properties.insert(
            "pointer".into(),
            json!({"type": "string", "description": about}),
        );
    }
    let about = "To read on where a reply was cut: the offset in its [cut] mark";
    properties.insert(
        "offset".into(),
        json!({"type": "integer", "description": about}),
    );
    Ok(Object::from_iter([
        ("type".into(), "object".into()),
        ("properties".into(), properties.into()),
        ("required".into(), placeholders(tool.route).collect()),
        ("additionalProperties".into(), false.into()),
    ]))
}

fn parameters(tool: &Tool, document: &Value) -> anyhow::Result<Object> {
    let route = format!("{V1}{}", tool.route);
    let mut paths = document["paths"].as_object().into_iter().flatten();
    let found = paths.find(|(path, _)| pieces(path).step_by(2).eq(pieces(&route).step_by(2)));
    let (_, item) = found.with_context(|| format!("the API has no route {route}"))?;
    let (mut properties, mut in_path) = (Object::new(), placeholders(tool.route));
    for parameter in item["get"]["parameters"].as_array().into_iter().flatten() {
        let name = parameter["name"].as_str().unwrap_or_default();
        let is_taken = name != "format" && (tool.only.is_empty() || tool.only.contains(&name));
        let name = match parameter["in"] == "path" {
            true => in_path.next().unwrap_or(name),
            false if is_taken => name,
            false => continue,
        };
        let default = tool.defaults.iter().find(|(other, _)| *other == name);
        properties.insert(name.into(), property(parameter, default.map(|it| it.1)));
    }
    Ok(properties)
}

/// With one plain type, because some model providers refuse anything else.
fn property(parameter: &Value, default: Option<&str>) -> Value {
    let schema = &parameter["schema"];
    let mut kinds = [
        &schema["type"],
        &schema["type"][0],
        &schema["oneOf"][0]["type"],
    ]
    .into_iter();
    let kind = kinds.find_map(Value::as_str).unwrap_or("string");
    let mut property = json!({"type": kind});
    if kind == "array" {
        property["items"] = json!({"type": "string"});
    }
    let about = parameter["description"].as_str().unwrap_or_default();
    let about = match default {
        Some(default) => {
            let about = about.split(" By default").next().unwrap_or(about);
            format!("{about} By default {default}.")
        }
        None => about.to_owned(),
    };
    if !about.is_empty() {
        property["description"] = about.trim().into();
    }
    property
}

/// Each value as text. A list repeats its name.
pub struct Arguments(Vec<(String, String)>);

impl Arguments {
    pub fn new(tool: &Tool, schema: &Object, given: Object) -> Result<Self, Problem> {
        let (known, mut pairs) = (&schema["properties"], Vec::new());
        for (name, value) in given {
            if known.get(&name).is_none() {
                let names = known.as_object().into_iter().flatten();
                let names = Vec::from_iter(names.map(|(name, _)| name.as_str())).join(", ");
                let why = format!("is not an argument of this tool, which takes {names}");
                return Err(Problem::invalid(name, why));
            }
            let values = match value {
                Value::Array(values) => values,
                value => vec![value],
            };
            pairs.extend(values.into_iter().filter_map(|value| match value {
                Value::Null => None,
                Value::String(text) => (!text.is_empty()).then(|| (name.clone(), text)),
                other => Some((name.clone(), other.to_string())),
            }));
        }
        let mut arguments = Self(pairs);
        if let Some(name) = placeholders(tool.route).find(|name| arguments.get(name).is_none()) {
            return Err(Problem::invalid(name, "is required"));
        }
        for (name, value) in tool.defaults {
            if arguments.get(name).is_none() {
                arguments.0.push(((*name).into(), (*value).into()));
            }
        }
        Ok(arguments)
    }

    fn get(&self, name: &str) -> Option<&str> {
        let found = self.0.iter().find(|(other, _)| other == name);
        found.map(|(_, value)| value.as_str())
    }

    pub fn excerpt(&self) -> Result<Excerpt, Problem> {
        let offset = self.get("offset").map_or(Ok(0), str::parse);
        Ok(Excerpt {
            pointer: self.get("pointer").unwrap_or_default().to_owned(),
            offset: offset.map_err(|_| Problem::invalid("offset", "must be a whole number"))?,
        })
    }

    /// The template, with its placeholders filled.
    pub fn path(&self, template: &str) -> String {
        let filled = pieces(template)
            .enumerate()
            .map(|(at, piece)| match at % 2 {
                0 => piece.to_owned(),
                _ => escape_segment(self.get(piece).unwrap_or_default()),
            });
        V1.to_owned() + &String::from_iter(filled)
    }

    /// The same, with the other arguments as its query.
    pub fn target(&self, template: &str) -> String {
        let elsewhere = Vec::from_iter(placeholders(template).chain(["pointer", "offset"]));
        let pairs = self.0.iter();
        let pairs = pairs.filter(|(name, _)| !elsewhere.contains(&name.as_str()));
        let query = Serializer::new(String::new()).extend_pairs(pairs).finish();
        format!("{}?{query}", self.path(template))
    }
}
