//! The resources and scopes of a batch, each encoded once however many items share it.

use bytes::Bytes;
use foldhash::{HashMap, HashSet};

use super::nested_keys::{Nest, NestedKeys};
use super::{documents, values};
use crate::clickhouse::native::{Block, Dictionary};
use crate::wire::groups::Header;
use crate::wire::schema::{self, resource, scope};
use crate::wire::{Attribute, Fields};

/// OpenTelemetry's name for a service that gave none.
const UNKNOWN_SERVICE: &[u8] = b"unknown_service";
/// What a resource, scope or key takes in these tables and in a column's dictionary, beside its text.
const ENTRY_BYTES: usize = 256;

#[derive(Default)]
pub struct Shared {
    pub resources: Vec<Vec<u8>>,
    /// The service of each resource.
    pub services: Vec<Vec<u8>>,
    pub scopes: Vec<Vec<u8>>,
    /// The name of each scope.
    pub scope_names: Vec<Bytes>,
    pub resource_keys: HashSet<Vec<u8>>,
    pub nested_keys: NestedKeys,
    resource_numbers: HashMap<Header, u32>,
    scope_numbers: HashMap<Header, u32>,
    /// Saves hashing a resource again for each of its scopes.
    last_resource: Option<(Header, u32)>,
    bytes: usize,
}

impl Shared {
    /// Returns their numbers in `resources` and `scopes`.
    pub fn add(&mut self, resource: &Header, scope: &Header) -> (u32, u32) {
        let number = match &self.last_resource {
            Some((last, number)) if last.is(resource) => *number,
            _ => {
                let number = self.resource(resource);
                self.last_resource = Some((resource.clone(), number));
                number
            }
        };
        (number, self.scope(scope))
    }

    /// About how much memory this takes.
    pub fn bytes(&self) -> usize {
        self.bytes + self.nested_keys.bytes
    }

    /// Adds the columns `service`, `resource` and `scope`, for rows with the numbers of [`Self::add`].
    pub fn add_to(&self, block: &mut Block, rows: impl Iterator<Item = (u32, u32)> + Clone) {
        let resources = || rows.clone().map(|(resource, _)| resource);
        block.dictionary("service", dictionary_of(&self.services, resources()));
        block.dictionary("resource", dictionary_of(&self.resources, resources()));
        let scopes = rows.map(|(_, scope)| scope);
        block.dictionary("scope", dictionary_of(&self.scopes, scopes));
    }

    fn resource(&mut self, header: &Header) -> u32 {
        if let Some(number) = self.resource_numbers.get(header) {
            return *number;
        }
        let (number, mut document) = (self.resources.len() as u32, Vec::new());
        documents::write(
            &mut document,
            &schema::RESOURCE,
            &header.message,
            &header.schema_url,
        );
        let attributes = values::attributes_of(&header.message, resource::ATTRIBUTES);
        for (key, _) in &attributes {
            if !self.resource_keys.contains(*key) {
                self.resource_keys.insert(key.to_vec());
                self.bytes += key.len() + ENTRY_BYTES;
            }
        }
        self.nested_keys
            .note(Nest::Array, attributes.iter().copied());
        let service = service_name(&attributes);
        self.bytes += document.len() + service.len() + ENTRY_BYTES;
        self.resources.push(document);
        self.services.push(service);
        self.resource_numbers.insert(header.clone(), number);
        number
    }

    fn scope(&mut self, header: &Header) -> u32 {
        if let Some(number) = self.scope_numbers.get(header) {
            return *number;
        }
        let (number, mut document) = (self.scopes.len() as u32, Vec::new());
        documents::write(
            &mut document,
            &schema::SCOPE,
            &header.message,
            &header.schema_url,
        );
        self.bytes += document.len() + ENTRY_BYTES;
        self.scopes.push(document);
        let attributes = values::attributes_of(&header.message, scope::ATTRIBUTES);
        self.nested_keys.note(Nest::Scope, attributes);
        let name = Fields(&header.message).get(scope::NAME);
        self.scope_names.push(header.message.slice_ref(name));
        self.scope_numbers.insert(header.clone(), number);
        number
    }
}

fn dictionary_of(values: &[Vec<u8>], places: impl Iterator<Item = u32>) -> Dictionary {
    let mut column = Dictionary::default();
    // Only the values that these rows have, since the others may be large.
    let mut numbers = vec![None; values.len()];
    for place in places.map(|place| place as usize) {
        let number = *numbers[place].get_or_insert_with(|| column.intern(&values[place]));
        column.push_number(number);
    }
    column
}

fn service_name(attributes: &[Attribute]) -> Vec<u8> {
    let named = attributes.iter().find(|(key, _)| *key == b"service.name");
    let (mut scratch, value) = (Vec::new(), named.copied().unwrap_or_default().1);
    match values::text(value, &mut scratch, &mut Vec::new()) {
        b"" => UNKNOWN_SERVICE.to_vec(),
        name => name.to_vec(),
    }
}
