//! The resources and scopes of a batch, each encoded once however many items share it.

use bytes::Bytes;
use foldhash::{HashMap, HashSet};

use super::{documents, values};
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
        self.bytes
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
        let name = Fields(&header.message).get(scope::NAME);
        self.scope_names.push(header.message.slice_ref(name));
        self.scope_numbers.insert(header.clone(), number);
        number
    }
}

fn service_name(attributes: &[Attribute]) -> Vec<u8> {
    let named = attributes.iter().find(|(key, _)| *key == b"service.name");
    let (mut scratch, value) = (Vec::new(), named.copied().unwrap_or_default().1);
    match values::text(value, &mut scratch, &mut Vec::new()) {
        b"" => UNKNOWN_SERVICE.to_vec(),
        name => name.to_vec(),
    }
}
