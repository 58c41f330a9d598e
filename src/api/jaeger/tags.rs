//! A search by tags. It finds what Jaeger's own store does, and also every tag that `model` shows.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::api::problem::Problem;
use crate::api::{filter, params};
use crate::signals::spans::query::{Column, Member, Owner, Predicate, Test};

const OWNERS: [Owner; 5] = [
    Owner::Span,
    Owner::Resource,
    Owner::Scope,
    Owner::Event,
    Owner::Link,
];

/// One span must have them all.
#[derive(Default)]
pub struct Tags(Vec<Predicate>);

impl Tags {
    /// From a JSON object.
    pub fn read(field: &str, json: &Option<String>) -> Result<Self, Problem> {
        let members = params::read(field, json, |text| {
            serde_json::from_str::<BTreeMap<String, Value>>(text)
        })?;
        let mut tags = Self::default();
        for (key, value) in members.unwrap_or_default() {
            let value = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            tags.add(&key, &value)
                .map_err(|why| Problem::invalid(field, why))?;
        }
        Ok(tags)
    }

    pub fn add(&mut self, key: &str, value: &str) -> Result<(), String> {
        if self.0.len() >= filter::MAX_ATTRIBUTE_TESTS {
            return Err("too many tags".into());
        }
        self.0.push(tag(key, value)?);
        Ok(())
    }

    pub fn predicate(self) -> Predicate {
        Predicate::all(self.0)
    }
}

fn tag(key: &str, value: &str) -> Result<Predicate, String> {
    let equals = || Test::equals(value);
    let shown = match (key, value) {
        ("error", "1" | "t" | "T" | "true" | "True" | "TRUE") => return filter::status("error"),
        ("error", "0" | "f" | "F" | "false" | "False" | "FALSE") => {
            return Ok(filter::status("error")?.is(false));
        }
        ("otel.status_code", _) => return filter::status(value),
        // Jaeger reads any other word as unset, or as unspecified.
        ("span.status", _) => return filter::status(value).or_else(|_| filter::status("unset")),
        ("span.kind", _) => return filter::kind(value).or_else(|_| filter::kind("unspecified")),
        ("scope.name", _) => return Ok(Column::ScopeName.equals(value)),
        ("scope.version", _) => return Ok(Column::ScopeVersion.equals(value)),
        ("otel.scope.name", _) => Some(Column::ScopeName.equals(value)),
        ("otel.scope.version", _) => Some(Column::ScopeVersion.equals(value)),
        ("otel.status_description", _) => Some(Column::StatusMessage.equals(value)),
        ("w3c.tracestate", _) => Some(Column::TraceState.equals(value)),
        ("event", _) => Some(Predicate::Member(Member::EventName, equals())),
        _ => key
            .strip_prefix("resource.")
            .map(|key| Predicate::Attribute(Owner::Resource, key.to_owned(), equals())),
    };
    let attributes = OWNERS.map(|owner| Predicate::Attribute(owner, key.to_owned(), equals()));
    Ok(Predicate::any(shown.into_iter().chain(attributes)))
}
