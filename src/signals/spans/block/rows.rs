//! Finds a batch's spans and sorts them, which spares ClickHouse moving every column.

use super::super::Entry;
use crate::signals::attributes::{documents, values};
use crate::wire::schema::{self, request, resource, resource_spans, scope_spans, span};
use crate::wire::{Attribute, Fields};

/// `toStartOfFiveMinutes`, the table's first key, works up to early 2106.
pub const MAX_START_NANOS: u64 = 4_294_900_000 * 1_000_000_000;
pub const BUCKET_SECONDS: u32 = 300;

/// A version's bits, from the top: two for the source, one for having ended, and the receipt time.
pub const ENDED: u64 = 1 << 61;
pub const FROM_MASTRA: u64 = 1 << 62;

/// OpenTelemetry's name for a service that gave none.
const UNKNOWN_SERVICE: &[u8] = b"unknown_service";

pub struct Row<'a> {
    pub bucket: u32,
    pub trace_id: u128,
    pub span_id: u64,
    pub version: u64,
    pub start_seconds: u32,
    /// Places in [`Shared`].
    pub resource: u32,
    pub scope: u32,
    pub span: &'a [u8],
}

impl Row<'_> {
    pub fn received_day(&self) -> u16 {
        (self.version % ENDED / 86_400_000_000) as u16
    }
}

/// Each distinct resource and scope of a batch, encoded once.
#[derive(Default)]
pub struct Shared {
    pub resources: Vec<Vec<u8>>,
    /// The service of each resource.
    pub services: Vec<Vec<u8>>,
    pub scopes: Vec<Vec<u8>>,
}

/// A message's bytes and its schema URL, and its place in [`Shared`].
type Seen<'a> = foldhash::HashMap<(&'a [u8], &'a [u8]), u32>;

#[derive(Default)]
pub struct Rows<'a> {
    pub rows: Vec<Row<'a>>,
    pub shared: Shared,
    pub resource_keys: foldhash::HashSet<&'a [u8]>,
    seen_resources: Seen<'a>,
    seen_scopes: Seen<'a>,
}

impl<'a> Rows<'a> {
    /// With only the winning copy of a span that came more than once.
    pub fn sorted(entries: &'a [Entry]) -> Self {
        let mut found = Self::default();
        for entry in entries {
            match entry {
                Entry::Spans {
                    received_micros,
                    otlp,
                } => found.add_request(otlp, *received_micros),
                Entry::MastraSpans {
                    received_micros,
                    otlp,
                } => found.add_request(otlp, FROM_MASTRA | received_micros),
                Entry::Delete { .. } => {}
            }
        }
        let key = |row: &Row| (row.bucket, row.trace_id, row.span_id);
        // Copies with one version are from one request, where the later one has the higher address.
        let rank = |row: &Row| (row.version, row.span.as_ptr());
        let order = |a: &Row, b: &Row| key(a).cmp(&key(b)).then_with(|| rank(b).cmp(&rank(a)));
        found.rows.sort_unstable_by(order);
        found.rows.dedup_by_key(|row| key(row));
        found
    }

    /// `version` has the source and the receipt time.
    fn add_request(&mut self, otlp: &'a [u8], version: u64) {
        for of_resource in Fields(otlp).each(request::RESOURCE_SPANS) {
            let resource = self.resource(Fields(of_resource));
            for of_scope in Fields(of_resource).each(resource_spans::SCOPE_SPANS) {
                self.add_scope(Fields(of_scope), resource, version);
            }
        }
    }

    /// In one walk, because each span is a step to memory that is not in the cache.
    fn add_scope(&mut self, fields: Fields<'a>, resource: u32, version: u64) {
        let (first, mut message, mut schema_url) = (self.rows.len(), &[][..], &[][..]);
        for (number, value) in fields {
            match number {
                scope_spans::SPANS => self.rows.push(row(value.bytes(), resource, version)),
                scope_spans::SCOPE => message = value.bytes(),
                scope_spans::SCHEMA_URL => schema_url = value.bytes(),
                _ => {}
            }
        }
        let scope = self.scope(message, schema_url);
        for row in &mut self.rows[first..] {
            row.scope = scope;
        }
    }

    fn resource(&mut self, fields: Fields<'a>) -> u32 {
        let message = fields.clone().get(resource_spans::RESOURCE);
        let schema_url = fields.get(resource_spans::SCHEMA_URL);
        *self
            .seen_resources
            .entry((message, schema_url))
            .or_insert_with(|| {
                let mut document = Vec::new();
                documents::write(&mut document, &schema::RESOURCE, message, schema_url);
                self.shared.resources.push(document);
                let attributes = values::attributes_of(message, resource::ATTRIBUTES);
                self.resource_keys
                    .extend(attributes.iter().map(|(key, _)| *key));
                self.shared.services.push(service_name(&attributes));
                self.shared.resources.len() as u32 - 1
            })
    }

    fn scope(&mut self, message: &'a [u8], schema_url: &'a [u8]) -> u32 {
        *self
            .seen_scopes
            .entry((message, schema_url))
            .or_insert_with(|| {
                let mut document = Vec::new();
                documents::write(&mut document, &schema::SCOPE, message, schema_url);
                self.shared.scopes.push(document);
                self.shared.scopes.len() as u32 - 1
            })
    }
}

fn row(span: &[u8], resource: u32, version: u64) -> Row<'_> {
    let (mut trace_id, mut span_id, mut start, mut end) = (&[][..], &[][..], 0, 0);
    for (number, value) in Fields(span) {
        match number {
            span::TRACE_ID => trace_id = value.bytes(),
            span::SPAN_ID => span_id = value.bytes(),
            span::START => start = value.number(),
            span::END => end = value.number(),
            // A checked span has each of these once, and they mostly come before the attributes.
            _ if end != 0 && start != 0 && !trace_id.is_empty() && !span_id.is_empty() => break,
            _ => {}
        }
    }
    let start_seconds = (start.min(MAX_START_NANOS) / 1_000_000_000) as u32;
    Row {
        bucket: start_seconds / BUCKET_SECONDS,
        trace_id: u128::from_be_bytes(trace_id.try_into().unwrap_or_default()),
        span_id: u64::from_be_bytes(span_id.try_into().unwrap_or_default()),
        version: version | if end == 0 { 0 } else { ENDED },
        start_seconds,
        resource,
        scope: 0,
        span,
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
