//! Screening a checked request before it is journaled: removes secrets, and items too large to
//! encode.

use bytesize::ByteSize;

use super::redact::Redactor;
use super::stored_size::{self, MAX_GROWTH};
use crate::config::settings::Settings;
use crate::ingest::{GrowthLimit, Outgrown};
use crate::support::work::sized_work;
use crate::wire::groups::{HEADER, MEMBERS, RESOURCES, SCHEMA_URL};
use crate::wire::schema::{Message, RESOURCE, SCOPE};
use crate::wire::{Fields, Protocol, Request, Value, close_field, open_field, put_field};

pub struct Screen {
    pub redactor: Redactor,
    limit: GrowthLimit,
}

impl Screen {
    pub fn new(settings: &Settings) -> Self {
        Self {
            redactor: Redactor::new(settings),
            limit: GrowthLimit::new(settings),
        }
    }

    pub fn apply<P: Protocol>(&self, mut request: Request) -> Result<Request, Outgrown> {
        request.bytes = self
            .redactor
            .apply(P::REQUEST, &request.bytes, self.limit)?;
        if request.bytes.len() > self.limit.bytes() / MAX_GROWTH {
            sized_work(request.bytes.len(), || {
                self.reject_oversized::<P>(&mut request)
            });
        }
        Ok(request)
    }

    fn reject_oversized<P: Protocol>(&self, request: &mut Request) {
        let limit = self.limit.bytes();
        let item_fits = |item| stored_size::item_fits(P::ITEM, item, limit);
        let all_fit = Fields(&request.bytes).each(RESOURCES).all(|scopes| {
            header_fits(&RESOURCE, scopes, limit)
                && Fields(scopes).each(MEMBERS).all(|items| {
                    header_fits(&SCOPE, items, limit) && Fields(items).each(MEMBERS).all(item_fits)
                })
        });
        if all_fit {
            return;
        }
        let why = too_large(limit);
        let mut out = Vec::new();
        for scopes in Fields(&request.bytes).each(RESOURCES) {
            let resource_fits = header_fits(&RESOURCE, scopes, limit);
            copy_list(&mut out, RESOURCES, scopes, |out, items| {
                let headers_fit = resource_fits && header_fits(&SCOPE, items, limit);
                copy_list(out, MEMBERS, items, |out, item| {
                    if headers_fit && item_fits(item) {
                        return put_field(out, MEMBERS, Value::Delimited(item));
                    }
                    request.items -= 1;
                    request.findings.reject::<P>(item, None, &why);
                });
            });
        }
        request.bytes = out.into();
    }
}

/// Why an item is rejected.
pub fn too_large(limit: usize) -> String {
    format!(
        "would take more than {} when stored, or its resource or scope a third of that; \
             max_request_size sets that limit",
        ByteSize::b(limit as u64)
    )
}

/// The encoder holds several copies of a resource or a scope at once, so each gets a third.
pub fn header_fits(table: &Message, list: &[u8], limit: usize) -> bool {
    if list.len() <= limit / 3 / MAX_GROWTH {
        return true;
    }
    let schema_url = stored_size::escaped_len(Fields(list).get(SCHEMA_URL), 1);
    let room = (limit / 3).checked_sub(schema_url);
    room.is_some_and(|room| stored_size::document_fits(table, Fields(list).get(HEADER), room))
}

/// Copies a resource's or a scope's list as field `number`, and leaves its members to `member`.
pub fn copy_list<'a>(
    out: &mut Vec<u8>,
    number: u32,
    list: &'a [u8],
    mut member: impl FnMut(&mut Vec<u8>, &'a [u8]),
) {
    let start = open_field(out, number);
    for (number, value) in Fields(list) {
        match number {
            MEMBERS => member(out, value.bytes()),
            _ => put_field(out, number, value),
        }
    }
    close_field(out, start);
}
