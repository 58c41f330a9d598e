//! The resources and scopes of stored items, read back.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;

use super::documents::{self, Document};

/// With its schema URL. Items that were read together share equal ones.
pub type SharedResource = Arc<(Resource, String)>;
pub type SharedScope = Arc<(InstrumentationScope, String)>;

/// Parses each distinct document once.
#[derive(Default)]
pub struct Origins {
    resources: HashMap<String, SharedResource>,
    scopes: HashMap<String, SharedScope>,
}

impl Origins {
    pub fn resource(&mut self, json: String) -> Result<SharedResource> {
        shared(&mut self.resources, json, Document::into_resource)
    }

    pub fn scope(&mut self, json: String) -> Result<SharedScope> {
        shared(&mut self.scopes, json, Document::into_scope)
    }
}

fn shared<T>(
    seen: &mut HashMap<String, Arc<T>>,
    json: String,
    convert: fn(Document) -> T,
) -> Result<Arc<T>> {
    if let Some(found) = seen.get(&json) {
        return Ok(found.clone());
    }
    let converted = Arc::new(convert(documents::parse(&json)?));
    seen.insert(json, converted.clone());
    Ok(converted)
}

/// Groups items as OTLP has them, and gives each scope's and each resource's members to a function
/// that makes the signal's message of them.
pub fn group<Item, OfScope, OfResource>(
    items: impl IntoIterator<Item = (SharedResource, SharedScope, Item)>,
    of_scope: fn((InstrumentationScope, String), Vec<Item>) -> OfScope,
    of_resource: fn((Resource, String), Vec<OfScope>) -> OfResource,
) -> Vec<OfResource> {
    // Holding on to each keeps its address from being used again.
    let mut resources = IndexMap::new();
    for (resource, scope, item) in items {
        let entry = resources.entry(Arc::as_ptr(&resource));
        let (_, scopes) = entry.or_insert_with(|| (resource, IndexMap::new()));
        let entry = scopes.entry(Arc::as_ptr(&scope));
        entry.or_insert_with(|| (scope, Vec::new())).1.push(item);
    }
    let mut grouped = Vec::new();
    for (resource, scopes) in resources.into_values() {
        let scopes = scopes.into_values();
        let scopes = scopes.map(|(scope, items)| of_scope(Arc::unwrap_or_clone(scope), items));
        grouped.push(of_resource(
            Arc::unwrap_or_clone(resource),
            scopes.collect(),
        ));
    }
    grouped
}
