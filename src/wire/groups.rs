//! The outline that every signal's request has: resources, their scopes, and the scopes' items.

use bytes::{Buf, Bytes};

use super::fields::Fields;

/// The request's field of resources.
pub const RESOURCES: u32 = 1;
/// In a resource's list and in a scope's: the resource or scope itself.
pub const HEADER: u32 = 1;
/// A resource's scopes, or a scope's items.
pub const MEMBERS: u32 = 2;
pub const SCHEMA_URL: u32 = 3;

/// A resource or a scope.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Header {
    pub message: Bytes,
    pub schema_url: Bytes,
}

/// Items that share a resource and a scope.
pub struct Group {
    pub resource: Header,
    pub scope: Header,
    /// The scope's fields. Its items are those numbered [`MEMBERS`].
    pub fields: Bytes,
}

/// The groups of a checked request, but for those without items.
pub fn groups(request: Bytes) -> impl Iterator<Item = Group> + Send {
    each(request, RESOURCES).flat_map(|of_resource| {
        let resource = Header::of(&of_resource);
        let has_items = |fields: &Bytes| Fields(fields).each(MEMBERS).next().is_some();
        let scopes = each(of_resource, MEMBERS).filter(has_items);
        scopes.map(move |fields| Group {
            resource: resource.clone(),
            scope: Header::of(&fields),
            fields,
        })
    })
}

/// The items of a request, whichever group they are in.
pub fn items(request: &[u8]) -> impl Iterator<Item = &[u8]> {
    let resources = Fields(request).each(RESOURCES);
    let scopes = resources.flat_map(|resource| Fields(resource).each(MEMBERS));
    scopes.flat_map(|scope| Fields(scope).each(MEMBERS))
}

impl Header {
    fn of(list: &Bytes) -> Self {
        let mut header = Self::default();
        for (number, value) in Fields(list) {
            match number {
                HEADER => header.message = list.slice_ref(value.bytes()),
                SCHEMA_URL => header.schema_url = list.slice_ref(value.bytes()),
                _ => {}
            }
        }
        header
    }

    /// Whether both are the same place of a request, which is known without reading them.
    pub fn is(&self, other: &Self) -> bool {
        let same = |a: &[u8], b: &[u8]| std::ptr::eq(a, b) || (a.is_empty() && b.is_empty());
        same(&self.message, &other.message) && same(&self.schema_url, &other.schema_url)
    }
}

/// Like [`Fields::each`], but it borrows nothing, and so can be kept between pieces of work.
pub fn each(mut message: Bytes, number: u32) -> impl Iterator<Item = Bytes> {
    std::iter::from_fn(move || {
        let mut fields = Fields(&message);
        let (_, value) = fields.find(|(found, _)| *found == number)?;
        let (value, read) = (
            message.slice_ref(value.bytes()),
            message.len() - fields.0.len(),
        );
        message.advance(read);
        Some(value)
    })
}
